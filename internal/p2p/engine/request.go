package engine

import (
	"context"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// A Request is a record's index in its low half and a generation in its high half. Zero is the null request.
type Request uint64

// Index is unique among the rank's live requests, and is never zero for one.
func (q Request) Index() uint32 { return uint32(q) }

// Status describes a received message. Any other request gives AnySource, AnyTag and no bytes.
type Status struct{ Source, Tag, Bytes int }

var (
	noStatus   = Status{Source: AnySource, Tag: AnyTag}
	nullStatus = Status{Source: ProcNull, Tag: AnyTag}
)

// A Result is how a request ended. Err is fault.Cancelled for a cancelled one. After fault.Truncate,
// Bytes is what was stored.
type Result struct {
	Status
	Err error
}

// A State says how far a request has come.
type State uint8

// The states.
const (
	Inactive State = iota // null, or persistent and not started
	Pending
	Finished // or stale, and then its Result has the error
)

func errStale() error {
	return fault.New(fault.Request, "the request was already completed or freed; each may be completed once")
}

// resolve returns the record whose end a handle waits for. It is nil for an inactive or stale handle.
func (e *Engine) resolve(q Request) (slab.ID, *record, State) {
	r := e.lookup(q)
	if r != nil && r.kind == kindPersistent {
		q = e.operationOf(q.Index()).child
		r = e.lookup(q)
	}
	switch {
	case q == 0:
		return 0, nil, Inactive
	case r == nil || r.flags&finished != 0:
		return q.Index(), r, Finished
	}
	return q.Index(), r, Pending
}

func (e *Engine) result(id slab.ID, r *record) (Status, error) {
	switch {
	case r == nil:
		return noStatus, errStale()
	case r.flags&cancelled != 0:
		return noStatus, fault.Cancelled
	case r.kind == kindReceive:
		status := r.status()
		if r.size > r.capacity {
			status.Bytes = int(r.capacity)
			return status, fault.New(fault.Truncate,
				"a message of %d bytes from rank %d with tag %d does not fit a buffer of %d bytes", r.size, r.rank, r.Tag, r.capacity)
		}
		return status, nil
	case r.kind == kindManual || r.kind == kindTask:
		result := &e.operationOf(id).result
		return result.Status, result.Err
	}
	return noStatus, nil
}

// wait is Wait under the lock.
func (e *Engine) wait(q Request) (Status, error) {
	if e.departed != 0 {
		e.noteReturn()
	}
	id, r, state := e.resolve(q)
	if state == Pending {
		if err := e.block(&goal{requests: []Request{q}}); err != nil {
			return noStatus, err
		}
		id, r, state = e.resolve(q)
	}
	if state == Inactive {
		return noStatus, nil
	}
	status, err := e.result(id, r)
	if id != q.Index() {
		e.operationOf(q.Index()).child = 0
	}
	if r != nil {
		e.release(id, r)
	}
	return status, err
}

// Wait blocks until a request has finished, and releases it. A persistent one becomes inactive.
func (e *Engine) Wait(q Request) (Status, error) {
	if err := e.enter(); err != nil {
		return noStatus, err
	}
	status, err := e.wait(q)
	e.leave()
	return status, err
}

// WaitAll waits for each request in turn, whatever fails, and returns the first error.
// results is nil, or as long as requests.
func (e *Engine) WaitAll(requests []Request, results []Result) (first error) {
	e.lock()
	if e.departed != 0 {
		e.noteReturn()
	}
	for i := 0; i < len(requests); i++ {
		for e.err == nil {
			if i = e.collect(requests, results, i); i == len(requests) || !e.receiveRun(len(requests)-i) {
				break
			}
		}
		if i == len(requests) {
			break
		}
		status, err := noStatus, e.err
		if err == nil {
			status, err = e.wait(requests[i])
		}
		if results != nil {
			results[i] = Result{status, err}
		}
		if err != nil && first == nil {
			first = err
		}
	}
	if first == nil {
		first = e.err
	}
	e.leave()
	return first
}

// Test is Wait that does not block. It makes progress only if the request has not finished.
func (e *Engine) Test(q Request) (Status, bool, error) {
	if err := e.enter(); err != nil {
		return noStatus, false, err
	}
	if _, _, state := e.resolve(q); state == Pending && !e.pollRequests([]Request{q}) {
		e.leavePoll(false)
		return noStatus, false, nil
	}
	status, err := e.wait(q)
	e.leave()
	return status, true, err
}

// Poll makes progress once, for a caller that is testing the requests.
func (e *Engine) Poll(requests ...Request) error {
	if err := e.enter(); err != nil {
		return err
	}
	e.leavePoll(e.pollRequests(requests))
	return nil
}

// pollRequests reports whether none of the requests is pending after a step.
func (e *Engine) pollRequests(requests []Request) bool {
	if e.departed != 0 {
		e.noteReturn()
	}
	e.step()
	e.rescueSends(requests)
	for i, q := range requests {
		if _, _, state := e.resolve(q); state == Pending {
			e.notePolled(requests[i:])
			return false
		}
	}
	return len(requests) > 0
}

// Await blocks until an active request has finished, or none is active, or ctx ends. It releases nothing.
func (e *Engine) Await(ctx context.Context, requests ...Request) error {
	g := goal{requests: requests}
	if g.stop = ctx.Done(); g.stop != nil {
		_, g.expires = ctx.Deadline()
		defer context.AfterFunc(ctx, e.interrupt)()
	}
	if err := e.enter(); err != nil {
		return err
	}
	if e.departed != 0 {
		e.noteReturn()
	}
	err := e.block(&g)
	if err == nil && g.stop != nil && !e.anyFinished(requests) {
		err = ctx.Err()
	}
	e.leave()
	return err
}

// anyFinished is true too when no request is active.
func (e *Engine) anyFinished(requests []Request) bool {
	active := false
	for _, q := range requests {
		_, _, state := e.resolve(q)
		if state == Finished {
			return true
		}
		active = active || state == Pending
	}
	return !active
}

// Peek looks at a request, with no progress and no release.
func (e *Engine) Peek(q Request) (State, Result) {
	if err := e.enter(); err != nil {
		return Finished, Result{noStatus, err}
	}
	id, r, state := e.resolve(q)
	result := Result{Status: noStatus}
	if state == Finished {
		result.Status, result.Err = e.result(id, r)
	}
	e.unlock()
	return state, result
}

// Find returns the index of the first request in one of the states, or -1. It is Peek for a whole list.
func (e *Engine) Find(requests []Request, states ...State) int {
	e.lock()
	defer e.unlock()
	return slices.IndexFunc(requests, func(q Request) bool {
		_, _, state := e.resolve(q)
		return slices.Contains(states, state)
	})
}

// Lookup returns the live request or message at an index, or zero.
func (e *Engine) Lookup(index uint32) (q Request) {
	e.lock()
	if r := (*record)(e.records.Lookup(index)); r != nil && r.generation != 0 {
		q = Request(r.generation)<<32 | Request(index)
	}
	e.unlock()
	return q
}

// Cancel cancels a send or receive that is not yet matched. The request must still be completed.
func (e *Engine) Cancel(q Request) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.leave()
	switch id, r, state := e.resolve(q); {
	case state == Finished && r == nil:
		return errStale()
	case state != Pending:
	case r.kind == kindSend:
		e.cancelSend(id, r)
	case r.kind == kindReceive && r.stage == stageQueued && !r.promised():
		e.flow.Unpost(&r.Node)
		r.flags |= cancelled
		e.conclude(id, r)
	case r.kind == kindTask:
		return fault.New(fault.Request, "only sends and receives can be cancelled")
	}
	return nil
}

// promised reports whether a posted receive came from a matched probe, and so counts as matched.
func (r *record) promised() bool { return r.flags&asked != 0 }

// Free releases a request. An operation under way goes on.
func (e *Engine) Free(q Request) error {
	if err := e.enter(); err != nil {
		return err
	}
	defer e.leave()
	r := e.lookup(q)
	if r == nil {
		return errStale()
	}
	if id, child, _ := e.resolve(q); child != nil && child != r {
		e.release(id, child)
	}
	e.release(q.Index(), r)
	e.stir()
	return nil
}
