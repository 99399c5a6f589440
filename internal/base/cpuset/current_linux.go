package cpuset

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Current returns the CPU on which the calling thread runs, or 0 if the kernel will not say. It works in a direct call.
func Current() int {
	var cpu uint32
	_, _, _ = syscall.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&cpu)), 0, 0)
	return int(cpu)
}
