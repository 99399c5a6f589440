package engine

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// These are explained in package request.
type (
	Condition    = request.Condition
	Continuation = request.Continuation
)

// Watch returns a request that finishes once a word of shared memory has reached a value. Whoever raises
// the word calls Wake afterwards. blame lists every peer that could raise it, or none if that is not known.
func (e *Engine) Watch(word *atomic.Uint64, atLeast uint64, blame []int32) (Request, error) {
	return e.WatchIn(OwnContextID, word, atLeast, blame)
}

// WatchIn is Watch on behalf of a context, which a report of a hang then names.
func (e *Engine) WatchIn(context uint32, word *atomic.Uint64, atLeast uint64, blame []int32) (Request, error) {
	if err := e.admit(maxRecords); err != nil {
		return 0, err
	}
	c := Condition{Word: word, AtLeast: atLeast, Blame: blame}
	q, r := e.core.Tasks.Watch(context, c, nil)
	e.core.Requests.PinCondition(q.Index(), r, c)
	e.core.Leave()
	return q, nil
}

// Continue returns a request that runs a continuation once a condition holds. It works in a direct call.
// The caller keeps the continuation, and every condition, on the heap and alive until it has ended.
func (e *Engine) Continue(context uint32, c Condition, then *Continuation) (Request, error) {
	if err := e.admit(maxRecords); err != nil {
		return 0, err
	}
	q, _ := e.core.Tasks.Watch(context, c, then)
	e.core.Leave()
	return q, nil
}

// WaitFor is Watch and Wait in one, and costs nothing more than the load when the word is there in time.
// It works in a direct call.
func (e *Engine) WaitFor(word *atomic.Uint64, atLeast uint64, blame []int32) error {
	return e.WaitIn(OwnContextID, word, atLeast, blame)
}

// WaitIn is to WaitFor as WatchIn is to Watch.
func (e *Engine) WaitIn(context uint32, word *atomic.Uint64, atLeast uint64, blame []int32) error {
	if e.SpinFor(word, atLeast) {
		return nil
	}
	return e.BlockFor(context, Condition{Word: word, AtLeast: atLeast, Blame: blame})
}

// SpinFor is the first half of WaitIn, and reports whether the word came within some microseconds. Nobody need wake it.
func (e *Engine) SpinFor(word *atomic.Uint64, atLeast uint64) bool {
	spins := 0
	if e.core.Spins() && !e.Observed() { // a report counts only the waits that block
		spins = 512
	}
	for ; word.Load() < atLeast; spins-- {
		if spins == 0 {
			return false
		}
		cacheline.Pause()
	}
	return true
}

// BlockFor is the second half.
func (e *Engine) BlockFor(context uint32, c Condition) error {
	if err := e.admit(maxRecords); err != nil {
		return err
	}
	if e.core.TurnForWord(c.Word, c.AtLeast) {
		e.core.Leave()
		return nil
	}
	q, r := e.core.Tasks.Watch(context, c, nil)
	_, err := e.wait(q, 0)
	if err != nil {
		// The watch outlives the call. This also keeps every condition off the stack, which may move.
		goruntime.Enter(func() { e.core.Requests.PinCondition(q.Index(), r, c) })
	}
	e.core.Leave()
	return err
}
