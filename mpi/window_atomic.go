package mpi

import (
	"reflect"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/rma"
)

// A WinOp is how an atomic access changes each element. It is a name and not an [Op], because the target's
// host may be the one to carry it out.
type WinOp int

// The first ten are [Sum] and its kin, and suit the same types. The last two suit any type of up to 128 bytes.
const (
	WinSum WinOp = iota
	WinProd
	WinMin
	WinMax
	WinLand
	WinLor
	WinLxor
	WinBand
	WinBor
	WinBxor
	WinReplace // stores the operand
	WinNoOp    // changes nothing, and so only reads
)

var winCodes = [...]op.Code{op.Sum, op.Prod, op.Min, op.Max, op.Land, op.Lor, op.Lxor, op.Band, op.Bor, op.Bxor, op.Replace, op.NoOp}

func (w *Win[T]) operation(name WinOp) (*rma.Operation, error) {
	switch {
	case !w.exists():
		return nil, errNoWindow
	case uint(name) > uint(WinNoOp):
		return nil, fault.New(fault.Op, "%d is none of the WinOp constants", name)
	}
	if o := w.operations[name].Load(); o != nil {
		return o, nil
	}
	element := datatype.Scalar{Size: sizeOf[T]()}
	switch kind := reflect.TypeFor[T]().Kind(); {
	case kind == reflect.Bool:
		element.Kind = datatype.Logical
	case kind <= reflect.Int64:
		element.Kind = datatype.Signed
	case kind <= reflect.Uintptr:
		element.Kind = datatype.Unsigned
	case kind <= reflect.Float64:
		element.Kind = datatype.Float
	case kind <= reflect.Complex128:
		element.Kind = datatype.Complex
	}
	o, err := rma.NewOperation(winCodes[name], element, datatype.Scalar{}, nil)
	w.operations[name].Store(o)
	return o, err
}

// Accumulate starts to combine buf into a rank's part, from an index on. Each element changes atomically, and
// the atomic accesses of one rank to one element take effect in the order of their calls.
func (w *Win[T]) Accumulate(buf []T, rank, index int, op WinOp) error {
	if o, _ := w.operation(op); o != nil && len(buf) == 1 && w.core.TryFetchAndOp(unsafe.Pointer(&buf[0]), nil, rank, index, o) {
		return nil
	}
	_, err := w.accumulate(buf, rank, index, op, false)
	return err
}

// Raccumulate is [Win.Accumulate] with a request, which finishes once buf may be changed.
func (w *Win[T]) Raccumulate(buf []T, rank, index int, op WinOp) Request {
	return w.request(w.accumulate(buf, rank, index, op, true))
}

func (w *Win[T]) accumulate(buf []T, rank, index int, op WinOp, request bool) (engine.Request, error) {
	at, err := w.where(rank, index, len(buf))
	if err != nil {
		return 0, err
	}
	o, err := w.operation(op)
	if err != nil {
		return 0, err
	}
	return w.core.Accumulate(bytesOf(buf), at, o, request)
}

// GetAccumulate is [Win.Accumulate] of in that also fills out with what each element was before. The two have
// one length, but with [WinNoOp] in is ignored.
func (w *Win[T]) GetAccumulate(in, out []T, rank, index int, op WinOp) error {
	_, err := w.getAccumulate(in, out, rank, index, op, false)
	return err
}

// RgetAccumulate is [Win.GetAccumulate] with a request, which finishes once out is filled.
func (w *Win[T]) RgetAccumulate(in, out []T, rank, index int, op WinOp) Request {
	return w.request(w.getAccumulate(in, out, rank, index, op, true))
}

func (w *Win[T]) getAccumulate(in, out []T, rank, index int, op WinOp, request bool) (engine.Request, error) {
	at, err := w.where(rank, index, len(out))
	if err != nil {
		return 0, err
	}
	o, err := w.operation(op)
	if err != nil {
		return 0, err
	}
	return w.core.GetAccumulate(bytesOf(in), bytesOf(out), at, o, request)
}

// FetchAndOp combines a value into one element atomically, and returns what the element was. It is complete
// when it returns, and needs no flush.
func (w *Win[T]) FetchAndOp(value T, rank, index int, op WinOp) (old T, err error) {
	o, err := w.operation(op)
	if err != nil {
		return old, err
	}
	if w.core.TryFetchAndOp(unsafe.Pointer(&value), unsafe.Pointer(&old), rank, index, o) {
		return old, nil
	}
	both := []T{value, old}
	_, err = w.RgetAccumulate(both[:1], both[1:], rank, index, op).Wait()
	return both[1], err
}

// CompareAndSwap stores a value in one element if that has the same bytes as expected, atomically, and returns
// what the element was. It is complete when it returns. T has at most 128 bytes, and should have no padding.
func (w *Win[T]) CompareAndSwap(expected, value T, rank, index int) (old T, err error) {
	if w.exists() && w.core.TryCompareAndSwap(unsafe.Pointer(&value), unsafe.Pointer(&expected), unsafe.Pointer(&old), sizeOf[T](), rank, index) {
		return old, nil
	}
	if _, err := w.where(rank, index, 1); err != nil {
		return old, err
	}
	all := []T{value, expected, old} // copies, so that the arguments need not escape to the heap
	_, err = w.request(w.core.CompareAndSwap(unsafe.Pointer(&all[0]), unsafe.Pointer(&all[1]), unsafe.Pointer(&all[2]), sizeOf[T](), rank, index, true)).Wait()
	return all[2], err
}
