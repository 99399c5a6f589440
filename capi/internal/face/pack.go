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

func DirectPack(a Arguments, large bool) error {
	buf, held := a.buffer(0)
	part, ok := a.advance(3, large, buf.Len)
	if ok {
		buf.Pack(part.bytes(buf.Len), 0)
	}
	held.end()
	return declinedUnless(ok)
}

func DirectUnpack(a Arguments, large bool) error {
	buf, held := a.buffer(3)
	part, ok := a.advance(0, large, buf.Len)
	if ok {
		buf.Unpack(part.bytes(buf.Len), 0)
	}
	held.end()
	return declinedUnless(ok)
}

func declinedUnless(ok bool) error {
	if ok {
		return nil
	}
	return ErrDeclined
}

// advance reads a packed buffer with its size and position, and the call's communicator. If all are right, it moves
// the position over n bytes, and returns where those lie.
func (a Arguments) advance(i int, large bool, n int) (part Address, ok bool) {
	address, size, position := a.Address(i), a.Int(i+1), Ref{a.Address(i + 2), 4 + 4*flag(large)}
	if int(address) < firstPage || uint(size) > datatype.MaxBytes || position.address < firstPage || a.comm(6) == nil {
		return 0, false
	}
	from := position.get()
	if from|n < 0 || n > size-from {
		return 0, false
	}
	position.set(from + n)
	return address + Address(from), true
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
