//go:build sluicecore

package main

// #include "runtime.h"
import "C"

import "unsafe"

// The runtime calls overrideWrite in place of write(2), and promises to keep it reachable by name. The linker
// sets it, so that it serves a runtime that fails as it starts.
//
//go:linkname overrideWrite runtime.overrideWrite
var overrideWrite = runtimeWrite

// asmcgocall calls C on the thread's own stack, and needs neither a P nor any lock.
//
//go:linkname asmcgocall runtime.asmcgocall
//go:noescape
func asmcgocall(function, argument unsafe.Pointer) int32

//go:nosplit
func runtimeWrite(descriptor uintptr, bytes unsafe.Pointer, count int32) int32 {
	call := [...]uintptr{descriptor, uintptr(bytes), uintptr(count)} // struct sluice_write
	return asmcgocall(C.sluice_runtime_write, unsafe.Pointer(&call))
}
