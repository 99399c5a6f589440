package shm

import (
	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A message may go as several frames that follow each other in a lane, so that its reader copies one out while its
// writer copies the next in. All but the last are sent with PublishEarly or Split, which wake nobody. The last is sent with
// Publish, which then stands for them all.

// mostSplits is how often the frames of one message may be split.
const mostSplits = 2

// LongestPart is the longest frame of such a message.
func (t *Transport) LongestPart() int { return t.layout.cellSize }

// HasRoom reports whether a peer has a lane that takes n bytes now, in bulk frames of LongestPart and one for the rest.
// A rank that expects frames too does not use the ring while the peer has plenty to read: see Ahead.
func (t *Transport) HasRoom(to peer.ID, n int, expects bool) bool {
	p := t.peers.Get(to)
	if p == nil || p.out.isInbox() {
		return false
	}
	w, frames := p.out, (n-1)/t.LongestPart()+1
	if !w.hasSlots(frames + mostSplits) {
		return false
	}
	if frames -= p.cells.count(); frames > 0 {
		t.cells.takeBack()
		frames -= t.cells.count()
	}
	if frames <= 0 {
		return true
	}
	if expects && w.isBacklogged() {
		return false
	}
	bulk := area(true)
	t.setExtent(p, bulk)
	w.refresh()
	w.gap[bulk] = 0
	trial := *w
	for ; frames > 0; frames-- {
		_, trial.next[bulk] = trial.fit(t.LongestPart(), bulk)
	}
	return w.free(trial.next[bulk], bulk)
}

// ReservePart is Reserve for a frame that HasRoom has allowed for.
func (t *Transport) ReservePart(to peer.ID, n int) (*transport.Header, []byte) {
	t.keepsExtent = true // a smaller one could take the room away
	h, payload := t.Reserve(to, n, true)
	if t.keepsExtent = false; h == nil {
		panic("shm: a lane has lost room")
	}
	return h, payload
}

func (w *writer) hasSlots(n int) bool {
	if int(w.limit-w.head) < n {
		w.refresh()
	}
	return int(w.limit-w.head) >= n
}

// PublishEarly sends a reserved frame of a lane, which another follows at once.
func (t *Transport) PublishEarly() {
	w := t.draftTo.Get().out
	cacheline.Release(&t.placeDraft().Ready, t.stamp)
	prefetchForWrite(w.slot(w.head + prefetchDistance))
}

// ShouldSplit reports whether the peer is likely to be waiting for the reserved frame, which can then be split. That is so if the
// two ranks take turns. Where their messages cross, or go only one way, both have work and short frames gain nothing.
func (t *Transport) ShouldSplit() bool {
	p := t.draftTo.Get()
	return p.answers && t.draft.Get() == &t.cellDraft && p.out.hasSlots(mostSplits)
}

// Split sends the first n bytes of such a frame as a frame of their own. The rest stay reserved, with the same header.
// Neither may be short.
func (t *Transport) Split(n int) {
	s, p := &t.cellDraft, t.draftTo.Get()
	length, place := s.Length, cellPayloadOf(s)
	s.Length = inCell | uint32(n)
	place.cell |= continued
	t.PublishEarly()

	s.Length = length - uint32(n)
	place.cell &^= continued
	place.offset += uint32(n)
	t.stamp = stamp(p.out.head)
	p.out.head++
	p.afterCell = p.out.head
}
