package face

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/rma"
)

// The direct calls on windows. A window's handle keeps it from the collector, since MPI forbids freeing one that another
// thread is using.

// elementOperations has, by the slot of a predefined datatype without gaps, each operation that has been used on it.
var elementOperations [predefinedSlots][op.NoOp + 1]atomic.Pointer[rma.Operation]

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

// The accesses leave a negative rank to the glue, which translates MPI_PROC_NULL.

func DirectPut(a Arguments, _ bool) error {
	from, w := a.contiguous(0), findWin(a.Handle(7))
	switch {
	case w == nil || !a.sidesMatch():
	case w.TryPut(from.Base, from.Len, a.Int(3), a.Int(4)):
		return nil
	case from.Len > 0 && a.Int(3) >= 0:
		return a.moveContiguous(w, from, true)
	}
	return a.move(w, true)
}

func DirectGet(a Arguments, _ bool) error {
	into, w := a.contiguous(0), findWin(a.Handle(7))
	switch {
	case w == nil || !a.sidesMatch():
	case w.TryGet(into.Base, into.Len, a.Int(3), a.Int(4)):
		return nil
	case into.Len > 0 && a.Int(3) >= 0:
		return a.moveContiguous(w, into, false)
	}
	return a.move(w, false)
}

// moveContiguous spares an access to a part that is not mapped a second reading of its arguments.
//
//go:noinline
func (a Arguments) moveContiguous(w *Win, local datatype.Buffer, put bool) (err error) {
	if put {
		_, err = w.Put(local, a.where(3, local.Len), false)
	} else {
		_, err = w.Get(local, a.where(3, local.Len), false)
	}
	return err
}

// move is MPI_Put or MPI_Get with any datatypes, on any route.
func (a Arguments) move(w *Win, put bool) (err error) {
	local, localHold := a.buffer(0)
	at, targetHold := a.target(3)
	switch {
	case w == nil || local.Len <= 0 || at.Len <= 0 || at.Rank < 0:
		err = ErrDeclined
	case put:
		_, err = w.Put(local, at, false)
	default:
		_, err = w.Get(local, at, false)
	}
	localHold.end()
	targetHold.end()
	return err
}

// target reads a rank, a displacement, a count and a datatype. The place is empty unless they are right.
// The caller ends the hold.
func (a Arguments) target(i int) (at rma.Where, h hold) {
	at.Rank, at.Displacement = a.Int(i), a.Int(i+1)
	if t := datatypes.find(a.Handle(i + 3)); t != nil && t.committed.Load() {
		if at.Place, _ = t.Place(a.Int(i + 2)); at.Layout != nil {
			t.holds.Add(1)
			h = hold{t}
		}
	}
	return at, h
}

// where reads a rank and a displacement, for n bytes side by side.
func (a Arguments) where(i, n int) rma.Where {
	return rma.Where{Rank: a.Int(i), Displacement: a.Int(i + 1), Place: datatype.Run(n)}
}

// An access to a mapped part is complete at once, so its request needs no record.

func DirectRput(a Arguments, _ bool) error {
	from, w := a.contiguous(0), findWin(a.Handle(7))
	return a.completed(8, a.Int(8) >= firstPage && w != nil && a.sidesMatch() && w.TryPut(from.Base, from.Len, a.Int(3), a.Int(4)))
}

func DirectRget(a Arguments, _ bool) error {
	into, w := a.contiguous(0), findWin(a.Handle(7))
	return a.completed(8, a.Int(8) >= firstPage && w != nil && a.sidesMatch() && w.TryGet(into.Base, into.Len, a.Int(3), a.Int(4)))
}

// completed stores a request that has finished if the access is done, and otherwise declines.
func (a Arguments) completed(i int, done bool) error {
	if !done {
		return ErrDeclined
	}
	Ref{a.Address(i), abi.handleWidth}.setHandle(requestBits | Handle(request.SentAtOnce.Index()))
	return nil
}

// elementOperation returns nil until the ordinary path has accepted the pair once.
func elementOperation(datatype Handle, o *Op) *rma.Operation {
	if o == nil || datatypes.predefined(datatype) == nil {
		return nil
	}
	return elementOperations[datatype.namedSlot()][o.code].Load()
}

// The accumulates take predefined elements side by side. An operand is nil for MPI_NO_OP, and a result if none is wanted.

// accumulated reads the data and the operation of MPI_Accumulate. The operation is nil if the call is to be declined.
func (a Arguments) accumulated() (operand unsafe.Pointer, n int, _ *rma.Operation) {
	from, o := a.contiguous(0), ops.predefined(a.Handle(7))
	if o == nil || o.code == op.NoOp || from.Len <= 0 || a.Int(3) < 0 || !a.sidesMatch() {
		return nil, 0, nil
	}
	return from.Base, from.Len, elementOperation(a.Handle(2), o)
}

// fetched is accumulated for MPI_Get_accumulate.
func (a Arguments) fetched() (operand, result unsafe.Pointer, n int, _ *rma.Operation) {
	into, o, count, h := a.contiguous(3), ops.predefined(a.Handle(10)), a.Int(4), a.Handle(5)
	if o == nil || into.Len <= 0 || a.Int(6) < 0 || a.Int(8) != count || a.Handle(9) != h {
		return nil, nil, 0, nil
	}
	if o.code != op.NoOp { // with which the program may pass anything
		if a.Int(0) < firstPage || a.Int(1) != count || a.Handle(2) != h {
			return nil, nil, 0, nil
		}
		operand = a.Address(0).pointer()
	}
	return operand, into.Base, into.Len, elementOperation(h, o)
}

// startAccumulate follows a Try method that has declined. i is the index of the rank.
//
//go:noinline
func (a Arguments) startAccumulate(w *Win, operand, result unsafe.Pointer, n, i int, how *rma.Operation) (err error) {
	if from := (datatype.Buffer{Base: operand, Len: n}); result == nil {
		_, err = w.Accumulate(from, a.where(i, n), how, false)
	} else {
		_, err = w.GetAccumulate(from, datatype.Buffer{Base: result, Len: n}, a.where(i, n), how, false)
	}
	return err
}

func DirectAccumulate(a Arguments, _ bool) error {
	operand, n, how := a.accumulated()
	switch w := findWin(a.Handle(8)); {
	case how == nil || w == nil:
		return ErrDeclined
	case !w.TryAccumulate(operand, nil, n, a.Int(3), a.Int(4), how):
		return a.startAccumulate(w, operand, nil, n, 3, how)
	}
	return nil
}

func DirectRaccumulate(a Arguments, _ bool) error {
	operand, n, how := a.accumulated()
	w := findWin(a.Handle(8))
	return a.completed(9, a.Int(9) >= firstPage && how != nil && w != nil && w.TryAccumulate(operand, nil, n, a.Int(3), a.Int(4), how))
}

func DirectGetAccumulate(a Arguments, _ bool) error {
	operand, result, n, how := a.fetched()
	switch w := findWin(a.Handle(11)); {
	case how == nil || w == nil:
		return ErrDeclined
	case !w.TryAccumulate(operand, result, n, a.Int(6), a.Int(7), how):
		return a.startAccumulate(w, operand, result, n, 6, how)
	}
	return nil
}

func DirectRgetAccumulate(a Arguments, _ bool) error {
	operand, result, n, how := a.fetched()
	w := findWin(a.Handle(11))
	return a.completed(12, a.Int(12) >= firstPage && how != nil && w != nil && w.TryAccumulate(operand, result, n, a.Int(6), a.Int(7), how))
}

func DirectFetchAndOp(a Arguments) error {
	o, w := ops.predefined(a.Handle(5)), findWin(a.Handle(6))
	how := elementOperation(a.Handle(2), o)
	if how == nil || w == nil || a.Int(1) < firstPage || a.Int(3) < 0 {
		return ErrDeclined
	}
	operand, result := a.Address(0), a.Address(1)
	if o.code == op.NoOp {
		operand = 0 // the program may pass anything
	} else if int(operand) < firstPage {
		return ErrDeclined
	}
	if w.TryFetchAndOp(operand.pointer(), result.pointer(), a.Int(3), a.Int(4), how) {
		return nil
	}
	return a.startAccumulate(w, operand.pointer(), result.pointer(), datatypes.predefined(a.Handle(2)).Size(), 3, how)
}

func DirectCompareAndSwap(a Arguments) error {
	t, w := datatypes.predefined(a.Handle(3)), findWin(a.Handle(6))
	if t == nil || !swappable(t.Type) || w == nil || min(a.Int(0), a.Int(1), a.Int(2)) < firstPage || a.Int(4) < 0 {
		return ErrDeclined
	}
	_, err := w.CompareAndSwap(a.Address(0).pointer(), a.Address(1).pointer(), a.Address(2).pointer(), t.Size(), a.Int(4), a.Int(5), false)
	return err
}

// DirectWinSharedQuery serves the parts that are mapped and not empty.
func DirectWinSharedQuery(a Arguments, large bool) error {
	w, rank := findWin(a.Handle(0)), a.Int(1)
	if w == nil || !w.IsMapped(rank) || min(a.Int(2), a.Int(3), a.Int(4)) < firstPage {
		return ErrDeclined
	}
	base, size, unit, err := w.Query(rank)
	if err != nil || size == 0 || unit > math.MaxInt32 {
		return ErrDeclined
	}
	*at[int](a.Address(2)), *at[Address](a.Address(4)) = size, Address(base)
	if large {
		*at[int](a.Address(3)) = unit
	} else {
		*at[int32](a.Address(3)) = int32(unit)
	}
	return nil
}
