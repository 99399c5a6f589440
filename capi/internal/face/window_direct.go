package face

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/rma"
)

// The direct calls on windows. A window's handle keeps it from the collector, since MPI forbids freeing one that another
// thread is using.

// elementOperations has, by the slot of a predefined datatype without gaps, each operation that has been used on it.
var elementOperations [predefinedSlots][op.NoOp + 1]atomic.Pointer[rma.Operation]

func declineUnless(done bool) error {
	if done {
		return nil
	}
	return ErrDeclined
}

// findWin is wins.find, made short enough to be inlined by the fact that no window is predefined.
func findWin(h Handle) *Win {
	if slots, i := *wins.slots.Load(), predefinedSlots+int(h&indexMask); i < len(slots) && slots[i].handle.Load() == uint32(h) {
		return slots[i].object.Load()
	}
	return nil
}

// sidesMatch reports whether MPI_Put, MPI_Get or MPI_Accumulate has the same count and datatype on both sides.
func (a Arguments) sidesMatch() bool {
	words := at[[7]int](Address(a))
	return words[1] == words[5] && words[2] == words[6]
}

func DirectPut(a Arguments, _ bool) error {
	from, w := a.contiguous(0), findWin(a.Handle(7))
	switch {
	case w == nil || !a.sidesMatch():
		return ErrDeclined
	case w.TryPut(from.Base, from.Len, a.Int(3), a.Int(4)):
		return nil
	}
	return w.moveInRuntime((*rma.Window).Put, from, a.Int(3), a.Int(4))
}

func DirectGet(a Arguments, _ bool) error {
	into, w := a.contiguous(0), findWin(a.Handle(7))
	switch {
	case w == nil || !a.sidesMatch():
		return ErrDeclined
	case w.TryGet(into.Base, into.Len, a.Int(3), a.Int(4)):
		return nil
	}
	return w.moveInRuntime((*rma.Window).Get, into, a.Int(3), a.Int(4))
}

// moveInRuntime spares an access to a part that is not mapped a second translation of its arguments.
//
//go:noinline
func (w *Win) moveInRuntime(how mover, local datatype.Buffer, rank, displacement int) error {
	if local.Len <= 0 || rank < 0 {
		return ErrDeclined
	}
	return goruntime.NewError(func() error {
		_, err := how(w.Window, local, rma.Where{Rank: rank, Displacement: displacement, Place: datatype.Run(local.Len)}, false)
		return err
	})
}

// elementOperation returns nil until the ordinary path has accepted the pair once.
func elementOperation(datatype Handle, o *Op) *rma.Operation {
	if o == nil || datatypes.predefined(datatype) == nil {
		return nil
	}
	return elementOperations[datatype.namedSlot()][o.code].Load()
}

func DirectAccumulate(a Arguments, _ bool) error {
	how, w := elementOperation(a.Handle(2), ops.predefined(a.Handle(7))), findWin(a.Handle(8))
	return declineUnless(how != nil && w != nil && a.Int(0) >= firstPage && a.Int(1) == 1 && a.sidesMatch() &&
		w.TryFetchAndOp(a.Address(0).pointer(), nil, a.Int(3), a.Int(4), how))
}

func DirectFetchAndOp(a Arguments) error {
	o, w := ops.predefined(a.Handle(5)), findWin(a.Handle(6))
	how := elementOperation(a.Handle(2), o)
	if how == nil || w == nil || a.Int(1) < firstPage {
		return ErrDeclined
	}
	operand, result := a.Address(0), a.Address(1)
	if o.code == op.NoOp {
		operand = 0 // the program may pass anything
	} else if int(operand) < firstPage {
		return ErrDeclined
	}
	return declineUnless(w.TryFetchAndOp(operand.pointer(), result.pointer(), a.Int(3), a.Int(4), how))
}

func DirectCompareAndSwap(a Arguments) error {
	t, w := datatypes.predefined(a.Handle(3)), findWin(a.Handle(6))
	return declineUnless(t != nil && swappable(t.Type) && w != nil && min(a.Int(0), a.Int(1), a.Int(2)) >= firstPage &&
		w.TryCompareAndSwap(a.Address(0).pointer(), a.Address(1).pointer(), a.Address(2).pointer(), t.Size(), a.Int(4), a.Int(5)))
}

// The calls below leave a negative rank to the glue, which translates MPI_PROC_NULL. Those that complete accesses
// also decline unless the part is mapped: they would enter the runtime anyway, and the glue does that faster.

func DirectWinLock(a Arguments) error {
	lockType, rank, assertions, w := a.Int(0), a.Int(1), a.Int(2), findWin(a.Handle(3))
	if m := &windowModes; w != nil && rank >= 0 && (lockType == m.exclusive || lockType == m.shared) && assertions&^m.all == 0 {
		return w.Lock(rank, lockType == m.exclusive, assertions&m.noCheck != 0)
	}
	return ErrDeclined
}

func DirectWinUnlock(a Arguments) error {
	if rank, w := a.Int(0), findWin(a.Handle(1)); w != nil && w.IsMapped(rank) {
		return w.Unlock(rank)
	}
	return ErrDeclined
}

func DirectWinFlush(a Arguments) error {
	if rank, w := a.Int(0), findWin(a.Handle(1)); w != nil && w.IsMapped(rank) {
		return w.Flush(rank, false)
	}
	return ErrDeclined
}

func DirectWinFlushLocal(a Arguments) error {
	if rank, w := a.Int(0), findWin(a.Handle(1)); w != nil && w.IsMapped(rank) {
		return w.Flush(rank, true)
	}
	return ErrDeclined
}

func DirectWinFlushAll(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil && w.AllMapped() {
		return w.FlushAll(false)
	}
	return ErrDeclined
}

func DirectWinFlushLocalAll(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil && w.AllMapped() {
		return w.FlushAll(true)
	}
	return ErrDeclined
}

func DirectWinSync(a Arguments) error {
	if w := findWin(a.Handle(0)); w != nil && w.AllMapped() {
		return w.Sync()
	}
	return ErrDeclined
}
