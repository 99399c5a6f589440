package datatype

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// window returns size bytes of packed from position on.
func window(packed []byte, position, size int) ([]byte, error) {
	if position < 0 || size > len(packed)-position {
		return nil, goruntime.NewError(func() error { return outside(len(packed), position, size) })
	}
	return packed[position:][:size], nil
}

func outside(room, position, size int) error {
	if position < 0 || position > room {
		return fault.New(fault.Argument, "the position is %d; it must be from 0 to the buffer's size, %d", position, room)
	}
	return fault.New(fault.Truncate, "the data takes %d bytes, but the buffer of %d has only %d after position %d",
		size, room, room-position, position)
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
