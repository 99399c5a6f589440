package face

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

var (
	errNoDatatype  = fault.New(fault.Type, "it is null, or not the handle of any datatype")
	errUncommitted = fault.New(fault.Type, "it has not been committed; call MPI_Type_commit first")
	errInPlace     = fault.New(fault.Buffer, "MPI_IN_PLACE is not allowed here")
)

func (t *Datatype) isContiguous(address Address, count int) bool {
	return t != nil && int(address) >= firstPage && t.committed.Load() && t.Dense() && uint(count|t.Size()) < 1<<30
}

// buffer checks and describes count elements at an address. The datatype is nil if its handle was bad.
func buffer(address Address, count int, t *Datatype) (datatype.Buffer, error) {
	switch {
	case t.isContiguous(address, count):
		return datatype.Buffer{Base: address.pointer(), Len: count * t.Size()}, nil
	case count == 0:
		return datatype.Buffer{}, nil
	case t == nil:
		return datatype.Buffer{}, errNoDatatype
	case !t.committed.Load():
		return datatype.Buffer{}, errUncommitted
	case address.inPlace() && count > 0:
		return datatype.Buffer{}, errInPlace
	}
	return t.Buffer(nil, int(address), count)
}

// A hold keeps a datatype in its registry, and so its layout from the collector, while a direct call uses it.
// Another thread may free the handle meanwhile. The zero hold holds nothing.
type hold struct{ on *Datatype }

func (h hold) end() {
	if h.on != nil {
		h.on.release()
	}
}

// buffer reads an address, a count and a datatype of any layout. The length is negative unless they are right.
// The caller ends the hold.
func (a Arguments) buffer(i int) (buf datatype.Buffer, h hold) {
	goruntime.InlineOuter(func() {
		if buf = a.contiguous(i); buf.Len < 0 {
			buf, h = a.otherBuffer(i)
		}
	})
	return buf, h
}

func (a Arguments) otherBuffer(i int) (datatype.Buffer, hold) {
	t := datatypes.findInline(a.Handle(i + 2))
	buf, err := buffer(a.Address(i), a.Int(i+1), t)
	if err != nil {
		return datatype.Buffer{Len: -1}, hold{}
	}
	if buf.Layout == nil {
		return buf, hold{}
	}
	t.holds.Add(1)
	return buf, hold{t}
}
