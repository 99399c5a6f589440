package shm

import (
	"encoding/binary"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Ready looks at each ring once, and reports whether Next is likely to return a frame.
// It tells the writers of each empty ring how far it has been read.
func (t *Transport) Ready() bool {
	if t.looksToCheck--; t.looksToCheck < 0 && t.checkForStall() {
		return true
	}
	for r := t.current.Get(); ; {
		if r.ready() {
			t.current.Set(r)
			return true
		}
		if r.tail != r.published {
			t.publish(r)
		}
		if r = r.next; r == t.current.Get() {
			return false
		}
	}
}

// Next returns a frame that has arrived, or nil. It stays valid, and next, until Consume.
func (t *Transport) Next() (*transport.Header, []byte) {
	r := t.current.Get()
	if !r.ready() {
		if !t.Ready() {
			return nil, nil
		}
		r = t.current.Get()
	}
	if r.isInbox && (r.first.Get().Length&isLaneNotice != 0 || len(t.late) > 0) {
		if r = t.passNotices(); r == nil {
			return nil, nil
		}
	}
	s := r.first.Get()
	if n := s.Length & lengthMask; n <= inlineSize {
		return &s.Header, s.Inline[:n]
	} else if s.Length&spills != 0 {
		prefetchToRead((*byte)(unsafe.Pointer(r.slot(r.tail+1))), int(n-inlineSize))
		return &s.Header, unsafe.Slice(&s.Inline[0], n)
	}
	return &s.Header, t.longPayload(r, s)
}

// passNotices follows a look that found a frame. It returns the ring with the next frame for the engine, or nil.
func (t *Transport) passNotices() *reader {
	for {
		if len(t.late) > 0 {
			t.preferLate()
		}
		r := t.current.Get()
		if r.first.Get().Length&isLaneNotice == 0 {
			return r
		}
		if t.onNotice(r.first.Get()); !t.Ready() {
			return nil
		}
	}
}

// longPayload returns a payload that does not fit its slot.
func (t *Transport) longPayload(r *reader, s *slot) []byte {
	n := int(s.Length & lengthMask)
	if n > longestPrefetched {
		prefetch(r.slot(r.tail + 1))
	}
	if s.Length&inCell != 0 {
		return t.openCell(s, r.source, n)
	}
	t.relayed = false
	bulk := s.Length&inStaging != 0
	if !bulk && n <= longestPrefetched {
		r.prefetchPayload()
	}
	if a := area(bulk); !r.mapped[a] && !r.isInbox {
		r.mapped[a] = true
		t.populate(r.areas[a][:binary.LittleEndian.Uint32(s.Inline[4:])])
	}
	return r.payload(binary.LittleEndian.Uint32(s.Inline[:]), n, bulk)
}

// Consume ends the use of the frame from Next.
func (t *Transport) Consume() {
	r := t.current.Get()
	s := r.first.Get()
	length, tail := s.Length, r.tail+1
	if length&spills != 0 {
		for end := tail + spilledSlots(length&lengthMask); tail != end; tail++ {
			cacheline.Release(&r.slot(tail).Ready, 0)
		}
		length = 0
	}
	if r.seek(tail); length > inlineSize || tail&r.batchMask == 0 || r.isInbox {
		t.release(r, s)
	}
}

// release frees what a consumed frame held besides its slot, and tells the writers when that is due.
func (t *Transport) release(r *reader, s *slot) {
	if r.isInbox {
		t.neighbour(s.Source).framesIn++
		if t.inboxIsNext = false; r != &t.inbox {
			t.consumeLate()
			return
		}
	} else if s.Length&inCell != 0 {
		t.keepCell(s, r.source)
	}
	if due := r.pass(s); due || s.Length&isUrgent != 0 {
		t.publish(r)
	}
	if r.tail&r.batchMask == 0 {
		t.current.Set(r.next) // so that a flood on one ring starves no other
	}
}

func (t *Transport) publish(r *reader) {
	r.publish()
	if t.own.roomWanted.Load() {
		t.announceRoom()
	}
}

// Run returns up to most of the next frames of one lane, while they are plain and short. It may decline at any time.
// A patient call may first spin for a few microseconds.
func (t *Transport) Run(most int, patient bool) []transport.Short {
	if patient && most >= shortestBatch && t.lanesIn == 1 {
		t.inbox.next.awaitBatch(most)
	}
	if !t.current.Get().ready() && !t.Spin(patient) {
		return nil
	}
	r := t.current.Get()
	if r.isInbox {
		return nil
	}
	// The run ends where the position is next due to be published, so it does not wrap.
	first := r.tail
	run := unsafe.Slice(r.first.Get(), min(most, int(r.batchMask-first&r.batchMask)+1))
	for i := range run {
		if s := &run[i]; s.Ready.Load() != stamp(first+uint32(i)) || s.Length > inlineSize || !s.Plain() {
			return run[:i]
		}
	}
	return run
}

// Skip consumes the first n frames from Run.
func (t *Transport) Skip(n int) {
	r := t.current.Get()
	cacheline.Own(unsafe.Slice((*byte)(unsafe.Pointer(r.first.Get())), n*lineSize))
	if r.seek(r.tail + uint32(n)); r.tail&r.batchMask == 0 {
		t.publish(r)
		t.current.Set(r.next)
	}
}
