package rma

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/sharedmem"
)

// A segment is the memory that a window's members on one host share. It holds, in order: the barrier's count of
// arrivals, a syncState for each member, a count of posts for each pair, and the parts that the window allocated.
// Only the pages that are touched take memory.
type segment struct {
	bytes    []byte
	heap     bool
	withdraw func() // makes its name invalid, once the other members have mapped it
}

// A segmentName lets another member on the host find a segment.
type segmentName struct {
	shared  sharedmem.Name
	address uintptr // on the heap
}

// maxHeapBytes refuses an absurd size when all ranks share one process, because a failed Go allocation is fatal.
const maxHeapBytes = 1 << 34

// newSegment uses the Go heap within one process, because the race detector ignores atomics anywhere else.
func newSegment(size int, heap, shared bool) (s segment, name segmentName, err error) {
	switch {
	case heap && size > maxHeapBytes:
		err = unix.ENOMEM
	case heap:
		s = segment{bytes: heapPages(size), heap: true}
		name.address = uintptr(s.at(0))
	case shared:
		s.bytes, name.shared, s.withdraw, err = sharedmem.Create("sluice-window", size)
	default:
		var start unsafe.Pointer
		if start, err = unix.MmapPtr(-1, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
			s.bytes = unsafe.Slice((*byte)(start), size)
		}
	}
	return s, name, err
}

// heapPages returns bytes that start on one of the system's pages, which may be larger than Go's.
func heapPages(size int) []byte {
	page := os.Getpagesize()
	room := make([]byte, size+page)
	return room[-int(uintptr(unsafe.Pointer(&room[0])))&(page-1):][:size]
}

// openSegment maps a segment whose maker has not yet called stopSharing.
func openSegment(name segmentName, size int, heap bool) (segment, error) {
	if heap {
		return segment{bytes: unsafe.Slice(*(**byte)(unsafe.Pointer(&name.address)), size), heap: true}, nil
	}
	bytes, err := sharedmem.Open(name.shared, size)
	return segment{bytes: bytes}, err
}

func (s *segment) stopSharing() {
	if s.withdraw != nil {
		s.withdraw()
		s.withdraw = nil
	}
}

func (s *segment) close() {
	if s.bytes != nil && !s.heap {
		sharedmem.Unmap(s.bytes)
		s.bytes = nil
	}
}

func (s *segment) at(offset int) unsafe.Pointer { return unsafe.Pointer(&s.bytes[offset]) }

const syncStateSize = int(unsafe.Sizeof(syncState{}))

func headerBytes(onHost int) int { return (1+onHost)*syncStateSize + 8*onHost*onHost }

func (s *segment) arrivals() *atomic.Uint64 { return (*atomic.Uint64)(s.at(0)) }

func (s *segment) sync(hostIndex int32) *syncState {
	return (*syncState)(s.at((1 + int(hostIndex)) * syncStateSize))
}

// posts counts how often one member on this host has called Post for another.
func (w *Window) posts(target, origin *target) *atomic.Uint64 {
	onHost := len(w.onHost)
	return (*atomic.Uint64)(w.segment.at((1+onHost)*syncStateSize + 8*(int(origin.hostIndex)*onHost+int(target.hostIndex))))
}
