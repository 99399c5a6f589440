package goruntime

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// YieldCore lets another thread that is ready run on this core.
func YieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }

// Block makes a system call that sleeps. A signal of the program's may end it early, with EINTR.
// An argument that is an address must not be on a goroutine's stack.
func Block(call, a1, a2, a3, a4 uintptr) (result uintptr, errno syscall.Errno) {
	if !Direct() {
		return blockGoroutine(call, a1, a2, a3, a4)
	}
	result, _, errno = syscall.RawSyscall6(call, a1, a2, a3, a4, 0, 0)
	return result, errno
}

// blockGoroutine gives up its P beforehand. After an ordinary system call the runtime's monitor would take it
// instead, and then wake fifty times in quick succession, on the rank's own core.
//
//go:nosplit
//go:norace
//go:noinline
func blockGoroutine(call, a1, a2, a3, a4 uintptr) (result uintptr, errno syscall.Errno) {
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

// These are not the private operations. For those, Linux since 6.16 sizes a process's hash table by its cores, so that
// with thousands of threads asleep each wake-up walks a long chain.
const futexWaitShared, futexWakeShared = 0, 1

// futexWait has no limit if that is zero.
func futexWait(word *atomic.Uint32, while uint32, limit time.Duration) {
	var timeout *syscall.Timespec
	if length := syscall.NsecToTimespec(int64(limit)); limit > 0 {
		timeout = &length
	}
	_, _, _ = syscall.RawSyscall6(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWaitShared, uintptr(while), uintptr(unsafe.Pointer(timeout)), 0, 0)
}

func futexWake(word *atomic.Uint32) {
	_, _, _ = syscall.RawSyscall(syscall.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWakeShared, 1)
}
