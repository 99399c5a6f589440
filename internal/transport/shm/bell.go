package shm

import (
	"math/bits"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// A bell holds the alertness of a rank's two sleepers. The rank raises a word and then looks for work; a
// peer makes work and then reads the word. Both steps are fenced, so one of them sees the other. Whoever
// takes a word back to Awake owes its sleeper the wake-up.
type bell [2]atomic.Uint32

func (b *bell) ringsAt(level transport.Alertness) bool {
	return max(b[transport.Caller].Load(), b[transport.Helper].Load()) >= uint32(level)
}

// ring wakes the caller if it is asleep, and otherwise the helper if it is alert enough.
func (t *Transport) ring(rank int32, level transport.Alertness) {
	b := &t.entries[rank].bell
	for _, who := range [...]transport.Sleeper{transport.Caller, transport.Helper} {
		if b[who].Load() >= uint32(level) {
			t.rouse(rank, who)
			return
		}
	}
}

func (t *Transport) rouse(rank int32, who transport.Sleeper) {
	if word := &t.entries[rank].bell[who]; word.Swap(uint32(transport.Awake)) != uint32(transport.Awake) {
		t.wake(rank, who, word)
	}
}

// Arm implements transport.Transport.
func (t *Transport) Arm(who transport.Sleeper, level transport.Alertness) {
	t.armed[who] = level > transport.OnNudge
	t.own.bell[who].Store(uint32(level))
}

// Rearm implements transport.Transport.
func (t *Transport) Rearm(level transport.Alertness) {
	t.armed[transport.Helper] = level > transport.OnNudge
	word := &t.own.bell[transport.Helper]
	if was := word.Load(); was != uint32(transport.Awake) {
		word.CompareAndSwap(was, uint32(level))
	}
}

// Sleep implements transport.Transport.
func (t *Transport) Sleep(who transport.Sleeper) {
	word := &t.own.bell[who]
	for brief := t.holdsP && who == transport.Caller; ; brief = false {
		level := word.Load()
		if level == uint32(transport.Awake) {
			return
		}
		t.wait(t.rank, who, word, level, brief)
	}
}

// Rouse implements transport.Transport.
func (t *Transport) Rouse(who transport.Sleeper) { t.rouse(t.rank, who) }

// Wake implements transport.Host.
func (t *Transport) Wake(jobRank int32) { t.WakeAt(jobRank, transport.OnAnything) }

// WakeAt rings a peer as a frame would that needs the level.
func (t *Transport) WakeAt(jobRank int32, level transport.Alertness) {
	if p := t.byJobRank[jobRank]; p.entry.bell.ringsAt(level) {
		t.ring(p.rank, level)
	}
}

// Ring implements transport.Local.
func (t *Transport) Ring(level transport.Alertness) { t.ring(t.rank, level) }

// owe notes that a peer must read its ring as far as it is written, for this rank to go on.
func (t *Transport) owe(p *peer, urgency transport.Urgency) {
	p.out.debts[urgency] = debt{open: true, due: p.out.head}
	if !p.owing {
		p.owing = true
		t.owing = append(t.owing, p.rank)
	}
}

// Nudge implements transport.Transport. A peer stays on the list until it has read the frames, because
// its helper leaves them to a caller that may return first.
func (t *Transport) Nudge() (more bool) {
	kept := t.owing[:0]
	for _, rank := range t.owing {
		p := &t.peers[rank]
		urgency, presence := max(p.out.owed(), p.inbox.owed()), p.entry.presence.Load()
		if p.owing = urgency != transport.Routine; p.owing {
			kept = append(kept, rank)
		}
		if !p.owing || urgency == transport.Large && presence == transport.Away {
			continue
		}
		// A peer that is reading, or in a call that will, is merely behind.
		tail := uint32(p.out.read.slotAndEager.Load())
		if tail == p.tailAtNudge && presence != transport.Waiting {
			t.ring(rank, transport.OnNudge)
		}
		p.tailAtNudge, more = tail, true
	}
	t.owing = kept
	return more
}

// awaitRoom asks a peer for a wake-up when it next frees room, if a sleeper is armed. The claim must then be
// tried again, since the peer may have freed it just before.
func (t *Transport) awaitRoom(p *peer) bool {
	if !t.armed[transport.Caller] && !t.armed[transport.Helper] {
		return false
	}
	t.roomWaiters(int(p.rank))[t.rank/64].Or(1 << (t.rank % 64))
	p.entry.roomWanted.Store(true)
	return true
}

func (t *Transport) announceRoom() {
	t.own.roomWanted.Store(false)
	waiters := t.roomWaiters(int(t.rank))
	for i := range waiters {
		if waiters[i].Load() == 0 {
			continue
		}
		for set := waiters[i].Swap(0); set != 0; set &= set - 1 {
			t.ring(int32(i*64+bits.TrailingZeros64(set)), transport.OnUrgent)
		}
	}
}
