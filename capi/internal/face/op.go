package face

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// An Op is a reduction with its handle.
type Op struct {
	object
	code     op.Code // of a predefined one
	name     string  // likewise
	commutes bool

	// The rest is for the program's own.
	function          Address
	large, extended   bool    // it came from MPI_Op_create_c; from MPIX_Op_create_x
	destructor, state Address // of an extended one
	lifetime
}

var ops registry[Op, *Op]

func defineOps() {
	ops.open(opKind, "operation", "MPI_OP_NULL", "MPI_ERR_OP")
	for name, code := range map[string]op.Code{
		"MPI_SUM": op.Sum, "MPI_PROD": op.Prod, "MPI_MIN": op.Min, "MPI_MAX": op.Max,
		"MPI_LAND": op.Land, "MPI_LOR": op.Lor, "MPI_LXOR": op.Lxor, "MPI_BAND": op.Band, "MPI_BOR": op.Bor, "MPI_BXOR": op.Bxor,
		"MPI_MINLOC": op.MinLoc, "MPI_MAXLOC": op.MaxLoc, "MPI_REPLACE": op.Replace, "MPI_NO_OP": op.NoOp,
	} {
		if o := (&Op{code: code, name: name, commutes: code <= op.MaxLoc}); ops.define(name, o) {
			o.publish()
		}
	}
}

func (o *Op) register() (*Op, error) {
	if o.function < firstPage {
		return nil, blame("user_fn", ErrNullArgument)
	}
	o, err := ops.add(o)
	if err == nil {
		o.publish()
	}
	return o, err
}

func OpCreate(large bool, function Address, commutes bool) (o *Op, err error) {
	const opBytes = 100
	sum := hash(function).with(flag(large)).with(flag(commutes))
	if o, h := ops.reuse(sum); o != nil {
		// A pending reduction may still hold a freed one.
		if o.function == function && o.large == large && o.commutes == commutes && o.holds.Load() < 0 {
			o.handle = h
			o.renew()
			shared.ops.republish(h)
			return o, nil
		}
		ops.end(h, o)
	}
	err = goruntime.NewError(func() (err error) {
		if o, err = (&Op{function: function, large: large, commutes: commutes}).register(); err == nil {
			ops.keep(o.handle, sum, opBytes)
		}
		return err
	})
	return o, err
}

func XOpCreateX(function, destructor Address, commutes bool, state Address) (*Op, error) {
	return (&Op{function: function, extended: true, destructor: destructor, state: state, commutes: commutes}).register()
}

func OpCommutative(o *Op) (bool, error) { return o.commutes, nil }

func OpFree(o *Op) error {
	if o.function == 0 {
		return goruntime.NewError(func() error {
			return fault.New(fault.Op, "%s is predefined, and cannot be freed", o.name)
		})
	}
	if o.freed.Swap(true) {
		return ops.invalid(o.handle)
	}
	shared.ops.withdraw(o.handle)
	o.release()
	ops.remove(o) // last, since only its slot keeps o from the collector in a direct call
	return nil
}

func (o *Op) release() {
	if o.drop() && o.destructor != 0 {
		goruntime.Enter(func() { callC(o.destructor, int(o.state)) })
	}
}

// hold lets the program free o and t while a reduction with them is pending or persistent, until release
// is called. It returns nil for a predefined operation, which needs neither.
func (o *Op) hold(t *Datatype) (release func()) {
	if o.function == 0 {
		return nil
	}
	o.holds.Add(1)
	t.holds.Add(1)
	return func() {
		t.release()
		o.release()
	}
}

var errNoOp = fault.New(fault.Op, "it is null, or not the handle of any operation")

// reduction checks that an operation suits a datatype, and returns it as collectives need it. Either is nil
// if its handle was bad.
func reduction(o *Op, t *Datatype) (coll.Op, error) {
	switch {
	case t == nil:
		return coll.Op{}, errNoDatatype
	case o == nil:
		return coll.Op{}, errNoOp
	case o.function != 0:
		return coll.Op{Size: t.Size(), Func: &userLoop{o, t}, Shape: t.shape()}, nil
	case o.code > op.MaxLoc:
		return coll.Op{}, fault.New(fault.Op, "%s is only for one-sided calls", o.name)
	case !t.isPredefined():
		return coll.Op{}, fault.New(fault.Op, "%s needs a predefined datatype; for a derived one, use MPI_Op_create", o.name)
	case t.loops[o.code] == nil:
		return coll.Op{}, fault.New(fault.Op, "%s is not defined on %s", o.name, t.describe())
	}
	return coll.Op{Size: t.Size(), Func: t.loops[o.code]}, nil
}

func (t *Datatype) describe() string {
	if name := t.name.Load(); name != nil {
		return *name
	}
	return "this datatype"
}

// shape says how a function of the program expects elements of t to lie; nil if that is packed.
func (t *Datatype) shape() *coll.Shape {
	if t.Dense() {
		return nil
	}
	return &coll.Shape{Extent: t.Extent(), TrueLower: t.TrueLower(), TrueExtent: t.TrueExtent(), View: t.view}
}

// view is for the library's own scratch memory, and a count that has been checked.
func (t *Datatype) view(origin unsafe.Pointer, count int) datatype.Buffer {
	b, err := t.Buffer(origin, 0, count)
	if err != nil {
		panic(err)
	}
	return b
}

// A userLoop is the program's function on one datatype.
type userLoop struct {
	op *Op
	of *Datatype
}

func (u *userLoop) Combine(left, right unsafe.Pointer, count int) {
	u.call(Address(left), Address(right), count)
}

// MayRunHere keeps the function off the library's threads, unless the program has said that it expects threads.
// It may use static or thread-local data, which would otherwise change while the program computes.
func (u *userLoop) MayRunHere() bool {
	return int(process.threadLevel.Load()) == constant("MPI_THREAD_MULTIPLE") || !onOwnThread()
}

func (u *userLoop) call(left, right Address, count int) {
	const countAndDatatype = 1<<2 | 1<<3
	if u.op.extended {
		callC(u.op.function, int(left), int(right), count, u.of.handle.word(), int(u.op.state))
		return
	}
	for done, n := 0, count; done < count; done += n {
		if !u.op.large {
			n = min(count-done, math.MaxInt32)
		}
		offset := done * u.of.Extent()
		invoke(u.op.function, countAndDatatype, Words{int(left) + offset, int(right) + offset, n, u.of.handle.word()})
	}
}

func DirectReduceLocal(a Arguments, _ bool) error {
	in, inout, count, t, o := a.Address(0), a.Address(1), a.Int(2), datatypes.predefined(a.Handle(3)), ops.predefined(a.Handle(4))
	if !t.isContiguous(in, count) || int(inout) < firstPage || in == inout || o == nil || o.code > op.MaxLoc {
		return ErrDeclined
	}
	l := t.loops[o.code]
	if l == nil || !l.Exists() {
		return ErrDeclined
	}
	if count > 0 {
		l.Run(in.bytes(count*l.size), inout.bytes(count*l.size))
	}
	return nil
}

func ReduceLocal(in, inout Address, count int, t *Datatype, o *Op) error {
	left, leftErr := buffer(in, count, t)
	right, rightErr := buffer(inout, count, t)
	r, err := reduction(o, t)
	switch err := cmp.Or(blame("inbuf", leftErr), blame("inoutbuf", rightErr), err); {
	case err != nil || left.Len == 0:
		return err
	case in == inout:
		return fault.New(fault.Buffer, "inbuf and inoutbuf must not be the same")
	case o.function != 0:
		(&userLoop{o, t}).call(in, inout, count)
	case t.Dense():
		r.Func.Combine(left.Base, right.Base, count)
	default: // pairs with padding
		_, size := t.Footprint(count)
		pairKernel(o.code, t.Type, false)(in.bytes(size), inout.bytes(size))
	}
	return nil
}
