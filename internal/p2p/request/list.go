package request

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A List is the program's own array of requests, as MPI_Waitany takes it. It is read in place, because a call must not
// cost as much as a copy of it would.
type List struct {
	Base        unsafe.Pointer
	Len, Stride int
	// In a list from C, each entry begins with 32 bits: Null, or a request's index combined with Bits.
	Null, Bits uint32
	// In a list from Go, each begins with a GoEntry, and Owner is what those of this rank lead to.
	Owner unsafe.Pointer
}

// A GoEntry is null if it has no origin. An origin that leads to nil is a request's that failed to start.
type GoEntry struct {
	Origin *unsafe.Pointer
	Handle Handle
}

// unknown stands for an entry that names no request of this rank. Like any stale handle it counts as done, so the call
// that comes to complete it reports the error.
const unknown Handle = 1 << 32

// HandleAt returns the request of an entry.
func (t *Table) HandleAt(l *List, i int) Handle {
	at := unsafe.Add(l.Base, i*l.Stride)
	if l.Owner != nil {
		if e := (*GoEntry)(at); e.Origin == nil || *e.Origin == l.Owner || *e.Origin != nil && e.Handle == 0 {
			return e.Handle
		}
	} else if h := *(*uint32)(at); h == l.Null {
		return 0
	} else if q := t.HandleOf(h ^ l.Bits); q != 0 {
		return q
	}
	return unknown
}

// resolveAt is Resolve for an entry. It makes no call for what most entries from C are.
func (t *Table) resolveAt(l *List, i int) (r *Record, state State) {
	goruntime.Inline(func() {
		if l.Owner == nil {
			h := *(*uint32)(unsafe.Add(l.Base, i*l.Stride))
			if h == l.Null {
				return
			}
			if r = (*Record)(t.Pool.Lookup(h ^ l.Bits)); r != nil && r.Generation != 0 && r.Kind <= Receive {
				if state = Pending; r.Flags&Finished != 0 {
					state = Done
				}
				return
			}
		}
		_, r, state = t.Resolve(t.HandleAt(l, i))
	})
	return r, state
}

// NextDone returns the index of the first entry from some index on that is done, or -1. In a long list it may miss one
// that the program has stored since the last call, until Sweep has come to it.
func (t *Table) NextDone(l *List, from int) int {
	if l.Len > ShortList {
		return t.nextChangedAndDone(l, from)
	}
	index, _ := t.scan(l, from)
	return index
}

// Survey returns NextDone from the start, with the state Done. If there is none, the state is Pending if any entry is.
func (t *Table) Survey(l *List) (index int, state State) {
	if l.Len <= ShortList {
		return t.scan(l, 0)
	}
	if index = t.nextChangedAndDone(l, 0); index < 0 {
		if t.AnyPending(l) {
			return -1, Pending
		}
		t.Distrust(l)
		if index = t.nextChangedAndDone(l, 0); index < 0 {
			return -1, Inactive
		}
	}
	return index, Done
}

func (t *Table) scan(l *List, from int) (int, State) {
	var all State
	for i := from; i < l.Len; i++ {
		_, state := t.resolveAt(l, i)
		if state == Done {
			return i, Done
		}
		all |= state
	}
	return -1, all
}

// AnyPending reports whether some entry is. In a long list it begins at the one that it found last.
func (t *Table) AnyPending(l *List) bool {
	var start int
	at := &start
	if l.Len > ShortList {
		at = &t.bookmarkOf(l).pending
	}
	for read := 1; read <= l.Len; read++ {
		if *at >= l.Len {
			*at = 0
		}
		if _, state := t.resolveAt(l, *at); state == Pending {
			t.EntriesRead += read
			return true
		}
		*at++
	}
	t.EntriesRead += l.Len
	return false
}
