package progress

import (
	"slices"
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// callers is the state of the calls that are blocked.
type callers struct {
	polling       bool // a call is in poll
	asleep        bool // and in the kernel
	spins         bool // it has a core to itself
	skipSpin      bool // it was woken only for a monitor's message
	showsWaiting  bool
	spin          time.Duration
	eventsAtSleep uint64
	nudged        time.Duration
	vainPolls     uint64
	sweeping      time.Duration // how long all sweeps of lists have taken

	waiters     []*Waiter
	firstUnused uint32 // the number of a waiter that is not listed
	poller      uint32 // the number of the waiter that polls, if that is listed
	parked      int
	// The parked calls are in a ring, in the order in which they parked. This is the number of the first.
	firstParked uint32
	mayPoll     int // calls that have been woken, and will see to it that one polls
	// WakeUps counts those of parked calls.
	WakeUps int
}

// A Waiter is a call that has been blocked for more than a moment.
type Waiter struct {
	// These are as in its Goal.
	Requests           []request.Handle
	Probing            bool
	Pattern            match.Key
	Stoppable, Expires bool

	// Number counts from one, and is used again once the call has returned.
	Number uint32
	Since  time.Duration
	// Generation is the table's clock when it was listed.
	Generation uint32
	// Named is the diagnoser's, and starts as false.
	Named bool

	nextUnused    uint32
	before, after uint32  // in the ring of parked calls
	stop          uintptr // tells its goal's channel from others
	listed        bool
	parked        bool
	bystander     bool    // it is not to poll
	probe         slab.ID // its parkedProbe
	sleeper       spinlock.Sleeper
}

// Waiters yields the calls that are listed as blocked. It needs the runtime.
func (c *callers) Waiters(yield func(*Waiter) bool) {
	for _, w := range c.waiters {
		if w.listed && !yield(w) {
			return
		}
	}
}

// Polling reports whether a call waits, and does the rank's work meanwhile.
func (c *callers) Polling() bool { return c.polling }

// Parked returns how many calls wait while another does that.
func (c *callers) Parked() int { return c.parked }

// PollerListed reports whether that call is among the Waiters.
func (c *callers) PollerListed() bool { return c.poller != 0 }

// Spins reports whether a call that waits should keep its core for a while. It needs no lock.
func (c *callers) Spins() bool { return c.spins }

func (c *Core) listPoller(g *Goal) { c.poller = c.list(g).Number }

// list stays out of the runtime if it can. Where threads outnumber Ps, entering it means waiting for one with the lock held.
func (c *Core) list(g *Goal) *Waiter {
	first := g.waiter == 0
	if first {
		g.waiter = c.addWaiter(g)
	}
	w := c.waiters[g.waiter-1]
	if c.Naming > 0 && !w.Named || first && c.interestsDiagnoser(w) {
		goruntime.Enter(func() { c.Diagnoser.Blocked(w, first) })
	}
	return w
}

func (c *Core) makeWaiter(requests int) {
	goruntime.Enter(func() {
		if c.firstUnused == 0 {
			c.firstUnused = uint32(len(c.waiters) + 1)
			c.waiters = append(c.waiters, &Waiter{Number: c.firstUnused})
		}
		w := c.waiters[c.firstUnused-1]
		w.Requests = slices.Grow(w.Requests[:0], requests)
	})
}

func (c *Core) addWaiter(g *Goal) uint32 {
	if c.firstUnused == 0 || cap(c.waiters[c.firstUnused-1].Requests) < len(g.Requests) {
		c.makeWaiter(len(g.Requests))
	}
	w := c.waiters[c.firstUnused-1]
	c.firstUnused = w.nextUnused
	w.Requests = w.Requests[:len(g.Requests)]
	copy(w.Requests, g.Requests)
	w.Probing, w.Pattern, w.Stoppable, w.Expires = g.Probing, g.Pattern, g.Stop != nil, g.Expires
	w.stop = identity(g.Stop)
	c.Requests.Clock++
	w.listed, w.Named, w.Since, w.Generation = true, false, goruntime.Now(), c.Requests.Clock
	if w.Probing {
		c.Eager.BlockedProbes++
	}
	return w.Number
}

func (c *Core) unlist(g *Goal) {
	w := c.waiters[g.waiter-1]
	if c.poller == w.Number {
		c.poller, c.skipSpin = 0, false
	}
	if w.listed = false; w.Probing {
		c.Eager.BlockedProbes--
	}
	for _, q := range w.Requests {
		if _, r, state := c.Requests.Resolve(q); state == request.Pending && r.Notify == request.Notify(w.Number) {
			r.Notify = 0
		}
	}
	w.nextUnused, c.firstUnused = c.firstUnused, w.Number
}

func (c *Core) park(g *Goal, bystander bool) {
	w := c.list(g)
	for _, q := range g.Requests {
		if _, r, state := c.Requests.Resolve(q); state == request.Pending && r.Notify != request.Notify(w.Number) {
			if r.Notify == 0 || r.Notify.IsPlace() {
				r.Notify = request.Notify(w.Number)
			} else {
				r.Notify = request.NotifyAll
			}
		}
	}
	if w.parked, w.bystander = true, bystander; w.Probing {
		c.fileProbe(w)
	}
	if c.parked++; c.parked == 1 {
		c.firstParked, w.before, w.after = w.Number, w.Number, w.Number
	} else {
		first := c.waiter(c.firstParked)
		w.before, w.after = first.before, first.Number
		c.waiter(w.before).after, first.before = w.Number, w.Number
	}
	c.Leave()
	if c.LockWhenWoken(&w.sleeper); !bystander {
		c.mayPoll--
	}
}

func (c *callers) waiter(number uint32) *Waiter { return c.waiters[number-1] }

func (c *Core) unpark(w *Waiter) {
	if !w.parked {
		return
	}
	w.parked = false
	c.parked--
	c.waiter(w.before).after, c.waiter(w.after).before = w.after, w.before
	if c.firstParked == w.Number {
		c.firstParked = w.after
	}
	if w.Probing {
		c.Eager.Flow.RemoveBlockedProbe(w.probe)
		c.Requests.FreeEntry(w.probe)
	}
	if !w.bystander {
		c.mayPoll++
	}
	c.WakeUps++
	c.WakeOnUnlock(&w.sleeper)
}

// promote wakes a parked call to do the polling, unless one has been woken already. That one will poll, or else promote
// as it returns. The call that has been parked longest is likely to be the next that finishes.
func (c *Core) promote() {
	for left, next := c.parked, c.firstParked; left > 0 && c.mayPoll == 0; left-- {
		w := c.waiter(next)
		if next = w.after; !w.bystander {
			c.unpark(w)
		}
	}
}

// notify passes on that a request has finished. It is not inlined, so that the check of direct calls can name it.
//
//go:noinline
func (c *Core) notify(id slab.ID, whom request.Notify) {
	switch {
	case whom&request.NotifyTask != 0:
		c.Tasks.Ready(slab.ID(whom &^ request.NotifyTask))
	case whom == request.NotifyLoan:
		goruntime.Enter(func() { c.Rendezvous.EndLoan(id) })
	case whom == request.NotifyAll:
		c.WakeAll()
	default:
		c.unpark(c.waiter(uint32(whom)))
	}
}

// WakeAll has every blocked call look at its goal again.
func (c *Core) WakeAll() {
	for c.Requests.Events++; c.parked > 0; {
		c.unpark(c.waiter(c.firstParked))
	}
}

// WakeStopped does so for the calls whose goals have a certain Stop.
func (c *Core) WakeStopped(stop <-chan struct{}) {
	c.Requests.Events++
	for left, next := c.parked, c.firstParked; left > 0; left-- {
		w := c.waiter(next)
		if next = w.after; w.stop == identity(stop) {
			c.unpark(w)
		}
	}
}

// identity lets a direct call store which channel it is.
func identity(stop <-chan struct{}) uintptr { return *(*uintptr)(unsafe.Pointer(&stop)) }

// A parkedProbe lies in the pool of requests, where flow control files it by its pattern.
type parkedProbe struct {
	match.Node
	_      uint32
	waiter uint32
}

func (c *Core) fileProbe(w *Waiter) {
	id, entry := c.Requests.NewEntry()
	probe := (*parkedProbe)(entry)
	probe.Key, probe.waiter, w.probe = w.Pattern, w.Number, id
	c.Eager.Flow.AddBlockedProbe(id)
}

func (c *Core) wakeProbes() {
	for id := c.Eager.Flow.DueProbe(); id != 0; id = c.Eager.Flow.DueProbe() {
		c.unpark(c.waiter((*parkedProbe)(c.Requests.Pool.At(id)).waiter))
	}
}
