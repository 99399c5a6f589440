package face

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// advance runs one step of packing or unpacking on the program's buffer, and moves its position.
func advance(packed Address, size int, position Ref, step func(packed []byte, position int) (int, error)) error {
	if size < 0 || size > datatype.MaxBytes {
		return fault.New(fault.Count, "the packed buffer's size is %d; it must be from 0 to 2^60", size)
	}
	if size > 0 && int(packed) < firstPage {
		return fault.New(fault.Buffer, "the packed buffer is a null pointer, but its size is %d", size)
	}
	end, err := step(packed.bytes(size), position.get())
	position.set(end)
	return err
}

func Pack(in datatype.Buffer, out Address, size int, position Ref, _ *Comm) error {
	return advance(out, size, position, in.PackAt)
}

func Unpack(in Address, size int, position Ref, out datatype.Buffer, _ *Comm) error {
	return advance(in, size, position, out.UnpackAt)
}

func DirectPack(a Arguments, large bool) error   { return a.pack(0, 3, large, true) }
func DirectUnpack(a Arguments, large bool) error { return a.pack(3, 0, large, false) }

// pack takes the places of two triples of arguments: the program's data, and the packed buffer with its size and position.
func (a Arguments) pack(data, packed int, large, packing bool) error {
	address, size, position := a.Address(packed), a.Int(packed+1), Ref{a.Address(packed + 2), 4 + 4*flag(large)}
	if int(address) < firstPage || uint(size) > datatype.MaxBytes || position.address < firstPage || a.comm(6) == nil {
		return ErrDeclined
	}
	from := position.get()
	buf, held := a.buffer(data)
	if from|buf.Len < 0 || buf.Len > size-from {
		held.end()
		return ErrDeclined
	}
	if part := (address + Address(from)).bytes(buf.Len); packing {
		buf.Pack(part, 0)
	} else {
		buf.Unpack(part, 0)
	}
	position.set(from + buf.Len)
	held.end()
	return nil
}

func PackSize(count int, t *Datatype, _ *Comm) (int, error) { return t.Bytes(count) }

func checkRepresentation(name string) error {
	if name != "external32" {
		return blame("datarep", fail("MPI_ERR_UNSUPPORTED_DATAREP", "%q is not \"external32\"", name))
	}
	return nil
}

func PackExternal(representation string, in Address, count int, t *Datatype, out Address, size int, position Ref) error {
	b, err := buffer(in, count, t)
	if err := cmp.Or(checkRepresentation(representation), err); err != nil {
		return err
	}
	return advance(out, size, position, func(packed []byte, at int) (int, error) { return t.PackExternal(b, packed, at) })
}

func UnpackExternal(representation string, in Address, size int, position Ref, out Address, count int, t *Datatype) error {
	b, err := buffer(out, count, t)
	if err := cmp.Or(checkRepresentation(representation), err); err != nil {
		return err
	}
	return advance(in, size, position, func(packed []byte, at int) (int, error) { return t.UnpackExternal(b, packed, at) })
}

func PackExternalSize(representation string, count int, t *Datatype) (int, error) {
	size, err := t.ExternalBytes(count)
	return size, cmp.Or(checkRepresentation(representation), err)
}
