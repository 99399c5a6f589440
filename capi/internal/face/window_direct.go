package face

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/rma"
)

// The direct calls on windows. An access declines unless its part is mapped here and its datatype is predefined,
// and so can never be freed under it.

// lastFreed keeps the latest windows that were freed from the collector, which cannot see that a direct call on
// another thread is still using one. A call that holds or awaits a lock needs no such help: MPI_Win_free fails then.
var lastFreed struct {
	count atomic.Uint32
	wins  [16]atomic.Pointer[Win]
}

func (w *Win) keepAfterFree() {
	lastFreed.wins[lastFreed.count.Add(1)%uint32(len(lastFreed.wins))].Store(w)
}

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

// accessArguments are those with which MPI_Put, MPI_Get and MPI_Accumulate begin.
type accessArguments struct {
	origin                  Address
	originCount, originType int
	rank, displacement      int
	count, datatype         int
}

// sidesMatch reports whether the origin is an address, and has the same count and datatype as the target.
// The count must also be too small to overflow when it is multiplied by the size of a predefined datatype.
func (a *accessArguments) sidesMatch() bool {
	return int(a.origin) >= firstPage && a.originCount == a.count && a.originType == a.datatype && uint(a.count) < 1<<48
}

func DirectPut(a Arguments, _ bool) error {
	put := at[accessArguments](Address(a))
	t, w := datatypes.predefined(Handle(put.datatype)), findWin(a.Handle(7))
	return declineUnless(t != nil && w != nil && t.Dense() && put.sidesMatch() &&
		w.TryPut(put.origin.pointer(), put.count*t.Size(), put.rank, put.displacement))
}

func DirectGet(a Arguments, _ bool) error {
	get := at[accessArguments](Address(a))
	t, w := datatypes.predefined(Handle(get.datatype)), findWin(a.Handle(7))
	return declineUnless(t != nil && w != nil && t.Dense() && get.sidesMatch() &&
		w.TryGet(get.origin.pointer(), get.count*t.Size(), get.rank, get.displacement))
}

// elementOperation returns nil until the ordinary path has accepted the pair once.
func elementOperation(datatype Handle, o *Op) *rma.Operation {
	if o == nil || datatypes.predefined(datatype) == nil {
		return nil
	}
	return elementOperations[datatype.namedSlot()][o.code].Load()
}

func DirectAccumulate(a Arguments, _ bool) error {
	access := at[accessArguments](Address(a))
	how, w := elementOperation(Handle(access.datatype), ops.predefined(a.Handle(7))), findWin(a.Handle(8))
	return declineUnless(how != nil && w != nil && access.count == 1 && access.sidesMatch() &&
		w.TryFetchAndOp(access.origin.pointer(), nil, access.rank, access.displacement, how))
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
