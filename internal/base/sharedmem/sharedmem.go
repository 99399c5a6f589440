// Package sharedmem makes memory that the processes of one host map. It is sparse, starts as zeroes, and has no name
// in any file system, so nothing outlives the job and the size of /dev/shm does not matter.
package sharedmem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Name lets another process of the same user map the memory. It holds no pointers.
type Name struct {
	SystemV bool
	Process int // the creator
	ID      int // of a System V segment, or else the creator's descriptor for a memfd
	// Device and Node identify the memfd, or the creator's IPC namespace. In another container,
	// Process and ID may well lead to a stranger's memory.
	Device, Node uint64
}

// Unmap takes what Create or Open returned, or any other whole mapping.
func Unmap(memory []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(&memory[0]), uintptr(len(memory))) // fails only for a range that is not a mapping's
}
