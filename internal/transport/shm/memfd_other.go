//go:build !linux

package shm

import (
	"errors"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// Shareable says whether processes can share a segment on this system.
const Shareable = false

var errNoSharedMemory = errors.New("shared memory between processes needs Linux")

// Create is not supported here.
func Create(Config) (*Segment, string, func(), error) { return nil, "", nil, errNoSharedMemory }

// Attach is not supported here.
func Attach(Config, string) (*Segment, error) { return nil, errNoSharedMemory }

// Every segment here is on the heap, so none of these is called.

func populatePages([]byte)                                             {}
func unmapPages([]byte)                                                {}
func removePages([]byte) bool                                          { return false }
func futexWait(*atomic.Uint32, uint32, bool)                           {}
func clearAndWake(*atomic.Uint32)                                      {}
func allowAttach(int32)                                                {}
func copyAcross(bool, int, unsafe.Pointer, uintptr, int) syscall.Errno { return syscall.ENOSYS }
