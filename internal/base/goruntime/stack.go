package goruntime

import (
	"runtime/debug"
	"unsafe"
)

// InCProgram is set by the C library, before any call.
var InCProgram bool

// ExpectFaults is for a goroutine that touches the program's buffers. A bad one makes it panic, unless
// a C program catches SIGSEGV itself: that handler then needs room.
func ExpectFaults() {
	debug.SetPanicOnFault(true)
	if InCProgram {
		ReserveStack[[384 << 10]byte]()
	}
}

// never is nil, which the compiler cannot know.
var never unsafe.Pointer

// ReserveStack grows the goroutine's stack until a value of type Room fits below the caller, and touches none of it.
// A signal handler of a C program that lacks SA_ONSTACK runs there, if it interrupts the goroutine.
// The room lasts only with gcshrinkstackoff=1, which the C library sets.
//
//go:noinline
func ReserveStack[Room any]() {
	if never != nil {
		pass(*(*Room)(never)) // however large, an argument lies in the caller's frame, and today a copy of it too
	}
}

//go:noinline
func pass[Room any](Room) {}
