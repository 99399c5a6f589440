package goruntime

import (
	"runtime"
	"strings"
	"unsafe"
)

// Blame explains a fault on a nil pointer in a direct call, from the registers at that moment. The stack must be
// intact. A panic comes here too, since the runtime faults on Host.G.
func Blame(pc, framePointer uintptr) (where runtime.Frame, cause string) {
	cause = "nil pointer dereference"
	for pc++; ; { // CallersFrames takes return addresses
		where, _ = runtime.CallersFrames([]uintptr{pc}).Next()
		if !strings.HasPrefix(where.Function, "runtime.") && !strings.HasPrefix(where.Function, "internal/") {
			return where, cause
		}
		if strings.Contains(where.Function, "panic") {
			cause = "a panic, raised by " + where.Function
		}
		saved := *(**[2]uintptr)(unsafe.Pointer(&framePointer))
		framePointer, pc = saved[0], saved[1]
	}
}
