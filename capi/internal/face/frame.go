package face

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Form is one of the three ways to run an operation.
type Form uint8

// The forms, as in MPI_Send, MPI_Isend and MPI_Send_init.
const (
	Blocking Form = iota
	Nonblocking
	Persistent
)

// A Call describes one C function. The generator writes them all.
type Call struct {
	Name    string
	Params  string // for messages: each parameter's mode and name, a colon, and the class that blames it
	Row     uint16 // which glue serves it; 0 if none does
	Arity   uint8
	Form    Form
	Large   bool
	Anytime bool // allowed before MPI starts and after it ends
	Tool    bool // its errors are only returned
}

// A Frame is one call in progress. Each of its readers checks and translates the argument at an index;
// the first that fails leaves its error in Err.
type Frame struct {
	Call *Call
	Arguments
	Err     error
	Outcome error // of the row's direct function, if that has run and not succeeded
}

func (f *Frame) reject(i int, err error) {
	if f.Err == nil {
		f.Err = &blamed{error: err, index: i}
	}
}

func (f *Frame) allowedNow() bool { return shared.running.Load() != 0 || f.Call.Anytime }

// Row says which glue serves the call, or 0 if it is refused.
func (f *Frame) Row() uint16 {
	if !f.allowedNow() {
		return 0
	}
	return f.Call.Row
}

// Refusal says why Row gave 0.
func (f *Frame) Refusal() error {
	if f.Call.Row == 0 {
		return fault.New(fault.Unsupported, "Sluice does not implement this call")
	}
	return notRunning()
}

// CountWidth is the bytes of a count: an int, or 8 in the _c form.
func (f *Frame) CountWidth() int { return 4 + 4*flag(f.Call.Large) }

// HandleWidth is the bytes of a handle.
func (Arguments) HandleWidth() int { return abi.handleWidth }

// HandleAt reads a handle through a pointer.
func (f *Frame) HandleAt(i int) Handle {
	if f.Need(i); f.Address(i) < firstPage {
		return 0
	}
	return *at[Handle](f.Address(i))
}

// Need checks that a pointer is not null.
func (f *Frame) Need(i int) {
	if f.Address(i) < firstPage {
		f.reject(i, ErrNullArgument)
	}
}

// Count reads a number of elements.
func (f *Frame) Count(i int) int {
	count := f.Int(i)
	if count < 0 {
		f.reject(i, fault.New(fault.Count, "it is %d, and must not be negative", count))
	}
	return count
}

// Dest reads a rank or MPI_PROC_NULL.
func (f *Frame) Dest(i int) int {
	if rank := f.Int(i); rank >= 0 {
		return rank
	}
	return f.special(i, abi.procNull, engine.ProcNull, fault.Rank, "MPI_PROC_NULL")
}

// Source reads a rank, MPI_PROC_NULL or MPI_ANY_SOURCE.
func (f *Frame) Source(i int) int {
	if rank := f.Int(i); rank >= 0 {
		return rank
	}
	return f.special(i, abi.anySource, engine.AnySource, fault.Rank, "MPI_ANY_SOURCE or MPI_PROC_NULL")
}

// Root reads a rank, MPI_PROC_NULL or MPI_ROOT.
func (f *Frame) Root(i int) int {
	if rank := f.Int(i); rank >= 0 {
		return rank
	}
	return f.special(i, abi.root, coll.Root, fault.Root, "MPI_ROOT or MPI_PROC_NULL")
}

func (f *Frame) special(i, inC, own int, class fault.Class, allowed string) int {
	switch f.Int(i) {
	case inC:
		return own
	case abi.procNull:
		return engine.ProcNull
	}
	f.reject(i, fault.New(class, "it is %d, and may be negative only as %s", f.Int(i), allowed))
	return 0
}

// AnyTag reads a tag or MPI_ANY_TAG.
func (f *Frame) AnyTag(i int) int {
	tag := f.Int(i)
	if tag == abi.anyTag {
		return engine.AnyTag
	}
	if tag < 0 {
		f.reject(i, fault.New(fault.Tag, "it is %d, and may be negative only as MPI_ANY_TAG", tag))
	}
	return tag
}

// String reads a C string.
func (f *Frame) String(i int) string {
	if f.Need(i); f.Address(i) < firstPage {
		return ""
	}
	return f.Address(i).text()
}

// Chars reads a buffer for a string.
func (f *Frame) Chars(i int, optional bool) Chars {
	if !optional {
		f.Need(i)
	}
	return Chars(f.Address(i))
}

// Ref reads a pointer to one value.
func (f *Frame) Ref(i, width int, optional bool) Ref {
	if !optional {
		f.Need(i)
	}
	return Ref{f.Address(i), width}
}

// Array reads an array of unknown length.
func (a Arguments) Array(i, width int) Array { return Array{a.Address(i), width} }

// List is Ints without the copy.
func (f *Frame) List(i, width, length int) List {
	l := List{f.Array(i, width), f.Int(length)}
	if err := l.need(l.length); err != nil {
		f.reject(i, err)
	}
	return l
}

// Ints reads an array whose length is another argument.
func (f *Frame) Ints(i, width, length int) []int {
	values, err := f.Array(i, width).ints(f.Int(length))
	if err != nil {
		f.reject(i, err)
	}
	return values
}

// RealStatus reads a status that may not be ignored.
func (f *Frame) RealStatus(i int) Status {
	f.Need(i)
	return f.Status(i)
}

// Buffer reads an address, a count and a datatype.
func (f *Frame) Buffer(i int) datatype.Buffer {
	t := datatypes.predefined(f.Handle(i + 2))
	if t == nil {
		t = datatypes.find(f.Handle(i + 2))
	}
	b, err := buffer(f.Address(i), f.Int(i+1), t)
	if err != nil {
		f.rejectBuffer(i, err)
	}
	return b
}

func (f *Frame) rejectBuffer(i int, err error) {
	f.Count(i + 1)
	f.Datatype(i+2, f.Handle(i+2), false)
	switch classOf(err) {
	case "MPI_ERR_COUNT":
		i++
	case "MPI_ERR_TYPE":
		i += 2
	}
	f.reject(i, err)
}
