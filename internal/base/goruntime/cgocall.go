package goruntime

import "unsafe"

// Cgocall calls a C function of one pointer from a goroutine, as cgo does. It needs runtime/cgo, or purego's stand-in.
func Cgocall(function uintptr, argument unsafe.Pointer) { cgocall(function, argument) }

// The runtime promises to keep this reachable by name.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(function uintptr, argument unsafe.Pointer) int32
