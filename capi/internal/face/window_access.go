package face

import (
	"cmp"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/rma"
)

func where(rank, displacement, count int, t *Datatype) (at rma.Where, err error) {
	at.Rank, at.Displacement = rank, displacement
	switch {
	case count == 0:
	case t == nil:
		err = errNoDatatype
	case !t.committed.Load():
		err = errUncommitted
	default:
		at.Place, err = t.Place(count)
	}
	return at, blame("target", err)
}

func (w *Win) request(id engine.Request, err error) (Request, error) {
	return Request{id, w.plain}, err
}

func dropRequest(_ Request, err error) error { return err }

func Put(from datatype.Buffer, rank, displacement, count int, t *Datatype, w *Win) error {
	return dropRequest(w.move((*rma.Window).Put, from, rank, displacement, count, t, false))
}

func Rput(from datatype.Buffer, rank, displacement, count int, t *Datatype, w *Win) (Request, error) {
	return w.move((*rma.Window).Put, from, rank, displacement, count, t, true)
}

func Get(into datatype.Buffer, rank, displacement, count int, t *Datatype, w *Win) error {
	return dropRequest(w.move((*rma.Window).Get, into, rank, displacement, count, t, false))
}

func Rget(into datatype.Buffer, rank, displacement, count int, t *Datatype, w *Win) (Request, error) {
	return w.move((*rma.Window).Get, into, rank, displacement, count, t, true)
}

// A mover is Put or Get.
type mover func(*rma.Window, datatype.Buffer, rma.Where, bool) (engine.Request, error)

func (w *Win) move(how mover, local datatype.Buffer, rank, displacement, count int, t *Datatype, request bool) (Request, error) {
	at, err := where(rank, displacement, count, t)
	if err != nil {
		return Request{}, err
	}
	return w.request(how(w.Window, local, at, request))
}

// operations holds each *rma.Operation that has been used, by its operationKey.
var operations sync.Map

type operationKey struct {
	unit *datatype.Type
	code op.Code
}

// operation checks that o suits the elements of t. Data of several predefined types can only be replaced or read.
func operation(o *Op, count int, t *Datatype) (*rma.Operation, error) {
	if o.function != 0 {
		return nil, fault.New(fault.Op, "a one-sided call takes only predefined operations")
	}
	key, value, index := operationKey{code: o.code}, datatype.Scalar{Kind: datatype.Byte, Size: 1}, datatype.Scalar{}
	switch {
	case count == 0 || t == nil || t.Size() == 0:
		key.code = op.NoOp
	case t.Unit() != nil:
		key.unit = t.Unit()
		value, index = key.unit.Scalars()
	case o.code < op.Replace:
		return nil, blame("target", fault.New(fault.Type, "%s needs a datatype made from one predefined type", o.name))
	}
	known, ok := operations.Load(key)
	if !ok {
		made, err := rma.NewOperation(key.code, value, index, wideKernel)
		if err != nil {
			return nil, fault.New(fault.Op, "%s is not defined on the elements of %s", o.name, t.describe())
		}
		known, _ = operations.LoadOrStore(key, made)
	}
	how := known.(*rma.Operation)
	if key.unit != nil && t.handle.isPredefined() && t.Dense() && elementOperation(t.handle, o) == nil {
		elementOperations[t.handle.namedSlot()][o.code].Store(how)
	}
	return how, nil
}

func Accumulate(from datatype.Buffer, rank, displacement, count int, t *Datatype, o *Op, w *Win) error {
	return dropRequest(w.accumulate(from, rank, displacement, count, t, o, false))
}

func Raccumulate(from datatype.Buffer, rank, displacement, count int, t *Datatype, o *Op, w *Win) (Request, error) {
	return w.accumulate(from, rank, displacement, count, t, o, true)
}

func (w *Win) accumulate(from datatype.Buffer, rank, displacement, count int, t *Datatype, o *Op, request bool) (Request, error) {
	at, err := where(rank, displacement, count, t)
	how, opErr := operation(o, count, t)
	if err = cmp.Or(err, opErr); err != nil {
		return Request{}, err
	}
	return w.request(w.Accumulate(from, at, how, request))
}

// Operand is Buffer for the operand of the operation at another index. With MPI_NO_OP it may be anything.
func (f *Frame) Operand(i, operation int) datatype.Buffer {
	if o := ops.predefined(f.Handle(operation)); o != nil && o.code == op.NoOp {
		return datatype.Buffer{}
	}
	return f.Buffer(i)
}

func GetAccumulate(from, into datatype.Buffer, rank, displacement, count int, t *Datatype, o *Op, w *Win) error {
	return dropRequest(w.getAccumulate(from, into, rank, displacement, count, t, o, false))
}

func RgetAccumulate(from, into datatype.Buffer, rank, displacement, count int, t *Datatype, o *Op, w *Win) (Request, error) {
	return w.getAccumulate(from, into, rank, displacement, count, t, o, true)
}

func (w *Win) getAccumulate(from, into datatype.Buffer, rank, displacement, count int, t *Datatype, o *Op, request bool) (Request, error) {
	at, err := where(rank, displacement, count, t)
	how, opErr := operation(o, count, t)
	if err = cmp.Or(err, opErr); err != nil {
		return Request{}, err
	}
	return w.request(w.GetAccumulate(from, into, at, how, request))
}

func FetchAndOp(from, result Address, t *Datatype, rank, displacement int, o *Op, w *Win) error {
	if !t.isPredefined() {
		return fault.New(fault.Type, "it must be predefined; for any other, use MPI_Get_accumulate")
	}
	operand, operandErr := buffer(from, flag(o.code != op.NoOp), t)
	into, resultErr := buffer(result, 1, t)
	if err := cmp.Or(blame("origin", operandErr), blame("result", resultErr)); err != nil {
		return err
	}
	return GetAccumulate(operand, into, rank, displacement, 1, t, o, w)
}

func CompareAndSwap(from, expected, result Address, t *Datatype, rank, displacement int, w *Win) error {
	if !t.isPredefined() || !swappable(t.Type) {
		return fault.New(fault.Type, "it must be a predefined integer, logical or byte")
	}
	for _, address := range [...]Address{from, expected, result} {
		if _, err := buffer(address, 1, t); err != nil {
			return err
		}
	}
	return dropRequest(w.request(w.CompareAndSwap(from.pointer(), expected.pointer(), result.pointer(), t.Size(), rank, displacement, false)))
}

func swappable(t *datatype.Type) bool {
	value, index := t.Scalars()
	return index.Kind == 0 && value.Kind != 0 && value.Kind <= datatype.Logical
}
