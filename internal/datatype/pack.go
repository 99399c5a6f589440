package datatype

import "github.com/sluice-mpi/sluice/internal/base/fault"

// window returns size bytes of packed from position on.
func window(packed []byte, position, size int) ([]byte, error) {
	if position < 0 || position > len(packed) {
		return nil, fault.New(fault.Argument, "the position is %d; it must be from 0 to the buffer's size, %d", position, len(packed))
	}
	if size > len(packed)-position {
		return nil, fault.New(fault.Truncate, "the data takes %d bytes, but the buffer of %d has only %d after position %d",
			size, len(packed), len(packed)-position, position)
	}
	return packed[position:][:size], nil
}

// PackAt is MPI_Pack: it stores all of b in packed from position on, and returns the position after it.
func (b Buffer) PackAt(packed []byte, position int) (int, error) {
	dst, err := window(packed, position, b.Len)
	b.Pack(dst, 0)
	return position + len(dst), err
}

// UnpackAt is MPI_Unpack: it fills b from packed at position, and returns the position after what it took.
func (b Buffer) UnpackAt(packed []byte, position int) (int, error) {
	src, err := window(packed, position, b.Len)
	b.Unpack(src, 0)
	return position + len(src), err
}
