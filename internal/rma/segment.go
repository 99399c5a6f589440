package rma

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A segment is the memory that a window's members on one host share: a barrier's counter, a control for
// each member, a counter of posts for each pair, and then the parts that the window allocated. It is sparse.
type segment struct {
	bytes []byte
	heap  bool
	file  *os.File // until the mates have mapped it
}

// A segmentName lets a mate find a segment.
type segmentName struct {
	pid, descriptor int
	device, node    uint64
	address         uintptr
}

// mostHeapBytes keeps a wild size from ending a job inside one process, where a failed allocation is fatal.
const mostHeapBytes = 1 << 34

// newSegment uses the Go heap within one process, because the race detector ignores atomics anywhere else.
func newSegment(size int, heap, shared bool) (s segment, name segmentName, err error) {
	switch {
	case heap && size > mostHeapBytes:
		err = unix.ENOMEM
	case heap:
		s = segment{bytes: heapPages(size), heap: true}
		name.address = uintptr(s.at(0))
	case shared:
		return newSharedSegment(size)
	default:
		s.bytes, err = unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	}
	return s, name, err
}

// heapPages returns bytes that start on one of the system's pages, which may be larger than Go's.
func heapPages(size int) []byte {
	page := os.Getpagesize()
	room := make([]byte, size+page)
	return room[-int(uintptr(unsafe.Pointer(&room[0])))&(page-1):][:size]
}

// openSegment needs the segment's maker to be still sharing it.
func openSegment(name segmentName, size int, heap bool) (segment, error) {
	if heap {
		return segment{bytes: unsafe.Slice(*(**byte)(unsafe.Pointer(&name.address)), size), heap: true}, nil
	}
	return openSharedSegment(name, size)
}

func (s *segment) stopSharing() {
	if s.file != nil {
		_ = s.file.Close() // nothing was written through it
		s.file = nil
	}
}

func (s *segment) close() {
	if s.bytes != nil && !s.heap {
		_ = unix.Munmap(s.bytes) // fails only for a range that was not mapped
	}
}

func (s *segment) at(offset int) unsafe.Pointer { return unsafe.Pointer(&s.bytes[offset]) }

const controlSize = int(unsafe.Sizeof(control{}))

func controlBytes(mates int) int { return (1+mates)*controlSize + 8*mates*mates }

func (s *segment) arrivals() *atomic.Uint64 { return (*atomic.Uint64)(s.at(0)) }

func (s *segment) control(seat int) *control { return (*control)(s.at((1 + seat) * controlSize)) }

// posts counts how often one mate has posted for another.
func (w *Window) posts(target, origin *Target) *atomic.Uint64 {
	mates := len(w.mates)
	return (*atomic.Uint64)(w.segment.at((1+mates)*controlSize + 8*(origin.seat*mates+target.seat)))
}
