package shm

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/sharedmem"
	"github.com/sluice-mpi/sluice/internal/transport"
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
	return newSegment(c, mapping(memory))
}

type mapping []byte

// advise is for hints, whose failure costs only time or memory.
func advise(pages []byte, advice int) { _ = unix.Madvise(pages, advice) }

func (m mapping) region(offset, n int) []byte { return m[offset:][:n:n] }
func (m mapping) populate(pages []byte)       { advise(pages, unix.MADV_POPULATE_READ) }
func (m mapping) forget(offset, n int)        { advise(m.region(offset, n), unix.MADV_DONTNEED) }

func (m mapping) Clear(pages []byte) {
	if !removeZeroes() || unix.Madvise(pages, unix.MADV_REMOVE) != nil {
		clear(pages)
	}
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
	futexWait = 0
	futexWake = 1
	// Giving up a P wakes other threads. Most sleeps are shorter than this, which is also how long the
	// runtime lets any goroutine keep one.
	briefSleep = 10 * time.Millisecond
)

func (mapping) wait(_ int32, _ transport.Sleeper, word *atomic.Uint32, level uint32, brief bool) {
	if brief {
		timeout := unix.NsecToTimespec(int64(briefSleep))
		_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(level), uintptr(unsafe.Pointer(&timeout)), 0, 0)
		return
	}
	_, _ = goruntime.Block(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(level), 0)
}

func (mapping) wake(_ int32, _ transport.Sleeper, word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, 1)
}

// longestCopy keeps each system call short enough to hold its P.
const longestCopy = 1 << 20

func (mapping) attach(write bool, pid int, local unsafe.Pointer, remote uintptr, n int) error {
	call := uintptr(unix.SYS_PROCESS_VM_READV)
	if write {
		call = unix.SYS_PROCESS_VM_WRITEV
	}
	for done := 0; done < n; {
		length := min(n-done, longestCopy)
		here := unix.Iovec{Base: (*byte)(unsafe.Add(local, done)), Len: uint64(length)}
		there := unix.RemoteIovec{Base: remote + uintptr(done), Len: length}
		copied, _, errno := unix.RawSyscall6(call, uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
		if errno != 0 {
			return errno
		}
		if copied == 0 {
			return io.ErrNoProgress // as a seccomp filter may answer
		}
		done += int(copied)
	}
	return nil
}
