package rma

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/sharedmem"
)

// A segment is the memory that a window's members on one host share: a barrier's counter, a control for
// each member, a counter of posts for each pair, and then the parts that the window allocated. It is sparse.
type segment struct {
	bytes    []byte
	heap     bool
	withdraw func() // ends the sharing of its name, once the mates have mapped it
}

// A segmentName lets a mate find a segment.
type segmentName struct {
	shared  sharedmem.Name
	address uintptr // on the heap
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

// openSegment needs the segment's maker to be still sharing it.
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

const controlSize = int(unsafe.Sizeof(control{}))

func controlBytes(mates int) int { return (1+mates)*controlSize + 8*mates*mates }

func (s *segment) arrivals() *atomic.Uint64 { return (*atomic.Uint64)(s.at(0)) }

func (s *segment) control(seat int) *control { return (*control)(s.at((1 + seat) * controlSize)) }

// posts counts how often one mate has posted for another.
func (w *Window) posts(target, origin *Target) *atomic.Uint64 {
	mates := len(w.mates)
	return (*atomic.Uint64)(w.segment.at((1+mates)*controlSize + 8*(origin.seat*mates+target.seat)))
}
