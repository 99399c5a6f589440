package progress

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A Diagnoser finds out why calls do not end. It is called under the lock and inside the runtime, on the thread of
// the call in question. So that calls which end soon pay nothing, it hears only what it has asked for in Diagnosis.
type Diagnoser interface {
	// Blocked is called first as a call is listed, unless TimingWaits is set and the call has no unmatched standard send.
	// While Naming is positive, it is called again until it sets Named.
	Blocked(w *Waiter, first bool)
	// Unblock is offered each unmatched standard send of a call that waits or tests. It may give up the lock.
	Unblock(send request.Handle)
	// Polled follows a test or probe that found nothing.
	Polled()
	// Tested follows a test of an unmatched standard send.
	Tested(send request.Handle)
}

// Diagnosis is the diagnoser's to set, under the lock.
type Diagnosis struct {
	// These ask for Unblock, Polled and Tested.
	Buffering, SamplePolls, SampleTests bool
	Naming                              int
	// TimingWaits says that the diagnoser will look at the blocked calls in any case.
	TimingWaits bool
	// Until ListAtOnceUntil, a call is listed as blocked as soon as it stops spinning tightly.
	ListAtOnceUntil time.Duration
	// Cycles counts those that were proved.
	Cycles    int64
	Diagnoser Diagnoser
}

func (c *Core) interestsDiagnoser(w *Waiter) bool {
	for _, q := range w.Requests {
		if c.Requests.NeedsMatch(q) {
			return c.Diagnoser != nil
		}
	}
	return !c.TimingWaits && c.Diagnoser != nil
}

func (c *Core) unblock(requests []request.Handle) {
	for _, q := range requests {
		if c.Buffering && c.Requests.NeedsMatch(q) {
			goruntime.Enter(func() { c.Diagnoser.Unblock(q) })
		}
	}
}

// showsTests reports whether the diagnoser wants to see the requests of a test.
func (c *Core) showsTests() bool {
	return c.Buffering || c.SampleTests && c.Rendezvous.Sending|c.Eager.Flow.StarvingPeers()|c.Outbox.Blocked != 0
}

func (c *Core) showTests(requests []request.Handle) {
	c.unblock(requests)
	for _, q := range requests {
		if c.SampleTests && c.Requests.NeedsMatch(q) {
			goruntime.Enter(func() { c.Diagnoser.Tested(q) })
		}
	}
}

func (c *Core) samplePoll() { goruntime.Enter(func() { c.Diagnoser.Polled() }) }

func (c *Core) beginObserving(g *Goal) (wait int) {
	var only request.Handle
	if len(g.Requests) == 1 {
		only = g.Requests[0]
	}
	goruntime.Enter(func() { wait = c.Requests.Observer.BeginWait(only, g.Probing, g.Pattern) })
	return wait
}

func (c *Core) endObserving(g *Goal, wait int) {
	var ender request.Handle
	if i, _ := c.Requests.FirstDone(g.Requests); i >= 0 {
		ender = g.Requests[i]
	}
	goruntime.Enter(func() { c.Requests.Observer.EndWait(wait, ender, g.waiter != 0) })
}
