package face

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"golang.org/x/sys/unix"
)

// An Address is a C pointer. It stays an integer until it is used, because MPI's markers are not addresses
// that a Go pointer may hold.
type Address uintptr

func (a Address) pointer() unsafe.Pointer { return unsafe.Add(nil, a) }

func at[T any](a Address) *T { return (*T)(a.pointer()) }

func (a Address) bytes(n int) []byte {
	if n == 0 {
		return nil
	}
	return unsafe.Slice(at[byte](a), n)
}

func (a Address) text() string { return unix.BytePtrToString(at[byte](a)) }

func (a Address) inPlace() bool { return a == abi.inPlace }

// addressOf is for memory on the Go heap, which the caller keeps alive while C uses it.
func addressOf[T any](p *T) Address { return Address(unsafe.Pointer(p)) }

// A Ref points at one C integer, handle or pointer.
type Ref struct {
	address Address
	width   int
}

func (r Ref) isNull() bool { return r.address == 0 }

func (r Ref) get() int {
	if r.width == 4 {
		return int(*at[int32](r.address))
	}
	return *at[int](r.address)
}

// undefined is MPI_UNDEFINED, in both ABIs.
const undefined = -32766

// set stores MPI_UNDEFINED for a value that does not fit, as MPI asks of its int forms.
func (r Ref) set(value int) {
	switch {
	case r.width != 4:
		*at[int](r.address) = value
	case value == int(int32(value)):
		*at[int32](r.address) = int32(value)
	default:
		*at[int32](r.address) = undefined
	}
}

// handle reads the low half of a wide one, which is all of its value.
func (r Ref) handle() Handle { return *at[Handle](r.address) }

func (r Ref) setHandle(h Handle) {
	if r.width == 4 {
		*at[Handle](r.address) = h
	} else {
		*at[int](r.address) = h.word()
	}
}

// An Array is a C array of integers or handles whose length only the call knows.
type Array Ref

var errNullArray = fault.New(fault.Argument, "an array is a null pointer")

// need reports whether the array can have n elements.
func (a Array) need(n int) error {
	if n < 0 {
		return fault.New(fault.Argument, "an array has length %d; it must not be negative", n)
	}
	if n > 0 && a.address < firstPage {
		return errNullArray
	}
	return nil
}

// firstPage ends the addresses that are never mapped.
const firstPage = 4096

func (a Array) at(i int) Ref { return Ref{a.address + Address(i*a.width), a.width} }

func (a Array) ints(n int) ([]int, error) {
	if err := a.need(n); err != nil {
		return nil, err
	}
	if n > 0 {
		a.at(n - 1).get() // a wild length faults here, before it is allocated
	}
	values := make([]int, n)
	for i := range values {
		values[i] = a.at(i).get()
	}
	return values, nil
}

func (a Array) put(values []int) error {
	err := a.need(len(values))
	for i := 0; err == nil && i < len(values); i++ {
		a.at(i).set(values[i])
	}
	return err
}

// Chars is a C buffer for a string.
type Chars Address

// put stores as much of text as fits in capacity bytes with its terminator, and returns that length.
func (c Chars) put(text string, capacity int) int {
	if c == 0 || capacity <= 0 {
		return 0
	}
	length := min(len(text), capacity-1)
	room := Address(c).bytes(length + 1)
	copy(room, text)
	room[length] = 0
	return length
}

// putSized is put for the calls where a length comes in as the capacity and goes out as the capacity needed.
func (c Chars) putSized(text string, length Ref) {
	if !length.isNull() {
		c.put(text, length.get())
		length.set(len(text) + 1)
	}
}

// environ reads the process's environment now; Go's own copy misses the program's calls of setenv.
func environ() []string {
	var all []string
	for entry := *at[Address](shared.environment); entry != 0 && *at[Address](entry) != 0; entry += 8 {
		all = append(all, at[Address](entry).text())
	}
	return all
}
