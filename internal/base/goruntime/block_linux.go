package goruntime

import (
	"syscall"
	_ "unsafe" // for go:linkname
)

// Block makes a system call that sleeps, and gives up its P beforehand. After an ordinary one the runtime's monitor
// would take it instead, and then wake fifty times in quick succession, on the rank's own core.
// An argument that is an address must not be on a goroutine's stack.
//
//go:nosplit
//go:norace
func Block(call, a1, a2, a3, a4 uintptr) (result uintptr, errno syscall.Errno) {
	entersyscallblock()
	result, _, errno = syscall.RawSyscall6(call, a1, a2, a3, a4, 0, 0)
	exitsyscall()
	return result, errno
}

// The runtime promises to keep these two reachable by name.
//
//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()
