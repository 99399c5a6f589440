package rma

import (
	"math/bits"
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Where names the target's side of an access. The offsets of the Place count from the displacement, which is
// in the units of the target's part.
type Where struct {
	Rank, Displacement int
	datatype.Place
}

// An access is a Where that has been checked.
type access struct {
	*target
	offset int // the displacement, in bytes
	epoch  epoch
}

// holds reports whether the part has the bytes from lower to upper, which count from a displacement.
func (t *target) holds(displacement, lower, upper int) bool {
	high, offset := bits.Mul(uint(displacement), uint(t.unit))
	return high == 0 && offset <= datatype.MaxBytes && int(offset)+lower >= 0 && upper <= t.size-int(offset)
}

// check checks the rank, the epoch and the range. The access has no target after an error, or if there is nothing to do.
func (w *Window) check(at *Where) (access, error) {
	t := w.target(at.Rank)
	switch {
	case t == nil:
		return access{}, w.errTarget(at.Rank)
	case !w.mayAccess(t):
		return access{}, goruntime.NewError(func() error {
			return fault.New(fault.Epoch, "rank %d has no epoch open on rank %d, for %d bytes at displacement %d; call Fence, Start or Lock first",
				w.rank, at.Rank, at.Len, at.Displacement)
		})
	case at.Len == 0:
		return access{}, nil
	// Only the target knows the range of a dynamic window.
	case w.flavor == Dynamic && !t.inBounds(at.Displacement), w.flavor != Dynamic && !t.holds(at.Displacement, at.Lower, at.Upper):
		return access{}, goruntime.NewError(func() error { return w.errRange(t, at) })
	}
	a := access{t, at.Displacement * t.unit, epoch(t.epoch.Load())}
	if a.epoch <= changing {
		a.epoch = fenceEpoch
	}
	return a, nil
}

// inBounds reports whether a displacement, which may be negative, lies within reach of any memory.
func (t *target) inBounds(displacement int) bool {
	high, low := bits.Mul(uint(max(displacement, -displacement)), uint(t.unit))
	return high == 0 && low <= datatype.MaxBytes
}

func (w *Window) errRange(t *target, at *Where) error {
	switch {
	case at.Displacement < 0 && w.flavor != Dynamic:
		return fault.New(fault.Displacement, "displacement %d on rank %d is negative", at.Displacement, at.Rank)
	case !t.inBounds(at.Displacement):
		return fault.New(fault.Range, "displacement %d, in units of %d bytes, lies past any memory of rank %d", at.Displacement, t.unit, at.Rank)
	}
	offset := at.Displacement * t.unit
	return fault.New(fault.Range, "displacement %d, in units of %d bytes, reaches bytes %d to %d of rank %d, which has %d",
		at.Displacement, t.unit, offset+at.Lower, offset+at.Upper-1, at.Rank, t.size)
}

// errSizes is an error that names two numbers of bytes.
//
//go:noinline
func errSizes(class fault.Class, format string, first, second int) error {
	return goruntime.NewError(func() error { return fault.New(class, format, first, second) })
}

func checkFit(from, to int) error {
	if from > to {
		return errSizes(fault.Truncate, "%d bytes do not fit in the %d that are to take them", from, to)
	}
	return nil
}

// done ends a call that has nothing left to do. If the caller asked for a request, it gets one that is complete.
func (w *Window) done(request bool, err error) (q engine.Request, _ error) {
	if !request || err != nil {
		return 0, err
	}
	err = goruntime.NewError(func() (err error) {
		q, err = w.engine.Isend(&engine.Context{}, datatype.Buffer{}, engine.ProcNull, 0, engine.Standard)
		return err
	})
	return q, err
}

// Put starts to copy a buffer into a window. Its request, if one is asked for, finishes once the buffer is free.
func (w *Window) Put(from datatype.Buffer, at Where, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if err == nil && at.Rank != engine.ProcNull {
		err = checkFit(from.Len, at.Len)
	}
	if err != nil || a.target == nil || from.Len == 0 {
		return w.done(request, err)
	}
	return w.move(putFrame, from, &at, a, request)
}

// Get starts to copy from a window. Its request finishes once the buffer is filled.
func (w *Window) Get(into datatype.Buffer, at Where, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if a.target != nil {
		err = checkFit(at.Len, into.Len)
	}
	if err != nil || a.target == nil {
		return w.done(request, err)
	}
	return w.move(getFrame, into.Slice(0, at.Len), &at, a, request)
}

// move picks the route of a Put or Get.
func (w *Window) move(kind kind, local datatype.Buffer, at *Where, a access, request bool) (engine.Request, error) {
	contiguous := local.Layout == nil && at.Layout == nil
	if a.base == nil {
		if contiguous && w.copyByAttach(kind == putFrame, local, at.Rank, a.offset+at.First) {
			return w.done(request, nil)
		}
		var t transfer
		if t.kind, t.place.Len, t.place.Layout = kind, local.Len, at.Layout; kind == putFrame {
			t.operand = local
		} else {
			t.result = local
		}
		return w.send(&t, at, a, request)
	}
	to, from := at.Buffer(a.base, a.offset), local
	if kind == getFrame {
		to, from = from, to
	}
	if contiguous {
		w.copyMapped(to.Base, from.Base, local.Len)
	} else {
		datatype.Copy(to, from)
	}
	return w.done(request, nil)
}

// For a short Put or Get, a copy by the kernel is slower than a frame to a target that is inside an MPI call, but
// far faster than waking a target that computes. So after two slow replies in a row, the next short copies go through
// the kernel. One proves nothing, since a target that waits falls asleep while the kernel does the copying.
// Only the first few after each flush do, because a burst of frames shares the cost of the wake-up.
const (
	shortCopy              = 4 << 10
	slowReply              = 15 * time.Microsecond
	copiesAfterSlowReplies = 128
	copiesPerFlush         = 4
)

// copyByAttach has the kernel copy contiguous bytes, whose range has been checked, to or from the private memory
// of a rank on this host. It reports whether it did so.
func (w *Window) copyByAttach(write bool, local datatype.Buffer, rank, offset int) (copied bool) {
	t, peer := &w.targets[rank], int(w.jobRank(rank))
	if t.sync == nil || w.flavor != Created {
		return false
	}
	if local.Len < shortCopy {
		ch := t.channel.Load()
		if ch == nil || ch.shortCopiesLeft.Load() <= 0 || ch.shortCopies.Add(1) > copiesPerFlush {
			return false
		}
		ch.shortCopiesLeft.Add(-1)
	}
	if w.engine.CanAttach(peer) {
		goruntime.Enter(func() {
			copied = w.engine.CopyPeer(write, peer, local.Base, t.address+uintptr(offset), local.Len) == nil
		})
	}
	return copied
}

// Accumulate starts to combine a buffer into a window, atomically for each element.
func (w *Window) Accumulate(from datatype.Buffer, at Where, o *Operation, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if err == nil && at.Rank != engine.ProcNull {
		err = checkFit(from.Len, at.Len)
	}
	if err != nil || a.target == nil || from.Len == 0 || o.code == op.NoOp {
		return w.done(request, err)
	}
	return w.accumulate(from, datatype.Buffer{}, from.Len, &at, a, o, request)
}

// GetAccumulate is Accumulate that also fills a buffer with what was there. With NoOp, from is ignored.
func (w *Window) GetAccumulate(from, into datatype.Buffer, at Where, o *Operation, request bool) (engine.Request, error) {
	a, err := w.check(&at)
	if a.target == nil {
		return w.done(request, err)
	}
	if o.code == op.NoOp {
		from = datatype.Buffer{}
	} else if from.Len != at.Len {
		return 0, errSizes(fault.Count, "the operand has %d bytes and the target %d; they must be equal", from.Len, at.Len)
	}
	if err := checkFit(at.Len, into.Len); err != nil {
		return 0, err
	}
	return w.accumulate(from, into.Slice(0, at.Len), at.Len, &at, a, o, request)
}

func (w *Window) accumulate(from, into datatype.Buffer, n int, at *Where, a access, o *Operation, request bool) (engine.Request, error) {
	if n%o.size != 0 {
		return 0, errSizes(fault.Type, "%d bytes are not a whole number of elements of %d", n, o.size)
	}
	if a.base != nil {
		o.apply(a.sync, at.Buffer(a.base, a.offset).Slice(0, n), from, into)
		return w.done(request, nil)
	}
	var t transfer
	t.kind, t.place.Len, t.place.Layout = accumulateFrame, n, at.Layout
	if t.operand, t.result, t.operation = from, into, o; into.Len > 0 {
		t.kind = fetchFrame
	}
	return w.send(&t, at, a, request)
}

// CompareAndSwap starts to replace an element of n bytes if it has the expected ones, and to fetch what was there.
func (w *Window) CompareAndSwap(operand, expected, result unsafe.Pointer, n, rank, displacement int, request bool) (engine.Request, error) {
	if w.TryCompareAndSwap(operand, expected, result, n, rank, displacement) {
		return w.done(request, nil)
	}
	at := Where{rank, displacement, datatype.Run(n)}
	a, err := w.check(&at)
	switch {
	case a.target == nil:
		return w.done(request, err)
	case n > MaxElement:
		return 0, errElementSize(n)
	}
	var t transfer
	t.kind, t.place.Len = swapFrame, n
	t.operand, t.expected = datatype.Buffer{Base: operand, Len: n}, expected
	t.result = datatype.Buffer{Base: result, Len: n}
	return w.send(&t, &at, a, request)
}
