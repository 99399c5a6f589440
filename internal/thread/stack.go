package thread

import "unsafe"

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
