package progress

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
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

	waiters          []*Waiter
	firstUnused      uint32 // the number of a waiter that is not listed
	poller           uint32 // the number of the waiter that polls, if that is listed
	parked, promoted int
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

	nextUnused uint32
	listed     bool
	parked     bool
	bystander  bool // it is not to poll
	parker     goruntime.Parker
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
			if r.Notify == 0 {
				r.Notify = request.Notify(w.Number)
			} else {
				r.Notify = request.NotifyAll
			}
		}
	}
	w.parked, w.bystander = true, bystander
	c.parked++
	c.Leave()
	w.parker.Park()
	c.Lock()
}

func (c *Core) unpark(w *Waiter) {
	if w.parked {
		w.parked = false
		c.parked--
		w.parker.Unpark()
	}
}

// promote wakes a parked call to do the polling.
func (c *Core) promote() {
	for range c.waiters {
		if w := c.waiters[c.promoted%len(c.waiters)]; w.parked && !w.bystander {
			c.unpark(w)
			return
		}
		c.promoted++
	}
}

// notify passes on that a request has finished.
func (c *Core) notify(id slab.ID, whom request.Notify) {
	switch {
	case whom&request.NotifyTask != 0:
		c.Tasks.Ready(slab.ID(whom &^ request.NotifyTask))
	case whom == request.NotifyLoan:
		c.Rendezvous.EndLoan(id)
	case whom == request.NotifyAll:
		c.WakeAll()
	default:
		c.unpark(c.waiters[whom-1])
	}
}

// WakeAll has every blocked call look at its goal again.
func (c *Core) WakeAll() {
	c.Requests.Events++
	for i := 0; c.parked > 0; i++ {
		c.unpark(c.waiters[i])
	}
}

func (c *Core) wakeProbes() {
	for i := 0; c.parked > 0 && i < len(c.waiters); i++ {
		if w := c.waiters[i]; w.Probing {
			c.unpark(w)
		}
	}
}
