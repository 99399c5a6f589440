package goruntime

import (
	"sync"
	"time"
	"unsafe"
)

// A Host is what the C library provides for direct calls.
type Host struct {
	// G is what a direct call has in place of a goroutine: read-only zeros. Its stack guard is zero, so no function
	// asks for more stack. It has no thread, so the runtime faults as soon as it is reached, as by a panic.
	G uintptr
	// Enter is a C function of one word. It calls into Go through cgo, and hands the word to Entered.
	Enter uintptr
	// ClockGettime is the C function.
	ClockGettime uintptr
}

var host Host

// AllowDirect comes before the first direct call.
func AllowDirect(h Host) { host = h }

// Direct reports whether the caller runs outside the runtime, in a direct call from C.
func Direct() bool { return host.G != 0 && currentG() == host.G }

// Enter runs f inside the runtime. On a goroutine that is a plain call. In a direct call it goes through cgo, on
// the same thread. f may assign to its caller's variables, but not the only pointer to an object.
//
//go:noinline
func Enter(f func()) {
	if Direct() {
		callC(host.Enter, *(*uintptr)(unsafe.Pointer(&f)), 0) // f lies on the C stack, which never moves
	} else {
		f()
	}
}

// Entered returns the function that Enter passed to Host.Enter.
func Entered(word uintptr) func() { return *(*func())(unsafe.Pointer(&word)) }

// lastErrors has an error for each goroutine that serves a C thread. The runtime reuses those, so it stays small.
var lastErrors sync.Map

// NewError is Enter for making an error, which it keeps from the collector until the thread makes its next.
//
//go:noinline
func NewError(f func() error) (err error) {
	if !Direct() {
		return f()
	}
	Enter(func() {
		if made := f(); made != nil { // the collector sees this variable, and not err
			lastErrors.Store(currentG(), made)
			err = made
		}
	})
	return err
}

// Now reads a monotonic clock, which is the same inside and outside the runtime. On Linux it is CLOCK_MONOTONIC.
//
//go:noinline
func Now() time.Duration {
	if !Direct() {
		return time.Duration(nanotime())
	}
	const monotonic = 1
	var t struct{ seconds, nanoseconds int64 }
	callC(host.ClockGettime, monotonic, uintptr(unsafe.Pointer(&t)))
	return time.Duration(t.seconds*1e9 + t.nanoseconds)
}

// The runtime promises to keep this reachable by name.
//
//go:linkname nanotime runtime.nanotime
func nanotime() int64
