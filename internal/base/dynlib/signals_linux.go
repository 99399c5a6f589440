package dynlib

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	lastOrdinarySignal = 31
	glibcSignals       = 3 << lastOrdinarySignal // the next two, which every thread must take
	kernelSigsetBytes  = 8
	ownThread          = "sluice-core" // SLUICE_THREAD_NAME of capi/core/bridge.h
)

// An action is the kernel's struct sigaction: handler, flags, restorer and mask.
type action [4]uint64

func sigaction(signal int, next, previous *action) {
	// It fails only to set SIGKILL and SIGSTOP, which cannot have changed.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal),
		uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(previous)), kernelSigsetBytes, 0, 0)
}

func threadName(option uintptr, name *[16]byte) {
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, option, uintptr(unsafe.Pointer(name)), 0) // it fails only on a bad address
}

// Shielded runs start, which starts a library, so that the program keeps its signals.
// Threads that the library creates meanwhile have them all blocked, and are named as the C library names its own.
// Handlers that it installs are taken out again.
func Shielded(start func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, mask unix.Sigset_t
	all.Val[0] = 1<<64 - 1 - glibcSignals
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &all, &mask) // it fails only on bad arguments
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil) }()

	var own, name [16]byte
	copy(name[:], ownThread)
	threadName(unix.PR_GET_NAME, &own)
	threadName(unix.PR_SET_NAME, &name)
	defer threadName(unix.PR_SET_NAME, &own)

	var before [lastOrdinarySignal]action
	for i := range before {
		sigaction(i+1, nil, &before[i])
	}
	start()
	for i := range before {
		var after action
		if sigaction(i+1, nil, &after); after != before[i] {
			sigaction(i+1, &before[i], nil)
		}
	}
}
