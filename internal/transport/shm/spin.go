package shm

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
)

const looksInSpin = 16

// Spin is Ready for a caller that waits. A patient call first spins for under a microsecond.
func (t *Transport) Spin(patient bool) bool {
	if t.current.Get().ready() {
		return true
	}
	for looks := looksInSpin; !t.Ready(); looks-- {
		if !patient || looks == 0 {
			return false
		}
		if t.ahead.writer.Get() != nil {
			t.ahead.step()
		} else {
			cacheline.Pause()
		}
	}
	// A frame that was waited for is often answered. Fetching the slot for the answer takes as long as
	// all the work until then, so the two overlap.
	if p := t.current.Get().source; p != nil {
		prefetchForWrite(p.out.slot(p.out.head))
	}
	return true
}

const (
	shortestBatch, longestBatch = 8, 32
	looksForEachFrame           = 8
	longestBackoff              = 1 << 12
)

// awaitBatch spins for a moment on the last slot of a batch of frames. A reader that looks at the slot that is being
// filled takes its cache line away, which stalls the writer on every frame. After each spin in vain, more calls skip it.
func (r *reader) awaitBatch(frames int) {
	if r.skips > 0 {
		r.skips--
		return
	}
	// A batch is half of what is wanted, so that little is left to read when the last frame comes.
	frames = min(max(frames/2, shortestBatch), longestBatch, int(r.size()/2))
	last := r.tail + uint32(frames) - 1
	for looks := frames * looksForEachFrame; peek(r.slot(last)) != stamp(last); looks-- {
		if looks == 0 {
			r.backoff = min(2*r.backoff+shortestBatch, longestBackoff)
			r.skips = r.backoff
			return
		}
		cacheline.Pause()
	}
	r.backoff /= 2
}

// peek returns a slot's ready word as a mere hint. A payload may be spilling over it, which the race detector would report.
//
//go:norace
func peek(s *slot) uint32 { return *(*uint32)(unsafe.Pointer(&s.Ready)) }
