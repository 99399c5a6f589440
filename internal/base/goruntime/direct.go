package goruntime

import "time"

// Direct reports whether the caller runs outside the runtime, in a direct call from C.
func Direct() bool { return false }

// Enter runs f inside the runtime. On a goroutine that is a plain call. In a direct call it goes through cgo, on
// the same thread. f may assign to its caller's variables, but not the only pointer to an object.
//
//go:noinline
func Enter(f func()) { f() }

// NewError is Enter for making an error, which it keeps from the collector until the thread makes its next.
//
//go:noinline
func NewError(f func() error) error { return f() }

var start = time.Now()

// Now reads a monotonic clock, which is the same inside and outside the runtime.
//
//go:noinline
func Now() time.Duration { return time.Since(start) }
