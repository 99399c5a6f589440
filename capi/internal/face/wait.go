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

// progress makes progress once or, if block is set, until one of the requests has finished or none is active.
func progress(block bool, requests []Request, ids []engine.Request) error {
	for {
		polled, err := pollGeneralized(requests)
		if err != nil {
			return err
		}
		if block && !polled {
			return process.engine.Await(context.Background(), ids...)
		}
		if err := process.engine.Poll(ids...); err != nil || !block {
			return err
		}
		if process.engine.Find(ids, engine.Finished) >= 0 {
			return nil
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
	if err := progress(true, []Request{r}, []engine.Request{r.id}); err != nil {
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
	if err := progress(false, []Request{r}, []engine.Request{r.id}); err != nil {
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
		room    listRoom
		results [batch]engine.Result
	)
	for t.filled < count {
		if err := t.wait(min(batch, count-t.filled), Array(handles.at(t.filled)), room.requests[:0], room.ids[:0], results[:]); err != nil {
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

// A requestList is the array of a call of the Any, Some or All kind.
type requestList struct {
	count   int
	handles Array
	block   bool // the call waits
	keep    bool // the call only reports
}

// listRoom keeps a short list on the stack.
type listRoom struct {
	requests [batch]Request
	ids      [batch]engine.Request
}

func (l requestList) open(room *listRoom) ([]Request, []engine.Request, error) {
	requests, err := findRequests(room.requests[:0], l.count, l.handles)
	if err != nil {
		return nil, nil, err
	}
	ids := idsOf(room.ids[:0], requests)
	return requests, ids, progress(l.block, requests, ids)
}

func (l requestList) handle(i int) Ref {
	if l.keep {
		return Ref{}
	}
	return l.handles.at(i)
}

func (l requestList) any(status Status) (index int, done bool, err error) {
	var room listRoom
	requests, ids, err := l.open(&room)
	if err != nil {
		return undefined, false, err
	}
	if index = process.engine.Find(ids, engine.Finished); index >= 0 {
		return index, true, requests[index].collect(l.handle(index), status)
	}
	if anyActive(ids) {
		return undefined, false, nil
	}
	status.setEmpty()
	return undefined, true, nil
}

func anyActive(ids []engine.Request) bool {
	return process.engine.Find(ids, engine.Pending, engine.Finished) >= 0
}

func (l requestList) some(indices Array, statuses Status) (int, error) {
	if err := indices.need(l.count); err != nil {
		return 0, blame("indices", err)
	}
	var room listRoom
	requests, ids, err := l.open(&room)
	if err != nil {
		return 0, err
	}
	if !anyActive(ids) {
		return undefined, nil
	}
	errs := tally{statuses: statuses}
	for i := 0; ; i++ {
		skipped := process.engine.Find(ids[i:], engine.Finished)
		if skipped < 0 {
			break
		}
		i += skipped
		indices.at(errs.filled).set(i)
		errs.add(requests[i].collect(l.handle(i), errs.next()))
	}
	return errs.filled, errs.first
}

func (l requestList) all(statuses Status) (bool, error) {
	var room listRoom
	requests, ids, err := l.open(&room)
	if err != nil {
		return false, err
	}
	if process.engine.Find(ids, engine.Pending) >= 0 {
		return false, nil
	}
	errs := tally{statuses: statuses}
	for i, r := range requests {
		errs.add(r.collect(l.handle(i), errs.next()))
	}
	return true, errs.first
}

func Waitany(count int, handles Array, status Status) (int, error) {
	index, _, err := requestList{count: count, handles: handles, block: true}.any(status)
	return index, err
}

func Testany(count int, handles Array, status Status) (int, bool, error) {
	return requestList{count: count, handles: handles}.any(status)
}

func RequestGetStatusAny(count int, handles Array, status Status) (int, bool, error) {
	return requestList{count: count, handles: handles, keep: true}.any(status)
}

func Waitsome(count int, handles, indices Array, statuses Status) (int, error) {
	return requestList{count: count, handles: handles, block: true}.some(indices, statuses)
}

func Testsome(count int, handles, indices Array, statuses Status) (int, error) {
	return requestList{count: count, handles: handles}.some(indices, statuses)
}

func RequestGetStatusSome(count int, handles, indices Array, statuses Status) (int, error) {
	return requestList{count: count, handles: handles, keep: true}.some(indices, statuses)
}

func Testall(count int, handles Array, statuses Status) (bool, error) {
	return requestList{count: count, handles: handles}.all(statuses)
}

func RequestGetStatusAll(count int, handles Array, statuses Status) (bool, error) {
	return requestList{count: count, handles: handles, keep: true}.all(statuses)
}
