package shm

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/sharedmem"
)

// Shareable says whether processes can share a segment on this system.
const Shareable = true

// Create makes a segment, which is mapped for the life of the process: a goroutine may still be leaving a call when
// the rank finalizes. The other ranks of the host pass the address to Attach; it is good until withdraw is called.
func Create(c Config) (s *Segment, address string, withdraw func(), err error) {
	size := newLayout(c).size
	memory, name, withdraw, err := sharedmem.Create("sluice", size)
	if err != nil {
		return nil, "", nil, errMapping(size, err)
	}
	text, _ := json.Marshal(name)
	return mapped(c, memory), string(text), withdraw, nil
}

// Attach maps the segment that another rank of this host created with the same Config.
func Attach(c Config, address string) (*Segment, error) {
	var name sharedmem.Name
	if err := json.Unmarshal([]byte(address), &name); err != nil {
		return nil, fmt.Errorf("reading the address %q of shared memory: %w", address, err)
	}
	size := newLayout(c).size
	memory, err := sharedmem.Open(name, size)
	if errors.Is(err, unix.ENOMEM) {
		return nil, errMapping(size, err)
	} else if err != nil {
		return nil, err
	}
	return mapped(c, memory), nil
}

func errMapping(size int, err error) error {
	return fmt.Errorf(`mapping %d MiB of sparse shared memory: %w; "ulimit -v" must allow that size`, size>>20+1, err)
}

func mapped(c Config, memory []byte) *Segment {
	advise(memory, unix.MADV_DONTDUMP) // a core dump would fill in every hole
	return newSegment(c, memory, nil)
}

// advise is for hints, whose failure costs only time or memory.
func advise(pages []byte, advice int) { _ = unix.Madvise(pages, advice) }

func populatePages(pages []byte) { advise(pages, unix.MADV_POPULATE_READ) }
func unmapPages(pages []byte)    { advise(pages, unix.MADV_DONTNEED) }

func removePages(pages []byte) bool {
	return removeZeroes() && unix.Madvise(pages, unix.MADV_REMOVE) == nil
}

// removeZeroes tries MADV_REMOVE, which qemu-user answers with success and ignores. Old frames would then be read again.
var removeZeroes = sync.OnceValue(func() bool {
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_ANON)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Munmap(page) }()
	page[0] = 1
	return unix.Madvise(page, unix.MADV_REMOVE) == nil && page[0] == 0
})

const (
	opWait       = 0 // FUTEX_WAIT
	opUpdateWake = 5 // FUTEX_WAKE_OP
	storeZero    = 0 // FUTEX_OP_SET, with the argument 0
	// Giving up a P wakes other threads. Most sleeps are shorter than this, which is also how long the
	// runtime lets any goroutine keep one.
	briefSleep = 10 * time.Millisecond
)

// futexWait returns when word may no longer hold level. A wait that keeps its P also returns after briefSleep.
func futexWait(word *atomic.Uint32, level uint32, keepP bool) {
	if keepP {
		timeout := unix.Timespec{Nsec: int64(briefSleep)}
		_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWait, uintptr(level), uintptr(unsafe.Pointer(&timeout)), 0, 0)
		return
	}
	_, _ = goruntime.Block(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opWait, uintptr(level), 0)
}

// clearAndWake zeroes a word and wakes its sleeper in one system call. In two steps, a rank that stopped between
// them would leave a sleeper that every other rank takes to be awake.
func clearAndWake(word *atomic.Uint32) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opUpdateWake, 1, 0, uintptr(unsafe.Pointer(word)), storeZero)
}

// longestCopy keeps each system call short enough to hold its P.
const longestCopy = 1 << 20

// copyAcross copies to or from another process.
func copyAcross(write bool, pid int, local unsafe.Pointer, remote uintptr, n int) syscall.Errno {
	call := uintptr(unix.SYS_PROCESS_VM_READV)
	if write {
		call = unix.SYS_PROCESS_VM_WRITEV
	}
	for done := 0; done < n; {
		length := min(n-done, longestCopy)
		here := unix.Iovec{Base: (*byte)(unsafe.Add(local, done)), Len: uint64(length)}
		there := unix.RemoteIovec{Base: remote + uintptr(done), Len: length}
		copied, _, errno := syscall.RawSyscall6(call, uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
		if errno != 0 {
			return errno
		}
		if copied == 0 {
			return syscall.EIO // as a seccomp filter may answer
		}
		done += int(copied)
	}
	return 0
}
