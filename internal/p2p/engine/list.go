package engine

import (
	"context"

	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// These find requests in a program's list, and release none. An entry that names no request counts as finished.
// All but AwaitAny work in a direct call.

// A List is explained in package request.
type List = request.List

// A Search says how FindFinished goes about it.
type Search uint8

// A Search is a sum of these.
const (
	// Blocking waits until a request has finished. Otherwise the call makes progress once, if none has.
	Blocking Search = 1 << iota
	// Fair makes progress in any case, or one request that keeps finishing could starve the others.
	Fair
)

// FindFinished returns the index of a request that has finished. If there is none the index is negative, and the state
// says whether any is Pending.
func (e *Engine) FindFinished(l *List, how Search) (index int, state State, err error) {
	c := &e.core
	if c.Lock(); c.Err != nil {
		return -1, Pending, e.refusal()
	}
	if c.Return(); how&Fair != 0 {
		c.StepForList(l)
	}
	switch index, state = c.Requests.Survey(l); {
	case state != Pending:
	case how&Blocking != 0:
		index, state = c.AwaitList(l, nil, false)
	case how&Fair == 0:
		index, state, _ = c.TestList(l)
	}
	err = c.Err
	e.leaveTest(state != Pending)
	return index, state, err
}

// NextFinished returns the index of the next such request after an index, or -1. It makes no progress.
func (e *Engine) NextFinished(l *List, after int) int {
	e.core.Lock()
	index := e.core.Requests.NextDone(l, after+1)
	e.core.Unlock()
	return index
}

// AwaitAny is a Blocking FindFinished, which gives up if ctx ends first.
func (e *Engine) AwaitAny(ctx context.Context, l *List) (index int, err error) {
	stop := ctx.Done()
	if stop == nil {
		index, _, err = e.FindFinished(l, Blocking)
		return index, err
	}
	defer context.AfterFunc(ctx, func() { e.interrupt(stop) })()
	if err := e.core.Enter(); err != nil {
		return -1, err
	}
	defer e.core.Leave()
	e.core.Return()
	index, state := e.core.Requests.Survey(l)
	if state == Pending {
		_, expires := ctx.Deadline()
		index, state = e.core.AwaitList(l, stop, expires)
	}
	if e.core.Err == nil && state == Pending {
		return -1, ctx.Err()
	}
	return index, e.core.Err
}

// AllFinished makes progress once, and reports whether no request is pending.
func (e *Engine) AllFinished(l *List) (all bool, err error) {
	if e.core.Lock(); e.core.Err != nil {
		return false, e.refusal()
	}
	e.core.Return()
	all = e.core.TestAllOfList(l)
	e.leaveTest(all)
	return all, nil
}
