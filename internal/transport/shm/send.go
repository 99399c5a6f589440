package shm

import (
	"encoding/binary"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Post sends a plain frame of up to transport.LongestPosted bytes in one step. It declines unless the peer has a lane
// that is known to have room.
func (t *Transport) Post(to peer.ID, context uint32, tag, rank int32, payload unsafe.Pointer, n int) bool {
	p := t.peers.Get(to)
	if p == nil {
		return false
	}
	w := p.out
	head, length, more := w.head, uint32(n), spilledSlots(uint32(n))
	if w.limit-head <= more || w.isInbox() {
		return false
	}
	if more > 0 {
		if length |= spills; (head^(head+more))&^(w.mask/4) != 0 {
			return false
		}
	}
	w.head += 1 + more
	s := w.slot(head)
	s.Length, s.Source, s.Kind, s.Flags, s.Context, s.Tag, s.Rank = length, t.id, 0, 0, context, tag, rank
	transport.CopyShort(unsafe.Pointer(&s.Inline), payload, n)
	s.Ready.Store(stamp(head))
	if p.entry.doorbell.ringsAt(transport.OnAnything) {
		t.ring(p.index, transport.OnAnything)
	}
	prefetchLines((*byte)(unsafe.Pointer(w.slot(head+more+prefetchDistance))), int(1+more)*lineSize)
	return true
}

// Reserve returns a frame with n bytes of payload to fill in place, or nil when there is no room. Publish must follow.
// A bulk frame is one of many that carry a large message.
func (t *Transport) Reserve(to peer.ID, n int, bulk bool) (*transport.Header, []byte) {
	p := t.peers.Get(to)
	if p == nil {
		p = t.firstContact(to)
	}
	w := p.out
	cell, inRing := noCell, n
	if bulk = bulk && !w.isInbox(); n > inlineSize && !w.isInbox() {
		if cell = t.findCell(p, n); cell != noCell {
			inRing = 0
		} else {
			a := area(bulk)
			if lapBegins := int(w.next[a])&(len(w.areas[a])-1) <= t.MaxPayload(); lapBegins && !t.keepsExtent || w.extent[a] == 0 {
				t.setExtent(p, a)
			}
			t.ahead.note(w, a, n)
		}
	}
	at, ok := w.reserve(inRing, bulk)
	if !ok && t.askForRoom(p) {
		at, ok = w.reserve(inRing, bulk)
	}
	if !ok {
		t.refused(p)
		return nil, nil
	}
	if w.isInbox() {
		if at.buffer != w.buffer {
			t.follow(p, at.buffer)
		}
		t.touch(p, at, n)
	}
	s := w.slot(at.slot)
	if cell != noCell {
		s = &t.cellDraft
	}
	t.draft.Set(s)
	t.draftTo.Set(p)
	t.stamp = stamp(at.slot)
	s.Length, s.Source = uint32(n), t.id
	if n <= inlineSize {
		return &s.Header, s.Inline[:n]
	}
	if cell != noCell {
		return &s.Header, t.useCell(s, p, cell)
	}
	t.relayed = false
	binary.LittleEndian.PutUint32(s.Inline[:], at.data)
	if bulk {
		s.Length |= inStaging
	}
	if !w.isInbox() {
		binary.LittleEndian.PutUint32(s.Inline[4:], uint32(w.extent[area(bulk)]))
	}
	return &s.Header, w.payload(at.data, n, bulk)
}

// placeDraft returns the slot of the reserved frame, with all in it but the ready word.
func (t *Transport) placeDraft() (s *slot) {
	goruntime.Inline(func() {
		if s = t.draft.Get(); s == &t.cellDraft {
			w := t.draftTo.Get().out
			s = w.slot(w.head - 1)
			s.Length, s.Header, s.Inline = t.cellDraft.Length, t.cellDraft.Header, t.cellDraft.Inline
		}
	})
	return s
}

// Publish sends the reserved frame.
func (t *Transport) Publish(urgency transport.Urgency) {
	s, p := t.placeDraft(), t.draftTo.Get()
	w := p.out
	level, length := transport.OnAnything, s.Length
	if urgency != transport.Routine {
		s.Length |= isUrgent
		level = transport.OnUrgent
		t.awaitRead(p, urgency)
	}
	// This store hands the slot to the reader, and is the fence before the look at its doorbell.
	s.Ready.Store(t.stamp)
	if p.entry.doorbell.ringsAt(level) {
		t.ring(p.index, level)
	}
	if w.isInbox() {
		t.considerLane(p)
		return
	}
	prefetchForWrite(w.slot(w.head + prefetchDistance))
	if length > inlineSize && length <= longestPrefetched {
		w.prefetchPayload(padded(int(length)))
	}
}

// PublishPart sends a reserved bulk frame, but may wake no one until Flush, which must follow the last.
// It has no fence, so the next copy starts while the stores of this one drain.
func (t *Transport) PublishPart() {
	p := t.draftTo.Get()
	if p.out.isInbox() {
		t.Publish(transport.Urgent)
		return
	}
	cacheline.Release(&t.placeDraft().Ready, t.stamp)
	if p.entry.doorbell.ringsAt(transport.OnUrgent) {
		t.ring(p.index, transport.OnUrgent)
	}
	prefetchForWrite(p.out.slot(p.out.head + 1))
}

// Flush follows the last PublishPart to a peer.
func (t *Transport) Flush(to peer.ID) {
	p := t.neighbour(to)
	t.awaitRead(p, transport.Large)
	t.fence.Add(1)
	if p.entry.doorbell.ringsAt(transport.OnUrgent) {
		t.ring(p.index, transport.OnUrgent)
	}
}
