package mpi

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A roster is a slice of requests as the engine takes it: their handles, index for index.
type roster struct {
	owner     *engine.Engine // nil if no request has a handle
	hasFailed bool           // some request never started, and so has finished without a handle
	length    int
	short     [16]engine.Request
	long      *[]engine.Request
}

var longRosters = sync.Pool{New: func() any { return new([]engine.Request) }}

func (r *roster) handles() []engine.Request {
	if r.long != nil {
		return (*r.long)[:r.length]
	}
	return r.short[:r.length]
}

func (r *roster) fill(requests []Request) error {
	if r.length = len(requests); r.length > len(r.short) {
		r.long = longRosters.Get().(*[]engine.Request)
		*r.long = slices.Grow(*r.long, r.length)
	}
	handles := r.handles()
	for i, request := range requests {
		switch handles[i] = request.handle; {
		case request.handle == 0:
			r.hasFailed = r.hasFailed || request.startError() != nil
		case r.owner == nil:
			r.owner = request.origin.engine
		case r.owner != request.origin.engine:
			return fault.New(fault.Request, "request %d belongs to rank %d and an earlier one to rank %d; all must be of one rank",
				i, request.origin.engine.Rank(), r.owner.Rank())
		}
	}
	return nil
}

func (r *roster) release() {
	if r.long != nil {
		longRosters.Put(r.long)
	}
}

// await fills the roster, and blocks until a request has finished or none is active.
func (r *roster) await(ctx context.Context, requests []Request) error {
	if err := r.fill(requests); err != nil || r.owner == nil || r.hasFailed {
		return err
	}
	return r.owner.Await(ctx, r.handles()...)
}

// poll fills the roster, and makes progress once.
func (r *roster) poll(requests []Request) error {
	if err := r.fill(requests); err != nil || r.owner == nil {
		return err
	}
	return r.owner.Poll(r.handles()...)
}

// nextFinished returns the index of the first finished request from start on, or Undefined.
func (r *roster) nextFinished(requests []Request, start int) int {
	if r.hasFailed {
		for i := start; i < len(requests); i++ {
			if requests[i].startError() != nil || r.owner != nil && r.owner.Find(r.handles()[i:i+1], engine.Finished) == 0 {
				return i
			}
		}
	} else if r.owner != nil {
		if i := r.owner.Find(r.handles()[start:], engine.Finished); i >= 0 {
			return start + i
		}
	}
	return Undefined
}

// collectOne returns what TestAny does.
func (r *roster) collectOne(requests []Request) (index int, status Status, done bool, err error) {
	if index = r.nextFinished(requests, 0); index != Undefined {
		status, err = collect(&requests[index])
		return index, status, true, err
	}
	// One that has finished since the search is still active.
	return Undefined, emptyStatus(), r.owner == nil || r.owner.Find(r.handles(), engine.Pending, engine.Finished) < 0, nil
}

func (r *roster) collectAll(requests []Request, done []Completion) ([]Completion, error) {
	var first error
	for i := r.nextFinished(requests, 0); i != Undefined; i = r.nextFinished(requests, i+1) {
		status, err := collect(&requests[i])
		done = append(done, Completion{i, status, err})
		if first == nil {
			first = err
		}
	}
	return done, first
}

// collect releases a finished request.
func collect(request *Request) (Status, error) {
	finished := *request
	if request.handle == 0 || !request.origin.engine.IsPersistent(request.handle) {
		*request = Request{}
	}
	return finished.Wait()
}
