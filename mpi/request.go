package mpi

import (
	"context"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Request stands for an operation that has started. Its buffer belongs to the library until a Wait
// or Test call reports that it has finished. That report releases the request: every copy of it is
// then stale, and gives [ErrRequest]. A persistent request becomes inactive instead, until its next
// [Request.Start].
//
// The zero Request is the null request. Like an inactive one, it has always finished, with the
// empty status.
type Request struct {
	origin      *origin
	handle      engine.Request
	elementSize int
}

// An origin is the engine that holds a request, or the reason why the request never started.
type origin struct {
	engine *engine.Engine
	err    error
}

// request wraps what the engine returned for a started operation. elementSize is the unit of Status.Count.
func (c *Comm) request(handle engine.Request, err error, elementSize int) Request {
	if err != nil {
		return failed(err)
	}
	return Request{&c.origin, handle, elementSize}
}

// failed returns a request that reports err to every call.
func failed(err error) Request { return Request{origin: &origin{err: err}} }

// Wait blocks until the operation has finished, and returns its result.
func (r Request) Wait() (Status, error) {
	if r.handle == 0 {
		return emptyStatus(), r.startError()
	}
	status, err := r.origin.engine.Wait(r.handle)
	return statusOf(status, r.elementSize), err
}

// WaitContext is [Request.Wait], but gives up with the context's error if the context ends first.
// The operation then goes on, and still owns its buffer: wait for it again, perhaps after
// [Request.Cancel].
func (r Request) WaitContext(ctx context.Context) (Status, error) {
	if r.handle != 0 {
		if err := r.origin.engine.Await(ctx, r.handle); err != nil {
			return emptyStatus(), err
		}
	}
	return r.Wait()
}

// Test reports whether the operation has finished, and never blocks. If it has, Test is [Request.Wait].
func (r Request) Test() (status Status, done bool, err error) {
	if r.handle == 0 {
		return emptyStatus(), true, r.startError()
	}
	raw, done, err := r.origin.engine.Test(r.handle)
	if !done && err == nil {
		return emptyStatus(), false, nil
	}
	return statusOf(raw, r.elementSize), true, err
}

// Cancel asks to withdraw a send or a receive, and returns at once. The request must still be waited
// for. That wait gives [ErrCancelled] if the operation was withdrawn, and then no part of the message
// was received. Otherwise it was too late, and the operation finishes as usual.
func (r Request) Cancel() error {
	if r.handle == 0 {
		return r.unusable("cancel")
	}
	return r.origin.engine.Cancel(r.handle)
}

// Free releases a request without waiting, which is how a persistent one ends. An operation under way
// goes on, and owns its buffer until the program learns by other means that it has finished.
func (r Request) Free() error {
	if r.handle == 0 {
		return r.unusable("free")
	}
	return r.origin.engine.Free(r.handle)
}

func (r Request) startError() error {
	if r.origin == nil {
		return nil
	}
	return r.origin.err
}

// unusable explains why a request with no handle does not allow the verb.
func (r Request) unusable(verb string) error {
	if err := r.startError(); err != nil {
		return err
	}
	return fault.New(fault.Request, "cannot %s the null request; use one that a call returned", verb)
}
