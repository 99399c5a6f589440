package shm

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/runqueue"
)

// A doorbell holds the wake level of each of a rank's two sleepers. The rank raises a word and then looks for work; a
// peer makes work and then reads the word. Both steps are fenced, so one of them sees the other. To wake a sleeper is
// to take its word back to Awake.
//
// On a crowded host it also has the mark of a rank that waits without sleeping, which any ring clears.
type doorbell struct {
	levels [2]atomic.Uint32
	idle   runqueue.Mark
}

func (b *doorbell) ringsAt(level transport.WakeLevel) bool {
	return max(b.levels[transport.Caller].Load(), b.levels[transport.Helper].Load(), b.idle.Level()) >= uint32(level)
}

// ring wakes a rank's caller if that is armed for the level, and otherwise its helper if that is.
func (s *Segment) ring(index int32, level transport.WakeLevel) {
	b := &s.entries[index].doorbell
	b.idle.Clear(s.runQueues)
	if b.levels[transport.Caller].Load() >= uint32(level) {
		s.wake(index, transport.Caller)
	} else if b.levels[transport.Helper].Load() >= uint32(level) {
		s.wake(index, transport.Helper)
	}
}

func (s *Segment) wake(index int32, who transport.Sleeper) {
	if word := &s.entries[index].doorbell.levels[who]; s.heap == nil {
		clearAndWake(word)
	} else if word.Swap(uint32(transport.Awake)) != uint32(transport.Awake) {
		s.heap.wake(index, who)
	}
}

// Arm comes before a last look for work, which includes repeating each Reserve that failed.
// Anything that happens after that look ends the Sleep. Arming with transport.Awake takes it back.
func (t *Transport) Arm(who transport.Sleeper, level transport.WakeLevel) {
	if t.armed[who] = level > transport.OnNudge; level != transport.Awake {
		t.checkThoroughly()
	}
	t.own.doorbell.levels[who].Store(uint32(level))
}

// Rearm changes the level of a helper that has not been woken.
func (t *Transport) Rearm(level transport.WakeLevel) {
	if t.armed[transport.Helper] = level > transport.OnNudge; level > transport.OnNudge {
		t.checkThoroughly()
	}
	word := &t.own.doorbell.levels[transport.Helper]
	if was := word.Load(); was != uint32(transport.Awake) {
		word.CompareAndSwap(was, uint32(level))
	}
}

// Sleep returns when the sleeper is no longer armed. It is called without the lock.
func (t *Transport) Sleep(who transport.Sleeper) {
	word := &t.own.doorbell.levels[who]
	for keepP := t.options.SpareP && who == transport.Caller && !goruntime.Direct(); ; keepP = false {
		switch level := word.Load(); {
		case level == uint32(transport.Awake):
			return
		case t.heap != nil:
			t.heap.wait(t.index, who)
		default:
			futexWait(word, level, keepP)
		}
	}
}

// Wake wakes one of this rank's sleepers, at any level. It needs no lock.
func (t *Transport) Wake(who transport.Sleeper) {
	// The addition is the fence after the caller's work.
	if t.own.doorbell.levels[who].Add(0) != uint32(transport.Awake) {
		t.wake(t.index, who)
	}
}

// WakeAt rings a rank's doorbell as a frame would that needs the level. It needs no lock.
func (t *Transport) WakeAt(id peer.ID, level transport.WakeLevel) { t.ring(t.indexOf(id), level) }

// Ring is WakeAt for this rank.
func (t *Transport) Ring(level transport.WakeLevel) { t.ring(t.index, level) }

// JoinRunQueues counts this rank in the run queue of a core. The host has fewer cores than the segment has ranks.
func (t *Transport) JoinRunQueues(core, cores int) runqueue.Member {
	return runqueue.Join(t.runQueues[:cores], &t.own.doorbell.idle, core, t.config.Ranks)
}
