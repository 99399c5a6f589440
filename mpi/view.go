package mpi

import (
	"math/bits"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A View is evenly spaced parts of a slice, such as a column of a matrix, that are sent or received
// where they lie, with no packed copy. Its message is simply its elements in order, so the other side
// may use a plain slice or a view of another shape. [Alltoallw] and [NeighborAlltoallw] take one for
// each rank; there, a whole slice s is Strided(s, 1, len(s), 0).
//
// Making a view allocates, and using one does not, so make it outside the loop. The zero View is empty.
// One made from bad arguments holds the error, which each use of it reports.
type View struct {
	buffer      datatype.Buffer
	elementSize int
	err         error
}

// Strided returns a view of count blocks of length elements. The first block starts at data[0], and each
// next one stride elements later. In a row-major matrix of some width:
//
//	mpi.Strided(matrix[x:], height, 1, width)            // column x
//	mpi.Strided(matrix[y*width+x:], rows, cols, width)   // a block with its corner at (x, y)
//
// Blocks that overlap or pass the end of data give [ErrBuffer].
func Strided[T any](data []T, count, length, stride int) View {
	size := sizeOf[T]()
	if err := checkPlain[T]("SendValue"); err != nil {
		return View{err: err}
	}
	switch high, last := bits.Mul(uint(count-1), uint(stride)); {
	case count < 0 || length < 0:
		return View{err: fault.New(fault.Count, "a view of %d blocks of %d elements; neither may be negative", count, length)}
	case count == 0 || length == 0:
		return View{elementSize: size}
	case count > 1 && stride < length:
		return View{err: fault.New(fault.Buffer, "a view's stride is %d; it must be at least the length of a block, %d", stride, length)}
	case high != 0 || length > len(data) || last > uint(len(data)-length):
		return View{err: fault.New(fault.Buffer, "%d blocks of %d elements, %d apart, pass the end of a slice of %d",
			count, length, stride, len(data))}
	}
	return View{buffer: datatype.Strided(unsafe.Pointer(&data[0]), count, length*size, stride*size), elementSize: size}
}

// Subarray returns a view of a box within a row-major array of any number of dimensions, such as one face
// of a 3-D grid. In dimension d the array has sizes[d] elements, and the box has subsizes[d] from index
// starts[d]. A box that leaves the array gives [ErrArgument], and an array longer than data [ErrBuffer].
func Subarray[T any](data []T, sizes, subsizes, starts []int) View {
	buffer, err := subarray(data, sizes, subsizes, starts)
	return View{buffer, sizeOf[T](), err}
}

func subarray[T any](data []T, sizes, subsizes, starts []int) (datatype.Buffer, error) {
	whole, err := bufferOf(data, "SendValue")
	if err != nil {
		return whole, err
	}
	t, err := box(sizes, subsizes, starts, datatype.Basic(datatype.Byte, sizeOf[T](), sizeOf[T]()))
	if err != nil {
		return whole, err
	}
	if t.Extent() > whole.Len {
		return whole, fault.New(fault.Buffer, "an array of sizes %v does not fit in a slice of %d", sizes, len(data))
	}
	return t.Buffer(whole.Base, 0, 1)
}

func box(sizes, subsizes, starts []int, element *datatype.Type) (*datatype.Type, error) {
	if len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return nil, fault.New(fault.Argument, "%d sizes, %d subsizes and %d starts; each needs one for each dimension",
			len(sizes), len(subsizes), len(starts))
	}
	return datatype.Subarray(sizes, subsizes, starts, datatype.OrderC, element)
}

// Send is [Send] for a view.
func (v View) Send(c *Comm, dest, tag int) error {
	if v.err != nil {
		return v.err
	}
	return c.send(v.buffer, dest, tag, engine.Standard)
}

// Isend is [Isend] for a view. Elements of the slice that lie outside the view stay the caller's.
func (v View) Isend(c *Comm, dest, tag int) Request {
	if v.err != nil {
		return failed(v.err)
	}
	return c.isend(v.buffer, dest, tag, engine.Standard)
}

// Recv is [Recv] for a view.
func (v View) Recv(c *Comm, source, tag int) (Status, error) {
	if v.err != nil {
		return emptyStatus(), v.err
	}
	return c.recv(v.buffer, source, tag, v.elementSize)
}

// Irecv is [Irecv] for a view. Elements of the slice that lie outside the view stay the caller's.
func (v View) Irecv(c *Comm, source, tag int) Request {
	if v.err != nil {
		return failed(v.err)
	}
	return c.irecv(v.buffer, source, tag, v.elementSize)
}
