package callers

// A Level says which threads of a program may call MPI.
type Level uint8

// The levels.
const (
	Multiple   Level = iota
	Serialized       // or funneled: while one thread is in a call, no other makes one
	Single           // the program has promised to have one thread, and only one has called
)

// Threads describes those of a program that is not written in Go.
type Threads struct {
	Level Level
	// The library's own threads have this name, or are listed by their ids.
	OwnName string
	Own     []int
}

// Promised reports whether the level alone rules out a new call while some threads are blocked in MPI.
func (t Threads) Promised(blocked int) bool { return t.Level != Multiple && blocked == 1 }

// Free tells who could make a new call while some threads are blocked in MPI. Many programs start threads
// after asking for Single, so that level is not taken for a proof.
func (t Threads) Free(blocked int) Free {
	if t.Promised(blocked) && t.Level == Serialized {
		return Free{}
	}
	all, dormant, known := t.count()
	switch {
	case known && all <= blocked:
		return Free{}
	case t.Promised(blocked):
		return Free{Formal, "another thread"}
	case known && all-dormant <= blocked:
		return Free{signalDoubt(), "another thread"}
	}
	return Free{Real, "another thread"}
}
