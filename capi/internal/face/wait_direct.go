package face

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// These complete requests that are direct and have ended well. Any other they leave as it is, to the ordinary function.

// directRequest returns the engine's request, which is zero for the null handle, and how it is completed.
func directRequest(h Handle) (id engine.Request, how completion) {
	goruntime.Inline(func() {
		switch index := h ^ requestBits; {
		case index < Handle(len(lowRequests)):
			id, how = lowRequests[index].id, lowRequests[index].completion
		case index == Handle(request.SentAtOnce.Index()):
			id, how = request.SentAtOnce, nullsHandle
		case h == abi.requestNull:
			how = keepsHandle
		default:
			id, how = highRequest(h)
		}
	})
	return id, how
}

func highRequest(h Handle) (engine.Request, completion) {
	if index := uint32(h ^ requestBits); index < requestIndexes {
		if id := process.engine.Lookup(index); id != 0 {
			return id, originAt(index).completion
		}
	}
	return 0, notDirect
}

// firstHandle reads the pointer to a handle that is the first argument. For a null pointer it gives no request's.
func (a Arguments) firstHandle() Handle {
	if a.Address(0) < firstPage {
		return 0
	}
	return *at[Handle](a.Address(0))
}

func (c completion) complete(handle Address, status Status, got engine.Status) {
	goruntime.Inline(func() {
		if c == nullsHandle {
			Ref{handle, abi.handleWidth}.setHandle(abi.requestNull)
		}
		if status != 0 {
			status.set(got)
		}
	})
}

func DirectWait(a Arguments) error {
	id, how := directRequest(a.firstHandle())
	if how == notDirect {
		return ErrDeclined
	}
	if id == 0 {
		a.Status(1).setEmpty()
		return nil
	}
	got, well := request.NoStatus(), true
	if id != request.SentAtOnce {
		if got, well = process.engine.TryWait(id); !well {
			return ErrDeclined
		}
	}
	how.complete(a.Address(0), a.Status(1), got)
	return nil
}

func DirectTest(a Arguments) error {
	id, how := directRequest(a.firstHandle())
	if how == notDirect || a.Address(1) < firstPage {
		return ErrDeclined
	}
	got, outcome := process.engine.TryTest(id)
	if outcome == request.EndedBadly {
		return ErrDeclined
	}
	done := outcome == request.EndedWell
	if *at[int32](a.Address(1)) = int32(flag(done)); id == 0 {
		a.Status(2).setEmpty()
	} else if done {
		how.complete(a.Address(0), a.Status(2), got)
	}
	return nil
}

// A directList is an array of handles, or a part of one, as the engine takes it.
type directList struct {
	count  int
	nulled uint64 // a bit for each handle that becomes null
	ids    [batch]engine.Request
}

func (a Arguments) handles(i int) Array { return Array{a.Address(i), abi.handleWidth} }

// read reports whether all of the handles are direct, and are not too many.
func (l *directList) read(count int, handles Array) bool {
	if uint(count) > batch || handles.address < firstPage {
		return false
	}
	var nulled uint64
	for i := range l.ids[:count] {
		id, how := directRequest(handles.at(i).handle())
		if how == notDirect {
			return false
		}
		l.ids[i], nulled = id, nulled|uint64(how&nullsHandle)<<(i%batch)
	}
	l.count, l.nulled = count, nulled
	return true
}

func (l *directList) requests() []engine.Request { return l.ids[:l.count] }

func (l *directList) complete(i int, handles Array, status Status, got engine.Status) {
	completion(l.nulled>>(i%batch)&1).complete(handles.at(i).address, status, got)
}

func DirectWaitall(a Arguments) error { return waitallDirectly(a.Int(0), a.handles(1), a.Status(2)) }

func waitallDirectly(count int, handles Array, statuses Status) error {
	var l directList
	done := 0
	for done < count && l.read(min(batch, count-done), Array(handles.at(done))) {
		well := l.waitAll(Array(handles.at(done)), statuses.at(done))
		if done += well; well < l.count {
			break
		}
	}
	switch done {
	case count:
		return nil
	case 0:
		return ErrDeclined
	}
	return goruntime.NewError(func() error { return (&tally{statuses: statuses, filled: done}).waitForRest(count, handles) })
}

// waitAll returns how many requests it has completed.
func (l *directList) waitAll(handles Array, statuses Status) int {
	if statuses != 0 {
		return l.waitAllWithStatuses(handles, statuses)
	}
	well := process.engine.TryWaitAll(l.requests(), nil)
	for i, nulled := 0, l.nulled; i < well; i, nulled = i+1, nulled>>1 {
		if nulled&1 != 0 {
			handles.at(i).setHandle(abi.requestNull)
		}
	}
	return well
}

func (l *directList) waitAllWithStatuses(handles Array, statuses Status) (well int) {
	var got [batch / 4]engine.Status
	for well < l.count {
		some := l.requests()[well:min(well+len(got), l.count)]
		n := process.engine.TryWaitAll(some, got[:])
		for _, one := range got[:n] {
			l.complete(well, handles, statuses.at(well), one)
			statuses.at(well).setCode(0)
			well++
		}
		if n < len(some) {
			break
		}
	}
	return well
}

func DirectTestall(a Arguments) error {
	var l directList
	if !l.read(a.Int(0), a.handles(1)) || a.Address(2) < firstPage || process.engine.Poll(l.requests()...) != nil {
		return ErrDeclined
	}
	if process.engine.Find(l.requests(), engine.Pending) >= 0 {
		*at[int32](a.Address(2)) = 0
		return nil
	}
	*at[int32](a.Address(2)) = 1
	return waitallDirectly(a.Int(0), a.handles(1), a.Status(3))
}

func DirectWaitany(a Arguments) error { return a.completeAny(true, a.Status(3)) }

func DirectTestany(a Arguments) error {
	if a.Address(3) < firstPage {
		return ErrDeclined
	}
	return a.completeAny(false, a.Status(4))
}

func (a Arguments) completeAny(block bool, status Status) error {
	count, handles := a.Int(0), a.handles(1)
	if uint(count) > batch || handles.address < firstPage || a.Address(2) < firstPage {
		return ErrDeclined
	}
	// A program calls this until all are null, so the engine is spared those.
	var ids [batch]engine.Request
	var places [batch]struct {
		index uint8
		how   completion
	}
	active, null := uint(0), abi.requestNull
	for i := range count {
		if h := handles.at(i).handle(); h != null {
			id, how := directRequest(h)
			if how == notDirect {
				return ErrDeclined
			}
			ids[active%batch], places[active%batch].index, places[active%batch].how = id, uint8(i), how
			active++
		}
	}
	index, got, state := process.engine.TryAny(ids[:active], block)
	switch {
	case index >= 0:
		place := places[index]
		index = int(place.index)
		place.how.complete(handles.at(index).address, status, got)
	case state == engine.Finished:
		return ErrDeclined
	case state == engine.Inactive:
		status.setEmpty()
		fallthrough
	default:
		index = undefined
	}
	if *at[int32](a.Address(2)) = int32(index); !block {
		*at[int32](a.Address(3)) = int32(flag(state != engine.Pending))
	}
	return nil
}

func DirectStart(a Arguments) error { return startDirectly(1, a.handles(0)) }

func DirectStartall(a Arguments) error { return startDirectly(a.Int(0), a.handles(1)) }

func startDirectly(count int, handles Array) error {
	var l directList
	if !l.read(count, handles) {
		return ErrDeclined
	}
	started, err := process.engine.StartAll(l.requests())
	if err == nil {
		return nil
	}
	// The next start has changed nothing, so repeating it gives its error.
	return goruntime.NewError(func() error { return Startall(count-started, Array(handles.at(started))) })
}
