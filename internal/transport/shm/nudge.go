package shm

import (
	"math/bits"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// A rank that computes does not read its rings, and most frames do not wake its helper. So a writer that cannot go on
// until a frame is read, or until there is room, remembers that, and later wakes the helper with a nudge.

// A mark is a position up to which a writer needs its ring read.
type mark struct {
	set      bool
	position uint32
}

// A writer has a mark for each urgency of frame, and this one for a Reserve that failed.
const forRoom = transport.Urgent + 1

// awaitRead notes that a peer must read its ring as far as it is written, for this rank to go on.
func (t *Transport) awaitRead(p *neighbour, urgency transport.Urgency) {
	p.out.unread[urgency] = mark{set: true, position: p.out.head}
	if !p.listed {
		p.listed, p.nextToNudge = true, t.toNudge
		t.toNudge.Set(p)
	}
}

// mostUrgent clears the marks that the reader has passed, and returns the highest urgency of the others.
func (w *writer) mostUrgent() (urgency transport.Urgency) {
	tail, head, buffer := uint32(w.read.slotAndEager.Load()), w.head, w.buffer
	if w.isInbox() {
		head, _, buffer = unpackHead(w.sharedHead.Load())
	}
	for u := range w.unread {
		m := &w.unread[u]
		// When an inbox moves, its tail jumps over the late frames.
		last := m.position - 1
		if m.set = m.set && (last-tail < head-tail || buffer != w.buffer && w.slot(last).Ready.Load() == stamp(last)); m.set {
			urgency = min(transport.Urgency(u), transport.Urgent)
		}
	}
	return urgency
}

// Nudge wakes the peers that have left urgent frames unread or have no room, and reports whether there are any.
// A peer stays on the list until it has read the frames, because its helper leaves them to a caller that may return first.
func (t *Transport) Nudge() (more bool) {
	t.looksToCheck = 0 // time has passed, so a rank that rarely polls checks for a stalled writer too
	for link := &t.toNudge; link.Get() != nil; {
		p := link.Get()
		urgency, presence := max(p.out.mostUrgent(), p.inbox.mostUrgent()), p.entry.presence.Load()
		if urgency == transport.Routine {
			p.listed, *link = false, p.nextToNudge
			continue
		}
		if link = &p.nextToNudge; urgency == transport.Large && presence == transport.Away {
			continue
		}
		// A peer that is reading, or in a call that will, is merely behind.
		tail := uint32(p.out.read.slotAndEager.Load())
		if tail == p.tailAtNudge && presence != transport.Waiting {
			t.ring(p.index, transport.OnNudge)
		}
		p.tailAtNudge, more = tail, true
	}
	return more
}

// askForRoom asks a peer for a wake-up when it next frees room, if a sleeper is armed. The caller must then try to
// reserve again, since the peer may have freed it just before.
func (t *Transport) askForRoom(p *neighbour) bool {
	if !t.armed[transport.Caller] && !t.armed[transport.Helper] {
		return false
	}
	t.roomWaiters(p.index)[t.index/64].Or(1 << (t.index % 64))
	p.entry.roomWanted.Store(true)
	return true
}

// refused follows a Reserve that found no room.
func (t *Transport) refused(p *neighbour) {
	t.awaitRead(p, forRoom)
	// A stalled writer can take the room of an inbox with no frame that would wake its reader.
	if p.out.isInbox() && p.entry.doorbell.ringsAt(transport.OnAnything) {
		t.ring(p.index, transport.OnAnything)
	}
}

// announceRoom wakes the writers that have asked for room.
func (t *Transport) announceRoom() {
	t.own.roomWanted.Store(false)
	waiters := t.roomWaiters(t.index)
	for i := range waiters {
		if waiters[i].Load() == 0 {
			continue
		}
		for set := waiters[i].Swap(0); set != 0; set &= set - 1 {
			t.ring(int32(i*64+bits.TrailingZeros64(set)), transport.OnUrgent)
		}
	}
}
