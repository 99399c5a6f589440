package callers

import (
	"runtime"
	"slices"
	"strings"
)

// A Goroutine is the runtime's number for one.
type Goroutine string

// Current returns the caller's.
func Current() Goroutine {
	var header [64]byte
	return parse(string(header[:runtime.Stack(header[:], false)])).id
}

// FreeInProcess tells who could make a new call for a rank that is a Go program. It stops the world for a moment.
func FreeInProcess() Free {
	for _, g := range goroutines() {
		if !g.tied() {
			return g.free(Real)
		}
	}
	return Free{Unseen, "a timer"}
}

// A Lineage tells the goroutines of a rank that shares a test's process from the others.
type Lineage struct {
	First Goroutine          // the one that the rank began as
	Older map[Goroutine]bool // those that existed before it
}

// Existing returns all goroutines. It stops the world for a moment.
func Existing() map[Goroutine]bool {
	existing := map[Goroutine]bool{}
	for _, g := range goroutines() {
		existing[g.id] = true
	}
	return existing
}

// FreeBeside is FreeInProcess for a rank that shares a test's process. A goroutine that does not descend from the rank's
// first could only wake those that do, as a timer could. One whose descent is lost, because a parent has ended, may be the rank's.
func FreeBeside(rank Lineage) (free Free) {
	all := goroutines()
	parents := make(map[Goroutine]Goroutine, len(all))
	for _, g := range all {
		parents[g.id] = g.parent
	}
	for _, g := range all {
		if g.tied() {
			continue
		}
		ancestor, alive := g.id, true
		for alive && ancestor != rank.First && !rank.Older[ancestor] {
			ancestor, alive = parents[ancestor]
		}
		if !rank.Older[ancestor] {
			return g.free(Real)
		}
		free = g.free(Unseen)
	}
	return free
}

type goroutine struct {
	id, parent Goroutine
	state      string
	functions  []string // innermost first, without those that merely start or park it
	creator    string
}

func goroutines() (all []goroutine) {
	dump := make([]byte, 16<<10+runtime.NumGoroutine()<<10)
	for {
		if n := runtime.Stack(dump, true); n < len(dump) {
			dump = dump[:n]
			break
		}
		dump = make([]byte, 4*len(dump))
	}
	for text := range strings.SplitSeq(string(dump), "\n\n") {
		all = append(all, parse(text))
	}
	return all
}

func parse(text string) (g goroutine) {
	header, frames, _ := strings.Cut(text, "\n")
	id, _, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
	g.id = Goroutine(id)
	_, g.state, _ = strings.Cut(header, "[")
	for line := range strings.Lines(frames) {
		if creator, ok := strings.CutPrefix(line, "created by "); ok {
			creator, parent, _ := strings.Cut(strings.TrimSpace(creator), " in goroutine ")
			g.creator, g.parent = creator, Goroutine(parent)
			break
		}
		if end := strings.LastIndexByte(line, '('); end > 0 && line[0] != '\t' && !strings.HasPrefix(line, "runtime.") && !strings.HasPrefix(line, "sync.(*WaitGroup).Go.") {
			g.functions = append(g.functions, line[:end])
		}
	}
	return g
}

func (g *goroutine) free(doubt Doubt) Free {
	return Free{doubt, "the goroutine of " + strings.TrimPrefix(g.functions[len(g.functions)-1], module)}
}

// tied reports whether a goroutine can do nothing for the program until an MPI call returns. One that receives from
// a channel is not, since the channel may be a timer's.
func (g *goroutine) tied() bool {
	if len(g.functions) == 0 {
		return true
	}
	runs := func(function string) bool { return slices.Contains(g.functions, module+"internal/"+function) }
	waits := func(state string) bool { return strings.HasPrefix(g.state, state) }
	switch innermost, outermost := g.functions[0], g.functions[len(g.functions)-1]; {
	case runs("p2p/progress.(*Core).poll"), runs("p2p/progress.(*Core).park"), runs("diagnose/monitor.(*Monitor).look"):
		return true
	case serves(outermost), serves(g.creator), strings.HasPrefix(outermost, "os/signal."):
		return true
	case slices.ContainsFunc([]string{"sync.WaitGroup.Wait", "sync.Mutex.Lock", "sync.RWMutex.", "sync.Cond.Wait", "chan send", "select (no cases)"}, waits):
		return !slices.ContainsFunc(g.functions, withinCall)
	default:
		return waits("chan receive") && strings.HasPrefix(innermost, "testing.")
	}
}

// withinCall reports whether a function is part of an MPI call, whose waits the library's own goroutines may end.
func withinCall(function string) bool {
	return serves(function) || strings.HasPrefix(function, module+"internal/file.")
}

// serves reports whether a function belongs to the parts of the library that only move frames and answer questions.
func serves(function string) bool {
	name, ours := strings.CutPrefix(function, module+"internal/")
	return ours && slices.ContainsFunc([]string{
		"launch/boot.", "launch/job.", "launch/pmi.", "p2p/", "diagnose/monitor.", "diagnose/status.", "diagnose/waits.", "transport/",
	}, func(prefix string) bool {
		return strings.HasPrefix(name, prefix)
	})
}
