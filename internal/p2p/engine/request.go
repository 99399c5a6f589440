package engine

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// WaitAll waits for each request in turn, whatever fails, and returns the first error.
// results is nil, or as long as requests.
func (e *Engine) WaitAll(requests []Request, results []Result) (first error) {
	e.core.Lock()
	for i := 0; i < len(requests); i++ {
		if results == nil {
			if i += e.tryWaitAll(requests[i:], nil); i == len(requests) {
				break
			}
		}
		status, err := request.NoStatus(), e.core.Err
		if err == nil {
			status, err = e.wait(requests[i], len(requests)-i-1)
		}
		if first = cmp.Or(first, err); results != nil {
			results[i] = Result{Status: status, Err: err}
		}
	}
	first = cmp.Or(first, e.core.Err)
	e.core.Leave()
	return first
}

// Await blocks until an active request has finished, or none is active, or ctx ends. It releases nothing.
func (e *Engine) Await(ctx context.Context, requests ...Request) error {
	g := progress.Goal{Requests: requests, Stop: ctx.Done()}
	if stop := g.Stop; stop != nil {
		_, g.Expires = ctx.Deadline()
		defer context.AfterFunc(ctx, func() { e.interrupt(stop) })()
	}
	if err := e.core.Enter(); err != nil {
		return err
	}
	defer e.core.Leave()
	e.core.Return()
	if err := e.core.Block(&g); err != nil {
		return err
	}
	if done, active := e.core.Requests.FirstDone(requests); done < 0 && active {
		return ctx.Err()
	}
	return nil
}

func (e *Engine) interrupt(stop <-chan struct{}) {
	e.core.Lock()
	e.core.WakeStopped(stop)
	e.core.LeaveInBackground()
}

// Peek looks at a request, with no progress and no release.
func (e *Engine) Peek(q Request) (State, Result) {
	result := Result{Status: request.NoStatus()}
	if result.Err = e.core.Enter(); result.Err != nil {
		return Finished, result
	}
	defer e.core.Unlock()
	id, r, state := e.core.Requests.Resolve(q)
	if state == Finished {
		result.Status, result.Err = e.core.Requests.Result(id, r)
	}
	return state, result
}

// Unmatched reports whether a send is pending, and no receive is known to have matched it.
func (e *Engine) Unmatched(send Request) bool {
	e.core.Lock()
	defer e.core.Unlock()
	_, r, state := e.core.Requests.Resolve(send)
	return state == Pending && r.Stage <= request.Sent
}

// Cancel cancels a send or receive that is not yet matched. The request must still be completed.
func (e *Engine) Cancel(q Request) error {
	if err := e.core.Enter(); err != nil {
		return err
	}
	defer e.core.Leave()
	switch id, r, state := e.core.Requests.Resolve(q); {
	case state == Finished && r == nil:
		return request.ErrStale
	case state != Pending:
	case r.Kind == request.Send:
		e.core.Eager.CancelSend(id, r)
	case r.Kind == request.Receive:
		e.core.Eager.CancelReceive(id, r)
	case r.Kind == request.Task || r.Kind == request.Watch:
		return fault.New(fault.Request, "only sends and receives can be cancelled")
	}
	return nil
}

// Free releases a request. An operation under way goes on.
func (e *Engine) Free(q Request) error {
	if err := e.core.Enter(); err != nil {
		return err
	}
	defer e.core.Leave()
	requests := &e.core.Requests
	r := requests.Lookup(q)
	if r == nil {
		return request.ErrStale
	}
	if id, current, state := requests.Resolve(q); current != nil && current != r {
		if r.Kind != request.Persistent && state == Pending {
			requests.Pin(id, current, r.Base()) // until now the persistent request has kept the buffer alive
		} else if current.Kind == request.Watch && state == Pending {
			requests.Pin(id, current, unsafe.Pointer(current.Continuation()))
		}
		requests.Disown(id, current)
	}
	requests.Disown(q.Index(), r)
	return nil
}
