package shm

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Post implements transport.Transport, for a lane that is known to have a free slot.
func (t *Transport) Post(to int32, context uint32, tag, rank int32, payload unsafe.Pointer, n int) bool {
	p := t.byJobRank[to]
	w := p.out
	head := w.head
	if head == w.limit || w.claimed != nil {
		return false
	}
	w.head++
	s := w.slot(head)
	s.Length, s.Source, s.Kind, s.Flags, s.Context, s.Tag, s.Rank = uint32(n), t.jobRank, 0, 0, context, tag, rank
	transport.CopyShort(unsafe.Pointer(&s.Inline), payload, n)
	s.Ready.Store(stamp(head))
	if p.entry.bell.ringsAt(transport.OnAnything) {
		t.ring(p.rank, transport.OnAnything)
	}
	prefetchForWrite(w.slot(head + prefetchDistance))
	return true
}

const lingerLooks = 16

// Linger implements transport.Transport.
func (t *Transport) Linger(patient bool) bool {
	if r := t.current; r.ready() {
		return true
	} else if r.tail != r.published {
		t.publish(r)
	}
	for looks := lingerLooks; ; looks-- {
		for i, r := range t.readers {
			if !r.ready() {
				continue
			}
			// A frame that was waited for is often answered. Fetching the line for that takes as long as
			// all the work until then, so the two overlap.
			if p := r.source; p != nil {
				prefetchForWrite(p.out.slot(p.out.head))
			}
			t.turn, t.current = i, r
			return true
		}
		if !patient || looks == 0 {
			return false
		}
		if t.warmth.writer != nil {
			t.warmth.step()
		} else {
			cacheline.Pause()
		}
	}
}

func (r *reader) ready() bool { return r.slot(r.tail).Ready.Load() == stamp(r.tail) }

// A reader that looks at the slots that are being filled takes their lines away, and the writer stalls on each
// frame. So one that needs many frames watches only a later slot for a moment. If that was in vain, it goes
// without for ever longer.
const (
	leastSlip, mostSlip = 8, 32
	looksForEachFrame   = 8
	longestRespite      = 1 << 12
)

func (r *reader) fallBehind(frames int) {
	if r.respite > 0 {
		r.respite--
		return
	}
	frames = min(frames, mostSlip, len(r.slots)/2)
	last := r.tail + uint32(frames) - 1
	for looks := frames * looksForEachFrame; r.slot(last).Ready.Load() != stamp(last); looks-- {
		if looks == 0 {
			r.lastRespite = min(2*r.lastRespite+leastSlip, longestRespite)
			r.respite = r.lastRespite
			return
		}
		cacheline.Pause()
	}
	r.lastRespite /= 2
}

// Run implements transport.Transport, for lanes. It stops where the position is next due to be published.
func (t *Transport) Run(most int, patient bool) []transport.Short {
	if r := t.readers[len(t.readers)-1]; patient && most >= leastSlip && len(t.readers) == 2 {
		r.fallBehind(most)
	}
	if !t.Linger(patient) || t.current.shared {
		return nil
	}
	r := t.current
	first := r.tail
	run := r.slots[first&uint32(len(r.slots)-1):][:min(most, int(r.batchMask-first&r.batchMask)+1)]
	for i := range run {
		if s := &run[i]; s.Ready.Load() != stamp(first+uint32(i)) || s.Length > inlineSize || !s.Plain() {
			return run[:i]
		}
	}
	return run
}

// Skip implements transport.Transport.
func (t *Transport) Skip(n int) {
	r := t.current
	cacheline.Own(unsafe.Slice((*byte)(unsafe.Pointer(r.slot(r.tail))), n*lineSize))
	if r.tail += uint32(n); r.tail&r.batchMask == 0 {
		t.publish(r)
		t.rotate()
	}
}
