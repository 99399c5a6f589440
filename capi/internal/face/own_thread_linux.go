package face

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// onOwnThread reports whether the Go runtime made the calling thread, and not the program.
func onOwnThread() bool {
	var name [16]byte
	_, _, _ = unix.RawSyscall(unix.SYS_PRCTL, unix.PR_GET_NAME, uintptr(unsafe.Pointer(&name)), 0) // cannot fail
	return unix.ByteSliceToString(name[:]) == ownThread
}
