package rma

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A syncState holds the locks and counters of one member's part. It lies in the host's shared segment, and the
// padding gives each group of fields its own pair of cache lines.
type syncState struct {
	// accumulating is the accumulate lock, a spin lock. Atomic instructions would do for single words, but
	// they are not atomic with a vector loop over an array.
	accumulating atomic.Uint32
	_            [12]byte
	operand      [MaxElement]byte // scratch for the holder of the accumulate lock
	_            [112]byte

	// The lock of MPI_Win_lock is a ticket lock. The counts of releases only grow, so the engine can wait on them.
	tickets           atomic.Uint64 // the high half counts exclusive tickets, and the low half all tickets
	releases          atomic.Uint64
	exclusiveReleases atomic.Uint64
	_                 [104]byte

	completes atomic.Uint64 // calls of Complete that had this member as a target
	_         [120]byte
}

func (s *syncState) lockAccumulate() {
	if !s.accumulating.CompareAndSwap(0, 1) {
		s.spinForAccumulate()
	}
}

func (s *syncState) unlockAccumulate() { cacheline.Release(&s.accumulating, 0) }

// spinForAccumulate makes no progress on messages, because the holder never waits for another rank.
func (s *syncState) spinForAccumulate() {
	const spins = 1 << 10
	for tries := 0; s.accumulating.Load() != 0 || !s.accumulating.CompareAndSwap(0, 1); tries++ {
		if tries < spins {
			cacheline.Pause()
		} else {
			giveWay(tries - spins)
		}
	}
}

// giveWay lets a holder that has lost its core run: first other goroutines, and then other processes too.
func giveWay(tries int) {
	goruntime.Enter(func() {
		if tries < 16 {
			runtime.Gosched()
		} else {
			time.Sleep(20 * time.Microsecond)
		}
	})
}

// A ticket is a place in a lock's queue. Its owner holds the lock once the word has reached turn.
type ticket struct {
	word *atomic.Uint64
	turn uint64
}

func (t ticket) due() bool { return t.word.Load() >= t.turn }

// takeTicket joins the queue. A shared lock waits for the exclusive ones before it, and an exclusive one for all.
// With onlyIfDue, it takes no ticket that would have to wait.
func (s *syncState) takeTicket(kind epoch, onlyIfDue bool) (t ticket, taken bool) {
	for {
		was := s.tickets.Load()
		exclusives, all := uint32(was>>32), uint32(was)
		before := exclusives
		if t.word = &s.exclusiveReleases; kind == exclusiveLock {
			t.word, before = &s.releases, all
			exclusives++
		}
		// Tickets have 32 bits and the word has 64. If the swap below succeeds, no later ticket exists yet, so the
		// word cannot have passed this one's turn, and the difference widens it correctly.
		now := t.word.Load()
		if t.turn = now + uint64(before-uint32(now)); onlyIfDue && t.turn != now {
			return t, false
		}
		if s.tickets.CompareAndSwap(was, uint64(exclusives)<<32|uint64(all+1)) {
			return t, true
		}
	}
}

// release gives up the lock, and reports whether anybody may be waiting for it.
func (s *syncState) release(kind epoch) bool {
	if kind == exclusiveLock {
		s.exclusiveReleases.Add(1)
		return uint32(s.releases.Add(1)) != uint32(s.tickets.Load())
	}
	s.releases.Add(1)
	return uint32(s.exclusiveReleases.Load()) != uint32(s.tickets.Load()>>32)
}

func (s *syncState) locked() bool { return uint32(s.releases.Load()) != uint32(s.tickets.Load()) }
