package face

import (
	"math/bits"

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
		} else if got.Source == engine.AnySource {
			status.setCode(0) // an inactive request's status is empty, and a send's may be
		}
		if status != 0 {
			status.set(got)
		}
	})
}

func DirectWait(a Arguments) error {
	switch id, how := directRequest(a.firstHandle()); {
	case id == request.SentAtOnce:
		nullsHandle.complete(a.Address(0), a.Status(1), request.NoStatus())
	case how == notDirect:
		return ErrDeclined
	case id == 0:
		a.Status(1).setEmpty()
	default:
		got, well := process.engine.TryWait(id)
		if !well {
			return ErrDeclined
		}
		how.complete(a.Address(0), a.Status(1), got)
	}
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

func (a Arguments) handles(i int) Array { return Array{a.Address(i), abi.handleWidth} }

// readDirect translates as many handles as there is room for. It returns a bit for each that is to become null, and
// whether all are direct.
func readDirect(ids []engine.Request, handles Array) (nulled uint64, direct bool) {
	if handles.address < firstPage {
		return 0, false
	}
	for i, next, bit := 0, handles.address, uint64(1); i < len(ids); i, next, bit = i+1, next+Address(handles.width), bit<<1 {
		id, how := directRequest(*at[Handle](next))
		if ids[i] = id; how == nullsHandle {
			nulled |= bit
		} else if how == notDirect {
			return 0, false
		}
	}
	return nulled, true
}

// Clearing the room for a whole batch of requests takes as long as a small message.
const few = 8

func DirectWaitall(a Arguments) error { return waitallDirectly(a.Int(0), a.handles(1), a.Status(2)) }

func waitallDirectly(count int, handles Array, statuses Status) error {
	var done int
	if uint(count) <= few {
		var ids [few]engine.Request
		done = waitallIn(ids[:count], handles, statuses)
	} else if count > 0 {
		done = waitallMany(count, handles, statuses)
	}
	switch done {
	case count:
		return nil
	case 0:
		return ErrDeclined
	}
	return goruntime.NewError(func() error { return (&tally{statuses: statuses, filled: done}).waitForRest(count, handles) })
}

//go:noinline
func waitallMany(count int, handles Array, statuses Status) (done int) {
	var ids [batch]engine.Request
	for done < count {
		some := ids[:min(batch, count-done)]
		well := waitallIn(some, Array(handles.at(done)), statuses.at(done))
		if done += well; well < len(some) {
			break
		}
	}
	return done
}

// waitallIn takes as many handles as it has room for, and returns how many it has completed.
func waitallIn(ids []engine.Request, handles Array, statuses Status) (well int) {
	nulled, direct := readDirect(ids, handles)
	switch {
	case !direct:
	case statuses == 0:
		well = process.engine.TryWaitAll(ids, nil)
	default:
		well = waitallWithStatuses(ids, statuses)
	}
	for nulled &= 1<<well - 1; nulled != 0; nulled &= nulled - 1 {
		handles.at(bits.TrailingZeros64(nulled)).setHandle(abi.requestNull)
	}
	return well
}

func waitallWithStatuses(ids []engine.Request, statuses Status) (well int) {
	var got [2 * few]engine.Status
	for well < len(ids) {
		some := ids[well:min(well+len(got), len(ids))]
		n := process.engine.TryWaitAll(some, got[:])
		for _, one := range got[:n] {
			statuses.at(well).set(one)
			statuses.at(well).setCode(0)
			well++
		}
		if n < len(some) {
			break
		}
	}
	return well
}

func DirectStart(a Arguments) error { return startDirectly(1, a.handles(0)) }

func DirectStartall(a Arguments) error { return startDirectly(a.Int(0), a.handles(1)) }

func startDirectly(count int, handles Array) error {
	var room [few]engine.Request
	done := 0
	for done < count {
		ids := room[:min(few, count-done)]
		if _, direct := readDirect(ids, Array(handles.at(done))); !direct {
			break
		}
		started, _ := process.engine.StartAll(ids)
		if done += started; started < len(ids) {
			break
		}
	}
	switch done {
	case count:
		return nil
	case 0:
		return ErrDeclined
	}
	// A start that failed has changed nothing, so repeating it gives its error.
	return goruntime.NewError(func() error { return Startall(count-done, Array(handles.at(done))) })
}
