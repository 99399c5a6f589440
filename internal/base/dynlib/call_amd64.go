package dynlib

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A frame is what the trampoline reads and writes.
type frame struct {
	function  uintptr
	arguments [9]uintptr
	result    uintptr
}

var trampoline uintptr

// Call calls a C function that takes at most nine integers or pointers, and does not call back. It is for
// hot paths, and allocates nothing. An argument that is an address must not be on a goroutine's stack.
func Call(function uintptr, arguments ...uintptr) uintptr {
	f := frame{function: function}
	copy(f.arguments[:len(arguments)], arguments)
	goruntime.Cgocall(trampoline, unsafe.Pointer(&f))
	return f.result
}
