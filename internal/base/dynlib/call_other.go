//go:build !amd64

package dynlib

import "github.com/ebitengine/purego"

// Call calls a C function that takes at most nine integers or pointers, and does not call back.
// An argument that is an address must not be on a goroutine's stack.
func Call(function uintptr, arguments ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(function, arguments...)
	return result
}
