package face

import (
	"context"
	"errors"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// batch is how many requests a call keeps on its stack.
const batch = 64

// findRequests appends the requests of an array of handles.
func findRequests(requests []Request, count int, handles Array) ([]Request, error) {
	if err := handles.need(count); err != nil {
		return nil, blame("requests", err)
	}
	for i := range count {
		r, err := findRequest(handles.at(i).handle())
		if err != nil {
			return nil, err
		}
		requests = append(requests, r)
	}
	return requests, nil
}

func idsOf(ids []engine.Request, requests []Request) []engine.Request {
	for _, r := range requests {
		ids = append(ids, r.id)
	}
	return ids
}

// progress makes progress once or, if block is set, until the request is not pending.
func (r Request) progress(block bool) error {
	for {
		polled, err := pollGeneralized([]Request{r})
		if err != nil {
			return err
		}
		if block && !polled {
			return process.engine.Await(context.Background(), r.id)
		}
		if err := process.engine.Poll(r.id); err != nil || !block {
			return err
		}
	}
}

// collect completes a request that is not pending. With no handle it only reports, and releases nothing.
func (r Request) collect(handle Ref, status Status) error {
	state, result := process.engine.Peek(r.id)
	switch {
	case state == engine.Inactive:
		status.setEmpty()
		return nil
	case handle.isNull():
		return r.report(result, status)
	}
	result.Status, result.Err = process.engine.Wait(r.id)
	return r.settle(result, handle, status)
}

func Wait(handle Ref, status Status) error {
	r, err := findRequest(handle.handle())
	if err != nil {
		return err
	}
	if err := r.progress(true); err != nil {
		return r.route(err)
	}
	return r.collect(handle, status)
}

func Test(handle Ref, status Status) (bool, error) {
	r, err := findRequest(handle.handle())
	if err != nil {
		return false, err
	}
	return r.test(handle, status)
}

func RequestGetStatus(r Request, status Status) (bool, error) { return r.test(Ref{}, status) }

func (r Request) test(handle Ref, status Status) (bool, error) {
	if err := r.progress(false); err != nil {
		return false, r.route(err)
	}
	if state, _ := process.engine.Peek(r.id); state == engine.Pending {
		return false, nil
	}
	return true, r.collect(handle, status)
}

// A tally gathers the errors of a call that fills several statuses, whose error fields are set only on failure.
type tally struct {
	statuses Status
	filled   int
	first    error
}

func (t *tally) next() Status { return t.statuses.at(t.filled) }

func (t *tally) add(err error) {
	if err != nil || t.first != nil {
		t.note(err)
	}
	t.filled++
}

func (t *tally) note(err error) {
	if err == nil {
		t.next().setCode(0)
		return
	}
	if t.first == nil {
		for i := range t.filled {
			t.statuses.at(i).setCode(0)
		}
		t.first = fail("MPI_ERR_IN_STATUS", "status %d: %v", t.filled, err)
		if r, ok := errors.AsType[*routed](err); ok {
			t.first = &routed{t.first, r.to}
		}
	}
	t.next().setCode(codeOf(err, err.Error()))
}

// Waitall works through a long array in batches, so that it takes no memory.
// It sets the error fields on success too, because MPICH does and programs read them.
func Waitall(count int, handles Array, statuses Status) error {
	errs := tally{statuses: statuses}
	return errs.waitForRest(count, handles)
}

// waitForRest goes on from the first request whose status is not filled.
func (t *tally) waitForRest(count int, handles Array) error {
	var (
		requests [batch]Request
		ids      [batch]engine.Request
		results  [batch]engine.Result
	)
	for t.filled < count {
		if err := t.wait(min(batch, count-t.filled), Array(handles.at(t.filled)), requests[:0], ids[:0], results[:]); err != nil {
			return err
		}
	}
	return t.first
}

// wait completes a batch of requests, in the room that the three slices give. It returns an error of the whole call.
func (t *tally) wait(count int, handles Array, requests []Request, ids []engine.Request, results []engine.Result) error {
	requests, err := findRequests(requests, count, handles)
	if err == nil {
		err = awaitPolled(requests)
	}
	if err != nil {
		return err
	}
	failure := process.engine.WaitAll(idsOf(ids, requests), results[:count])
	nothingToReport := failure == nil && t.statuses == 0
	for i, r := range requests {
		if nothingToReport && r.id != 0 && r.origin.ordinary {
			handles.at(i).setHandle(abi.requestNull)
		} else {
			t.note(r.settle(results[i], handles.at(i), t.next()))
		}
		t.filled++
	}
	return nil
}
