package progress

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Most waits on a crowded host end with their first turn, and after a switch all that a wait touches is cold again. So a
// call first looks only for what it needs, and yields once. Only if that fails does it poll. It never sleeps here, so
// it need not cover other work: that is left for a turn at most.

// mayPassTurn reports whether the rank has nothing to do but wait.
func (c *Core) mayPassTurn() bool {
	return c.counted && !c.polling && !c.hasWork() && c.Rendezvous.Sending|c.Rendezvous.Receiving == 0 && c.spin > 0 &&
		c.Requests.Observer == nil
}

// setIdle comes before a last look for what the call needs, and passTurn after that.
func (c *Core) setIdle() {
	if !c.member.Idle() {
		c.member.SetIdle()
	}
}

// passTurn reports whether it gave up the lock and the core.
func (c *Core) passTurn(waits bool) (yielded bool) {
	if yielded = waits && c.yieldsUntimed(); yielded {
		c.yield()
	}
	c.member.SetReady()
	return yielded
}

// TurnForFrame comes before a blocking receive of some bytes, and returns the rank's error if it failed during the turn.
func (c *Core) TurnForFrame(bytes int) (err error) {
	goruntime.InlineOuter(func() {
		if c.counted {
			err = c.turnForFrame(bytes)
		}
	})
	return err
}

func (c *Core) turnForFrame(bytes int) error {
	if bytes <= c.Eager.Limit && c.Eager.Flow.Empty() && c.mayPassTurn() && !c.Router.Host.Ready() {
		c.setIdle()
		c.passTurn(!c.Router.Host.Ready())
	}
	return c.Err
}

// TurnForWord comes before a watch, and reports whether the word has its value. It may give up the lock meanwhile.
func (c *Core) TurnForWord(word *atomic.Uint64, atLeast uint64) bool {
	if !c.mayPassTurn() {
		return false
	}
	c.setIdle()
	c.passTurn(word.Load() < atLeast && !c.Router.Host.Ready())
	return word.Load() >= atLeast
}

// turnForReceives reports whether a goal was reached. It reads only the lanes of the peers that the goal's receives name.
// Other peers are often a step ahead, and their messages would have to be stored, only to be copied again a moment later.
func (c *Core) turnForReceives(g *Goal) bool {
	const mostRequests = 8
	if g.Probing || len(g.Requests) > mostRequests || !c.mayPassTurn() || c.Buffering {
		return false
	}
	seen := c.Requests.Events
	if c.readAwaited(g, seen) {
		if c.setIdle(); c.passTurn(c.readAwaited(g, seen)) && c.Err == nil && c.mayPassTurn() {
			c.readAwaited(g, seen)
		}
	}
	return c.Requests.Events != seen && (c.onlyFinished(g) || c.reached(g))
}

// readAwaited stops at the first event. It reports whether there was none, and the goal can only wait for its lanes.
func (c *Core) readAwaited(g *Goal, seen uint64) (waits bool) {
	for _, q := range g.Requests {
		_, r, state := c.Requests.Resolve(q)
		if state == request.Inactive {
			continue
		}
		if state != request.Pending || r.Kind != request.Receive || r.Source < 0 {
			return false
		}
		ready, allowed := c.Router.Host.TurnTo(r.Source)
		for ; ready; ready, allowed = c.Router.Host.TurnTo(r.Source) {
			if c.read(1, false); c.Requests.Events != seen || c.hasWork() {
				return false
			}
		}
		if !allowed {
			return false
		}
	}
	return true
}
