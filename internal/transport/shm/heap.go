package shm

import (
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Heap returns a segment for ranks that are all in this process. It is Go memory, because the race detector
// ignores atomics anywhere else and would then report races that are none.
func Heap(c Config) *Segment {
	h := &heap{wakeUps: make([][2]chan struct{}, c.Ranks)}
	for i := range h.wakeUps {
		h.wakeUps[i] = [2]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}
	}
	s := newSegment(c, nil, h)
	s.origin = 1<<32 - 50 // any value will do, and with this one the positions wrap early and not after hours
	for i := range s.entries {
		s.entries[i].read.reset(s.origin)
		s.entries[i].head.Store(s.entries[i].read.slotAndEager.Load())
	}
	return s
}

// A heap stands in for the mapping and the futexes.
type heap struct {
	regions sync.Map // by offset, made on first use
	wakeUps [][2]chan struct{}
}

//go:noinline
func (h *heap) region(offset, n int) (region []byte) {
	goruntime.Enter(func() {
		b, ok := h.regions.Load(offset)
		if !ok {
			b, _ = h.regions.LoadOrStore(offset, make([]byte, n))
		}
		region = b.([]byte)
	})
	return region
}

//go:noinline
func (h *heap) wait(index int32, who transport.Sleeper) {
	goruntime.Enter(func() { <-h.wakeUps[index][who] })
}

//go:noinline
func (h *heap) wake(index int32, who transport.Sleeper) {
	goruntime.Enter(func() {
		select {
		case h.wakeUps[index][who] <- struct{}{}:
		default:
		}
	})
}
