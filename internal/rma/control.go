package rma

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
)

// A control holds the words through which a host's ranks share one member's part. To the shim it is struct sluice_control.
type control struct {
	// guard is held during each step of an accumulate. The processor's own atomics
	// would serve single words, but are not atomic with a vector loop over an array.
	guard   atomic.Uint32
	_       [28]byte
	operand [32]byte // room for one element, for the guard's holder
	_       [64]byte

	// The lock is first come, first served. Its counters only grow, so the engine can watch them.
	tickets   atomic.Uint64 // exclusive ones in the high half, and all in the low half
	releases  atomic.Uint64
	exclusive atomic.Uint64 // releases
	_         [104]byte

	completes atomic.Uint64 // calls of Complete that had this member as a target
	_         [120]byte
}

func (c *control) enter() {
	if !c.guard.CompareAndSwap(0, 1) {
		c.contend()
	}
}

func (c *control) leave() { cacheline.Release(&c.guard, 0) }

// contend waits for a holder that needs nothing but a core, and for no longer than one step.
func (c *control) contend() {
	const spins, yields = 1 << 10, 1<<10 + 16
	for tries := 0; c.guard.Load() != 0 || !c.guard.CompareAndSwap(0, 1); tries++ {
		switch {
		case tries < spins:
			cacheline.Pause()
		case tries < yields:
			runtime.Gosched()
		default:
			time.Sleep(20 * time.Microsecond)
		}
	}
}

// A ticket is a place in a lock's queue. Its turn has come once the word has reached the value.
type ticket struct {
	word *atomic.Uint64
	turn uint64
}

func (t ticket) due() bool { return t.word.Load() >= t.turn }

// queue takes a ticket. A shared lock waits for the exclusive ones before it, and an exclusive one for all.
// With onlyIfDue, it takes none that would have to wait.
func (c *control) queue(kind epoch, onlyIfDue bool) (t ticket, taken bool) {
	for {
		was := c.tickets.Load()
		exclusives, all := uint32(was>>32), uint32(was)
		before := exclusives
		if t.word = &c.exclusive; kind == exclusiveLock {
			t.word, before = &c.releases, all
			exclusives++
		}
		// If the ticket is taken, nobody behind it has got in, so the word is at most its turn.
		now := t.word.Load()
		if t.turn = now + uint64(before-uint32(now)); onlyIfDue && t.turn != now {
			return t, false
		}
		if c.tickets.CompareAndSwap(was, uint64(exclusives)<<32|uint64(all+1)) {
			return t, true
		}
	}
}

// release reports whether anybody may be waiting.
func (c *control) release(kind epoch) bool {
	if kind == exclusiveLock {
		c.exclusive.Add(1)
		return uint32(c.releases.Add(1)) != uint32(c.tickets.Load())
	}
	c.releases.Add(1)
	return uint32(c.exclusive.Load()) != uint32(c.tickets.Load()>>32)
}

func (c *control) locked() bool { return uint32(c.releases.Load()) != uint32(c.tickets.Load()) }
