package shm

import (
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// Heap returns a segment for ranks that are all in this process. It is Go memory, because the race detector
// ignores atomics anywhere else and would then report races that are none.
func Heap(c Config) *Segment {
	h := &heap{bells: make([][2]chan struct{}, c.Ranks)}
	for i := range h.bells {
		h.bells[i] = [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}
	}
	s := newSegment(c, h)
	for i := range s.entries {
		s.entries[i].read.reset(c.Origin)
		s.entries[i].claimed.Store(s.entries[i].read.slotAndEager.Load())
	}
	return s
}

type heap struct {
	regions sync.Map // by offset, made on first use
	bells   [][2]chan struct{}
}

func (h *heap) region(offset, n int) []byte {
	b, ok := h.regions.Load(offset)
	if !ok {
		b, _ = h.regions.LoadOrStore(offset, make([]byte, n))
	}
	return b.([]byte)
}

func (*heap) populate([]byte)    {}
func (*heap) Clear(pages []byte) { clear(pages) }
func (*heap) forget(int, int)    {}
func (*heap) allowAttach(int32)  {}

func (h *heap) wait(rank int32, who transport.Sleeper, _ *atomic.Uint32, _ uint32, _ bool) {
	<-h.bells[rank][who]
}

func (h *heap) wake(rank int32, who transport.Sleeper, _ *atomic.Uint32) {
	select {
	case h.bells[rank][who] <- struct{}{}:
	default:
	}
}

func (*heap) attach(write bool, _ int, local unsafe.Pointer, remote uintptr, n int) error {
	copyWithin(write, local, remote, n)
	return nil
}
