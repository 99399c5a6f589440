package rma

import (
	"encoding/binary"
	"math/bits"
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Where names memory in a window: a place, with its origin so many units into a member's part.
type Where struct {
	Rank, Displacement int
	datatype.Place
}

// An access is a Where that has been checked.
type access struct {
	*Target
	offset int
	epoch  epoch
}

// Mapped returns n bytes at a displacement, if the caller may simply copy them. If not, it returns nil, and
// the general call does the work or says what is wrong.
func (w *Window) Mapped(rank, displacement, n int) unsafe.Pointer {
	if uint(rank) >= uint(len(w.targets)) {
		return nil
	}
	t := &w.targets[rank]
	high, offset := bits.Mul(uint(displacement), uint(t.unit))
	if t.base == nil || high != 0 || offset >= uint(t.size) || n > t.size-int(offset) ||
		epoch(t.epoch.Load()) <= changing && w.fence.Load() != usedFence {
		return nil
	}
	return unsafe.Add(t.base, offset)
}

// check returns no Target when there is nothing to do.
func (w *Window) check(at *Where) (a access, err error) {
	if at.Rank == engine.ProcNull {
		return a, w.usable()
	}
	t, err := w.target(at.Rank)
	if err != nil {
		return a, err
	}
	if a.epoch = w.epochOf(t); a.epoch == noEpoch {
		return a, fault.New(fault.Epoch, "rank %d has no epoch open on rank %d, for %d bytes at displacement %d; call Fence, Start or Lock first",
			w.rank, at.Rank, at.Len, at.Displacement)
	}
	if at.Len == 0 {
		return a, nil
	}
	if at.Displacement < 0 && w.flavor != Dynamic {
		return a, fault.New(fault.Displacement, "displacement %d on rank %d is negative", at.Displacement, at.Rank)
	}
	if high, low := bits.Mul(uint(max(at.Displacement, -at.Displacement)), uint(t.unit)); high != 0 || low > datatype.MaxBytes {
		return a, fault.New(fault.Range, "displacement %d, in units of %d bytes, lies past any memory of rank %d", at.Displacement, t.unit, at.Rank)
	}
	a.offset = at.Displacement * t.unit
	if lower, upper := a.offset+at.Lower, a.offset+at.Upper; w.flavor != Dynamic && (lower < 0 || upper > t.size) {
		return a, fault.New(fault.Range, "displacement %d, in units of %d bytes, reaches bytes %d to %d of rank %d, which has %d",
			at.Displacement, t.unit, lower, upper-1, at.Rank, t.size)
	}
	a.Target = t
	return a, nil
}

func checkFit(from, to int) error {
	if from > to {
		return fault.New(fault.Truncate, "%d bytes do not fit in the %d that are to take them", from, to)
	}
	return nil
}

// done ends a call that has nothing left to do. Only one that was asked for a request returns any.
func (w *Window) done(request bool, err error) (engine.Request, error) {
	if !request || err != nil {
		return 0, err
	}
	return w.engine.Isend(&engine.Context{}, datatype.Buffer{}, engine.ProcNull, 0, engine.Standard)
}

// Put starts to copy a buffer into a window. Its request, if one is asked for, finishes once the buffer is free.
func (w *Window) Put(from datatype.Buffer, at Where, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if err == nil && at.Rank != engine.ProcNull {
		err = checkFit(from.Len, at.Len)
	}
	if err != nil || a.Target == nil || from.Len == 0 {
		return w.done(request, err)
	}
	return w.move(putFrame, from, &at, a, request)
}

// Get starts to copy from a window. Its request finishes once the buffer is filled.
func (w *Window) Get(into datatype.Buffer, at Where, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if a.Target != nil {
		err = checkFit(at.Len, into.Len)
	}
	if err != nil || a.Target == nil {
		return w.done(request, err)
	}
	return w.move(getFrame, into.Slice(0, at.Len), &at, a, request)
}

// move picks the route of a Put or Get.
func (w *Window) move(kind kind, local datatype.Buffer, at *Where, a access, request bool) (engine.Request, error) {
	contiguous := local.Layout == nil && at.Layout == nil
	if a.base == nil {
		if contiguous && w.moveUnaided(kind == putFrame, local, at.Rank, a.offset+at.First) {
			return w.done(request, nil)
		}
		t := newTransfer(kind, at, a, local.Len)
		if kind == putFrame {
			t.operand = local
		} else {
			t.result = local
		}
		return w.submit(at.Rank, request, &t)
	}
	to, from := at.Buffer(a.base, a.offset), local
	if kind == getFrame {
		to, from = from, to
	}
	if contiguous && at.Rank != w.rank {
		cacheline.Copy(to.Contiguous()[:local.Len], from.Contiguous()[:local.Len])
	} else {
		datatype.Copy(to, from)
	}
	return w.done(request, nil)
}

// A short copy by the kernel costs more than frames to a target that is inside a call, and far less than waking
// one that computes. So after a slow answer some are made that way, but few between two flushes: in a burst,
// frames cost less either way.
const (
	shortCopy                       = 4 << 10
	slowAnswer                      = 15 * time.Microsecond
	copiesAfterSlow, copiesInABurst = 64, 4
)

// moveUnaided copies contiguous bytes with no work by a target whose memory is not mapped here, if there is a way.
// The bytes are checked, and are in place when it returns true.
func (w *Window) moveUnaided(write bool, local datatype.Buffer, rank, offset int) bool {
	t, peer := &w.targets[rank], int(w.jobRank(rank))
	if t.control == nil || w.flavor != Created || !w.engine.CanAttach(peer) {
		return false
	}
	if local.Len < shortCopy {
		if t.allowance.Load() <= 0 || t.copies.Add(1) > copiesInABurst {
			return false
		}
		t.allowance.Add(-1)
	}
	return w.engine.CopyPeer(write, peer, local.Base, t.address+uintptr(offset), local.Len) == nil
}

// Accumulate starts to combine a buffer into a window, atomically for each element.
func (w *Window) Accumulate(from datatype.Buffer, at Where, o *Operation, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if err == nil && at.Rank != engine.ProcNull {
		err = checkFit(from.Len, at.Len)
	}
	if err != nil || a.Target == nil || from.Len == 0 || o.code == op.NoOp {
		return w.done(request, err)
	}
	return w.accumulate(from, datatype.Buffer{}, from.Len, &at, a, o, request)
}

// GetAccumulate is Accumulate that also fills a buffer with what was there. With NoOp, from is ignored.
func (w *Window) GetAccumulate(from, into datatype.Buffer, at Where, o *Operation, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if a.Target == nil {
		return w.done(request, err)
	}
	if o.code == op.NoOp {
		from = datatype.Buffer{}
	} else if from.Len != at.Len {
		return 0, fault.New(fault.Count, "the operand has %d bytes and the target %d; they must be equal", from.Len, at.Len)
	}
	if err := checkFit(at.Len, into.Len); err != nil {
		return 0, err
	}
	return w.accumulate(from, into.Slice(0, at.Len), at.Len, &at, a, o, request)
}

func (w *Window) accumulate(from, into datatype.Buffer, n int, at *Where, a access, o *Operation, request bool) (engine.Request, error) {
	if n%o.size != 0 {
		return 0, fault.New(fault.Type, "%d bytes are not a whole number of elements of %d", n, o.size)
	}
	if a.base != nil {
		o.apply(a.control, at.Buffer(a.base, a.offset).Slice(0, n), from, into)
		return w.done(request, nil)
	}
	t := newTransfer(accumulateFrame, at, a, n)
	if t.operand, t.result, t.operation = from, into, o; into.Len > 0 {
		t.kind = fetchFrame
	}
	return w.submit(at.Rank, request, &t)
}

// CompareAndSwap starts to replace one element if it has the expected bytes, and to fetch what was there.
// The three slices have one length.
func (w *Window) CompareAndSwap(operand, expected, result []byte, rank, displacement int, request bool) (engine.Request, error) {
	at := Where{rank, displacement, datatype.Run(len(result))}
	a, err := w.check(&at)
	switch {
	case a.Target == nil:
		return w.done(request, err)
	case at.Len > MaxElement:
		return 0, fault.New(fault.Type, "an element of %d bytes cannot be changed atomically; it may have 1 to %d", at.Len, MaxElement)
	case a.base != nil:
		w.SwapMapped(unsafe.Add(a.base, a.offset), rank, operand, expected, result)
		return w.done(request, nil)
	}
	t, both := newTransfer(swapFrame, &at, a, at.Len), make([]byte, 2*at.Len)
	copy(both[copy(both, operand):], expected)
	t.operand, t.result = datatype.Bytes(both), datatype.Bytes(result)
	return w.submit(rank, request, &t)
}

// SwapMapped is CompareAndSwap on what Mapped returned, for at most MaxElement bytes. No slice escapes.
func (w *Window) SwapMapped(element unsafe.Pointer, rank int, operand, expected, result []byte) {
	c := w.targets[rank].control
	c.enter()
	swap(unsafe.Slice((*byte)(element), len(result)), operand, expected, result)
	c.leave()
}

// FetchMapped is GetAccumulate on one element that Mapped returned. Neither slice escapes.
func (w *Window) FetchMapped(element unsafe.Pointer, rank int, operand, result []byte, o *Operation) {
	c, target := w.targets[rank].control, unsafe.Slice((*byte)(element), len(result))
	c.enter()
	if o.addsWords { // the usual counter
		old := binary.NativeEndian.Uint64(target)
		binary.NativeEndian.PutUint64(target, old+binary.NativeEndian.Uint64(operand))
		c.leave()
		binary.NativeEndian.PutUint64(result, old)
		return
	}
	copy(result, target)
	if o.kernel != nil {
		o.kernel(c.operand[:copy(c.operand[:], operand)], target)
	} else if o.code == op.Replace {
		copy(target, operand)
	}
	c.leave()
}
