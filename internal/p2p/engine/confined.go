package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A ConfinedTask is one that some threads must not advance, because it calls code of a program that expects no other
// threads. When the helper or a goroutine of Go finds it ready, it is set aside for the next caller that waits or tests.
type ConfinedTask interface {
	Task
	// MayRunHere reports whether the calling thread may advance the task. It is called under the engine's lock.
	MayRunHere() bool
}

func (e *Engine) mayRunHere(id slab.ID) bool {
	confined, ok := e.operationOf(id).task.(ConfinedTask)
	return !ok || confined.MayRunHere()
}

// advanceOrSetAside takes a task that is ready, and in no list.
func (e *Engine) advanceOrSetAside(id slab.ID, r *record) {
	if e.mayRunHere(id) {
		e.advance(id, r)
		return
	}
	e.setAside.Push(&e.records, match.Order, id, &r.Node)
	e.stir() // a caller may be blocked already
}

// advanceSetAside reports whether it advanced any task, and so gave up the lock.
func (e *Engine) advanceSetAside() (did bool) {
	for id := e.setAside.Head; id != 0 && e.mayRunHere(id); id = e.setAside.Head {
		r := e.at(id)
		e.setAside.Remove(&e.records, match.Order, &r.Node)
		e.unlockedCopies++ // so that the rank does not look idle to the search for deadlocks
		e.advance(id, r)
		e.unlockedCopies--
		did = true
	}
	return did
}
