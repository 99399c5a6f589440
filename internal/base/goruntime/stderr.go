//go:build sluicecore

package goruntime

import "unsafe"

// The runtime calls overrideWrite in place of write(2), and promises to keep it reachable by name. The linker
// sets it, so that it serves a runtime that fails as it starts.
//
//go:linkname overrideWrite runtime.overrideWrite
var overrideWrite = write

// writeInC is a C function, which capi/core/dump.c stores here before the runtime starts.
//
//go:linkname writeInC sluice_go_write
var writeInC unsafe.Pointer

// asmcgocall calls C on the thread's own stack, and needs neither a P nor any lock.
//
//go:linkname asmcgocall runtime.asmcgocall
//go:noescape
func asmcgocall(function, argument unsafe.Pointer) int32

//go:nosplit
func write(descriptor uintptr, bytes unsafe.Pointer, count int32) int32 {
	call := [...]uintptr{descriptor, uintptr(bytes), uintptr(count)} // struct write_call
	return asmcgocall(writeInC, unsafe.Pointer(&call))
}
