package progress

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/eager"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// How many frames are read, and how many blocked peers are visited, before other work gets a turn.
const framesInTurn, peersInTurn = 64, 8

// read handles up to most of the frames that have arrived, and returns how many. A patient caller needs that many,
// and may spin a moment for them to gather.
func (c *Core) read(most int, patient bool) (n int) {
	for n < most {
		if most-n > 1 {
			if run := c.Router.Run(most-n, patient && n == 0); len(run) > 0 {
				c.Eager.ArriveAll(run)
				c.Router.Skip(len(run))
				return n + len(run)
			}
		}
		h, payload := c.Router.Next()
		if h == nil {
			break
		}
		if h.Kind == outbox.Eager {
			c.Eager.Arrive(h, payload)
		} else {
			c.dispatch(h, payload)
		}
		c.Router.Consume()
		if n++; n < most && c.Router.Networked() {
			n += c.Router.Batch(most-n, c.dispatch)
		}
	}
	return n
}

// readFrames handles a turn of frames, and reports whether there was any.
func (c *Core) readFrames() bool {
	for n := 0; n < framesInTurn; {
		more := c.read(framesInTurn-n, false)
		if n += more; more == 0 {
			return n > 0
		}
	}
	return true
}

func (c *Core) dispatch(h *transport.Header, payload []byte) {
	switch {
	case h.Kind <= outbox.Envelope:
		c.Eager.Arrive(h, payload)
	case h.Kind <= outbox.Move:
		c.Eager.Handle(h, payload)
		c.afterSignal()
	case h.Kind < outbox.Active:
		c.Rendezvous.Handle(h, payload)
	default:
		if h.Kind == outbox.Active+uint8(active.Monitor) {
			c.skipSpin = c.poller != 0
		}
		c.Active.Receive(h, payload)
	}
}

// afterSignal sees to what flow control may have changed: credit is lent that can be trimmed later, or a send that
// has a copy is no longer on offer.
func (c *Core) afterSignal() {
	if !c.trimDue && c.Eager.Flow.Lent() {
		goruntime.Enter(c.Grew)
	}
	if c.Requests.CopiedBytes > 0 {
		c.WakeAll()
	}
}

// ReadCredit follows a send that set the protocol's NeedsCredit. A program that only sends reads no frames otherwise.
func (c *Core) ReadCredit() {
	c.Eager.NeedsCredit = false
	c.readFrames()
	if c.Eager.Queued%(eager.CreditTurn*uint(1+c.Outbox.Blocked)) == 0 {
		c.flush(c.Outbox.Blocked)
	}
}

// flush visits the peers that have been blocked longest, sends what there is now room for, and reports whether that was anything.
func (c *Core) flush(peers int) bool {
	before := c.Outbox.Frames
	for range min(peers, c.Outbox.Blocked) {
		to, senders := c.Outbox.Next()
		if senders == 0 {
			continue
		}
		if c.Eager.Resume(to); senders&outbox.Staging != 0 {
			c.Rendezvous.Resume(to)
		}
		if senders >= outbox.FirstHandler {
			goruntime.Enter(func() { c.Active.Resume(to, senders) })
		}
	}
	return c.Outbox.Frames != before
}

// hasWork reports whether there may be work that no frame triggers.
func (c *Core) hasWork() bool {
	return c.Outbox.Blocked > 0 || c.Tasks.HasWork() || c.Rendezvous.HasChunks()
}

// work does a bounded amount of that, and reports whether any was possible. If not, it has kept the lock.
func (c *Core) work(byHelper bool) bool {
	unvisited := c.Outbox.Blocked - peersInTurn
	return c.workInTurn(byHelper) || unvisited > 0 && c.flush(unvisited)
}

// workInTurn visits only a few of the blocked peers, and may miss one that has room.
func (c *Core) workInTurn(byHelper bool) bool {
	did := c.Outbox.Blocked > 0 && c.flush(peersInTurn)
	did = c.Tasks.HasWork() && c.Tasks.Work() || did
	return c.Rendezvous.HasChunks() && c.Rendezvous.CopyChunk(byHelper) || did
}

// Step has a caller do a bounded amount of work of every kind. Unless it returns true, it has kept the lock.
func (c *Core) Step() (did bool) {
	goruntime.Inline(func() {
		if c.hasWork() || c.Tasks.HasSetAside() || c.Router.Networked() || c.Router.Host.Ready() {
			did = c.step()
		}
	})
	return did
}

func (c *Core) step() bool {
	did := c.readFrames()
	did = c.Tasks.HasSetAside() && c.Tasks.AdvanceSetAside() || did
	return c.hasWork() && c.work(false) || did
}

// Quiet reports whether the rank has nothing in hand that may yet end some rank's call. It needs the runtime.
func (c *Core) Quiet() bool {
	if c.Rendezvous.HasChunks() || c.Rendezvous.CopiesUnderWay > 0 || c.Tasks.Busy() || c.Eager.Flow.Offering() || !c.Router.Drained() {
		return false
	}
	for to, senders := range c.Outbox.All {
		if senders&^(active.Diagnosis|outbox.Protocol) != 0 || c.Outbox.Congested(to) || c.Eager.Flow.Backlogged(to) && !c.Eager.Flow.Starving(to) {
			return false
		}
	}
	return true
}

// Idle is Quiet, with nothing at all waiting for room but the messages of diagnosis.
func (c *Core) Idle() bool {
	for _, senders := range c.Outbox.All {
		if senders&^active.Diagnosis != 0 {
			return false
		}
	}
	return c.Quiet()
}
