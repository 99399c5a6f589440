package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// The calls named Try complete only requests that have ended well. They leave one that failed, or any on a rank that
// has failed, for Wait to return its error.

// tryWait is TryWait under the lock. more is how many requests the call waits for after this one.
func (e *Engine) tryWait(q Request, more int) (Status, bool) {
	for {
		status, outcome := e.core.Requests.TryCollect(q)
		if outcome != request.NotEnded {
			return status, outcome == request.EndedWell
		}
		if more == 0 {
			if status, received := e.core.WaitAtOnce(q); received {
				return status, true
			}
		}
		if e.core.Block(&progress.Goal{Requests: []Request{q}, More: more, NeedsAll: more > 0, Pending: true}) != nil {
			return status, false
		}
	}
}

// wait is Wait under the lock.
func (e *Engine) wait(q Request, more int) (Status, error) {
	e.core.Return()
	if status, well := e.tryWait(q, more); well {
		return status, nil
	}
	return e.collectFailed(q)
}

func (e *Engine) collectFailed(q Request) (Status, error) {
	id, r, state := e.core.Requests.Resolve(q)
	if state == Pending {
		return request.NoStatus(), e.core.Err
	}
	status, err := e.core.Requests.Result(id, r)
	e.core.Requests.Collect(q, id, r)
	return status, err
}

// Wait blocks until a request has finished, and releases it. A persistent one becomes inactive.
func (e *Engine) Wait(q Request) (Status, error) {
	if e.core.Lock(); e.core.Err != nil {
		return request.NoStatus(), e.refusal()
	}
	status, err := e.wait(q, 0)
	e.core.Leave()
	return status, err
}

// TryWait is Wait, and reports whether the request ended well.
func (e *Engine) TryWait(q Request) (status Status, well bool) {
	if e.core.Lock(); e.core.Err == nil {
		if e.core.Return(); e.core.Tasks.Running() {
			status, well = e.tryWaitInRuntime(q)
		} else {
			status, well = e.tryWait(q, 0)
		}
	}
	e.core.Leave()
	return status, well
}

// tryWaitInRuntime enters it once, where each step of a task would.
func (e *Engine) tryWaitInRuntime(q Request) (status Status, well bool) {
	goruntime.Enter(func() { status, well = e.tryWait(q, 0) })
	return status, well
}

// TryWaitAll waits for the requests in turn, and stores their statuses unless that is nil. It returns how many ended
// well before any that did not.
func (e *Engine) TryWaitAll(requests []Request, statuses []Status) int {
	e.core.Lock()
	well := e.tryWaitAll(requests, statuses)
	e.core.Leave()
	return well
}

func (e *Engine) tryWaitAll(requests []Request, statuses []Status) (well int) {
	e.core.Return()
	for e.core.Err == nil {
		n, pending := e.core.Requests.TryCollectAll(requests[well:], statuses[min(well, len(statuses)):])
		if well += n; pending == 0 {
			break
		}
		more := len(requests) - well - 1
		_ = e.core.Block(&progress.Goal{Requests: []Request{pending}, More: more, NeedsAll: more > 0, Pending: true})
	}
	return well
}

// TryTest is TryWait that does not block. It makes progress only if the request has not finished.
func (e *Engine) TryTest(q Request) (Status, request.Outcome) {
	if e.core.Lock(); e.core.Err != nil {
		e.core.Unlock()
		return request.NoStatus(), request.EndedBadly
	}
	r := e.core.Requests.Lookup(q)
	if r != nil && r.Flags&request.Finished == 0 && !r.Kind.IsPersistent() || e.isPending(q) {
		if !e.core.Test([]Request{q}) {
			e.core.LeaveEmptyHanded()
			return request.NoStatus(), request.NotEnded
		}
	}
	e.core.Return()
	status, outcome := e.core.Requests.TryCollect(q)
	e.leaveTest(outcome != request.NotEnded)
	return status, outcome
}

func (e *Engine) isPending(q Request) bool {
	_, _, state := e.core.Requests.Resolve(q)
	return state == Pending
}

// Test is Wait that does not block.
func (e *Engine) Test(q Request) (Status, bool, error) {
	if status, outcome := e.TryTest(q); outcome != request.EndedBadly {
		return status, outcome == request.EndedWell, nil
	}
	if err := e.core.Enter(); err != nil {
		return request.NoStatus(), false, err
	}
	status, err := e.wait(q, 0)
	e.core.Leave()
	return status, true, err
}

// Lookup returns the live request or message at an index, or zero.
func (e *Engine) Lookup(index uint32) Request {
	e.core.Lock()
	q := e.core.Requests.HandleOf(index)
	e.core.Unlock()
	return q
}

// Poll makes progress once, for a caller that is testing the requests.
func (e *Engine) Poll(requests ...Request) error {
	if err := e.core.Enter(); err != nil {
		return err
	}
	e.core.Test(requests)
	found := len(requests) > 0
	for i := 0; found && i < len(requests); i++ {
		found = !e.isPending(requests[i])
	}
	e.leaveTest(found)
	return nil
}
