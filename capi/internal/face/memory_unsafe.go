package face

import (
	"runtime"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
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
	p := unsafe.Add(nil, r.address) // without at, this is small enough to be inlined
	if r.width != 4 {
		*(*int)(p) = value
		return
	}
	if value != int(int32(value)) {
		value = undefined
	}
	*(*int32)(p) = int32(value)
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

// holds reports whether the array can have n elements.
func (a Array) holds(n int) bool { return n == 0 || n > 0 && a.address >= firstPage }

// need is holds with an error.
func (a Array) need(n int) error {
	if a.holds(n) {
		return nil
	}
	return badArray(n)
}

//go:noinline
func badArray(n int) error {
	if n > 0 {
		return errNullArray
	}
	return goruntime.NewError(func() error { return fault.New(fault.Argument, "an array has length %d; it must not be negative", n) })
}

// firstPage ends the addresses that are never mapped.
const firstPage = 4096

func (a Array) at(i int) Ref { return Ref{a.address + Address(i*a.width), a.width} }

func (a Array) ints(n int) ([]int, error) {
	if err := a.need(n); err != nil {
		return nil, err
	}
	l := List{a, n}
	l.touch()
	values := make([]int, n)
	l.read(values)
	return values, nil
}

// int32s is for an array of C's int that holds n.
func (a Array) int32s(n int) []int32 {
	if n == 0 {
		return nil
	}
	return unsafe.Slice(at[int32](a.address), n)
}

func (a Array) setInt32(i, value int) { *at[int32](a.address + Address(4*i)) = int32(value) }

func (a Array) put(values []int) error {
	if !a.holds(len(values)) {
		return errNullArray
	}
	for i, value := range values {
		a.at(i).set(value)
	}
	return nil
}

// A List is an Array that holds its length.
type List struct {
	Array
	length int
}

// touch lets a wild length fault before that much is allocated.
func (l List) touch() {
	if l.length > 0 {
		runtime.KeepAlive(l.at(l.length - 1).get())
	}
}

func (l List) read(into []int) {
	for i := range into {
		into[i] = l.at(i).get()
	}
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
