package face

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// The calls of the Any and Some kinds, and the tests of all. The engine reads the array in place, and a handle is
// translated only once its request has finished. So that is also when an invalid one is reported.

// A requestList is the array of such a call.
type requestList struct {
	count   int
	handles Array
	keep    bool // the call only reports
}

func (l requestList) inPlace() engine.List {
	return engine.List{Base: l.handles.address.pointer(), Len: l.count, Stride: l.handles.width, Null: uint32(abi.requestNull), Bits: requestBits}
}

// poll calls the program's functions for those generalized requests that finish only so, and reports whether there were any.
func (l requestList) poll() (polled bool, err error) {
	if err := l.handles.need(l.count); err != nil {
		return false, blame("requests", err)
	}
	if polledRequests.Load() == 0 {
		return false, nil
	}
	requests, err := findRequests(nil, l.count, l.handles)
	if err != nil {
		return false, err
	}
	return pollGeneralized(requests)
}

func (l requestList) findFinished(how engine.Search) (index int, state engine.State, err error) {
	for list := l.inPlace(); ; {
		polled, err := l.poll()
		if err != nil {
			return -1, engine.Pending, err
		}
		if !polled || how&engine.Blocking == 0 {
			return process.engine.FindFinished(&list, how)
		}
		if index, state, err = process.engine.FindFinished(&list, how&^engine.Blocking); err != nil || state != engine.Pending {
			return index, state, err
		}
	}
}

func (l requestList) handle(i int) Ref {
	if l.keep {
		return Ref{}
	}
	return l.handles.at(i)
}

func (l requestList) any(how engine.Search, status Status) (index int, done bool, err error) {
	index, state, err := l.findFinished(how)
	if err != nil || state == engine.Pending {
		return undefined, false, err
	}
	if state == engine.Inactive {
		status.setEmpty()
		return undefined, true, nil
	}
	r, err := findRequest(l.handles.at(index).handle())
	if err != nil {
		return undefined, false, err
	}
	return index, true, r.collect(l.handle(index), status)
}

func (l requestList) some(how engine.Search, indices Array, statuses Status) (int, error) {
	if err := indices.need(l.count); err != nil {
		return 0, blame("indices", err)
	}
	first, state, err := l.findFinished(how | engine.Fair)
	if err != nil {
		return 0, err
	}
	if state == engine.Inactive {
		return undefined, nil
	}
	return l.collectFrom(first, indices, tally{statuses: statuses})
}

// collectFrom takes the index of a request that has finished, and returns how many the call has collected in all.
func (l requestList) collectFrom(first int, indices Array, errs tally) (int, error) {
	for list, i := l.inPlace(), first; i >= 0; i = process.engine.NextFinished(&list, i) {
		r, err := findRequest(l.handles.at(i).handle())
		if err != nil && errs.filled == 0 {
			return 0, err
		}
		if err == nil {
			err = r.collect(l.handle(i), errs.next())
		}
		indices.at(errs.filled).set(i)
		errs.add(err)
	}
	return errs.filled, errs.first
}

func (l requestList) all(statuses Status) (bool, error) {
	if _, err := l.poll(); err != nil {
		return false, err
	}
	list := l.inPlace()
	if all, err := process.engine.AllFinished(&list); !all {
		return false, err
	}
	var room [batch]Request
	requests, err := findRequests(room[:0], l.count, l.handles)
	if err != nil {
		return false, err
	}
	errs := tally{statuses: statuses}
	for i, r := range requests {
		errs.add(r.collect(l.handle(i), errs.next()))
	}
	return true, errs.first
}

func Waitany(count int, handles Array, status Status) (int, error) {
	index, _, err := requestList{count: count, handles: handles}.any(engine.Blocking, status)
	return index, err
}

func Testany(count int, handles Array, status Status) (int, bool, error) {
	return requestList{count: count, handles: handles}.any(0, status)
}

func RequestGetStatusAny(count int, handles Array, status Status) (int, bool, error) {
	return requestList{count: count, handles: handles, keep: true}.any(0, status)
}

func Waitsome(count int, handles, indices Array, statuses Status) (int, error) {
	return requestList{count: count, handles: handles}.some(engine.Blocking, indices, statuses)
}

func Testsome(count int, handles, indices Array, statuses Status) (int, error) {
	return requestList{count: count, handles: handles}.some(0, indices, statuses)
}

func RequestGetStatusSome(count int, handles, indices Array, statuses Status) (int, error) {
	return requestList{count: count, handles: handles, keep: true}.some(0, indices, statuses)
}

func Testall(count int, handles Array, statuses Status) (bool, error) {
	return requestList{count: count, handles: handles}.all(statuses)
}

func RequestGetStatusAll(count int, handles Array, statuses Status) (bool, error) {
	return requestList{count: count, handles: handles, keep: true}.all(statuses)
}

// directList reads a count and an array, and reports whether those and the pointer after them suit a direct call.
func (a Arguments) directList() (requestList, bool) {
	l := requestList{count: a.Int(0), handles: a.handles(1)}
	return l, l.count >= 0 && l.handles.address >= firstPage && a.Address(2) >= firstPage && polledRequests.Load() == 0
}

// completeDirectly reports whether it could complete a request that has finished. If not it has left that as it is.
func (l requestList) completeDirectly(i int, status Status) bool {
	id, how := directRequest(l.handles.at(i).handle())
	got, outcome := request.NoStatus(), request.EndedWell
	if how == notDirect {
		return false
	} else if id != request.SentAtOnce {
		got, outcome = process.engine.TryTest(id)
	}
	if outcome == request.EndedWell {
		how.complete(l.handles.at(i).address, status, got)
	}
	return outcome == request.EndedWell
}

func DirectTestall(a Arguments) error {
	l, direct := a.directList()
	if !direct {
		return ErrDeclined
	}
	list := l.inPlace()
	all, err := process.engine.AllFinished(&list)
	if *at[int32](a.Address(2)) = int32(flag(all)); !all {
		return err
	}
	return waitallDirectly(l.count, l.handles, a.Status(3))
}

func DirectWaitany(a Arguments) error { return a.completeAny(engine.Blocking, a.Status(3)) }

func DirectTestany(a Arguments) error {
	if a.Address(3) < firstPage {
		return ErrDeclined
	}
	return a.completeAny(0, a.Status(4))
}

func (a Arguments) completeAny(how engine.Search, status Status) error {
	l, direct := a.directList()
	if !direct {
		return ErrDeclined
	}
	list := l.inPlace()
	index, state, err := process.engine.FindFinished(&list, how)
	switch {
	case err != nil || index >= 0 && !l.completeDirectly(index, status):
		return ErrDeclined
	case state == engine.Inactive:
		status.setEmpty()
		fallthrough
	case state == engine.Pending:
		index = undefined
	}
	if *at[int32](a.Address(2)) = int32(index); how != engine.Blocking {
		*at[int32](a.Address(3)) = int32(flag(state != engine.Pending))
	}
	return nil
}

func DirectWaitsome(a Arguments) error { return a.completeSome(engine.Blocking) }

func DirectTestsome(a Arguments) error { return a.completeSome(0) }

func (a Arguments) completeSome(how engine.Search) error {
	l, direct := a.directList()
	if !direct || a.Address(3) < firstPage {
		return ErrDeclined
	}
	list, indices, statuses, n := l.inPlace(), Array{a.Address(3), 4}, a.Status(4), 0
	i, state, err := process.engine.FindFinished(&list, how|engine.Fair)
	if err != nil {
		return ErrDeclined
	}
	for ; i >= 0 && l.completeDirectly(i, statuses.at(n)); i = process.engine.NextFinished(&list, i) {
		*at[int32](indices.at(n).address) = int32(i)
		n++
	}
	if state == engine.Inactive {
		n = undefined
	} else if i >= 0 && n == 0 {
		return ErrDeclined
	} else if i >= 0 {
		err = goruntime.NewError(func() (err error) {
			n, err = l.collectFrom(i, indices, tally{statuses: statuses, filled: n})
			return err
		})
	}
	*at[int32](a.Address(2)) = int32(n)
	return err
}
