package face

import (
	"errors"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A row with the flag "direct" has a function named Direct and the row's Go name, which C calls without cgo, so it
// keeps the rules of package goruntime. It takes the Arguments, then the Form if the row has the flag "forms", and
// then a bool if it has the flag "large". It runs only while MPI does, and before any argument is checked.
//
// It returns nil, ErrDeclined, or an error that is raised like any other. That error must stay reachable after the
// return, so it is a variable of some package, or comes from goruntime.NewError.

// ErrDeclined leaves a call to the glue and the row's ordinary function. Nothing may have been done that those would repeat.
var ErrDeclined = errors.New("declined")

// Arguments is the address of a call's arguments, each widened to a word. Its readers check nothing.
type Arguments Address

// Int reads any integer.
func (a Arguments) Int(i int) int { return *at[int](Address(a) + Address(8*i)) }

// Bool reads a C truth value.
func (a Arguments) Bool(i int) bool { return a.Int(i) != 0 }

// Address reads any pointer.
func (a Arguments) Address(i int) Address { return Address(a.Int(i)) }

// Handle reads a handle.
func (a Arguments) Handle(i int) Handle { return Handle(a.Int(i)) }

// Status reads a status or an array of them, which may be ignored.
func (a Arguments) Status(i int) Status {
	if address := a.Address(i); address != abi.statusIgnore {
		return Status(address)
	}
	return 0
}

// TakeOutcome reads what the call's direct function has returned, if the shim passed an address.
func (f *Frame) TakeOutcome(outcome Address) {
	if outcome != 0 {
		f.Outcome = *at[error](outcome)
	}
}

// CrashOnFault is Crash for a direct call, which has touched a bad address or a nil pointer.
func (f *Frame) CrashOnFault(pc, framePointer, address uintptr, isNil bool) {
	if !isNil {
		f.crashOnBuffer(address)
	}
	f.crashIn(goruntime.Blame(pc, framePointer))
}
