package progress

import (
	"runtime"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A test or probe that finds nothing cannot tell whether its program has other work, or will only ask again until a rank
// that needs this core has answered. So a rank that shares its core yields after a number of such polls. The number
// falls when a yield brings something, and rises when it does not.

const (
	// The most that a tight loop wastes is a fraction of a turn.
	fewestPolls, mostPolls = 2, 64
	// A poll of the network is a system call.
	mostNetworkPolls = 4
)

// emptyPolls paces the yields of tests and probes.
type emptyPolls struct {
	pollsLeft, pollsInTurn int
	yieldedInPoll          bool
	eventsAtPoll           uint64        // when pollsLeft was set
	holdingSince           time.Duration // zero unless polls are keeping a core that no other rank needs
}

// LeaveEmptyHanded is Leave for a test or probe that found nothing.
func (c *Core) LeaveEmptyHanded() {
	goruntime.InlineOuter(func() {
		c.vainPolls++
		if c.SamplePolls || c.Outbox.Unsettled {
			c.attendToPoll()
		}
		if c.sharesCore || c.Workers.Load() > 0 {
			c.leaveAndGiveWay()
		} else {
			c.Leave()
		}
	})
}

func (c *Core) attendToPoll() {
	if c.SamplePolls {
		c.samplePoll()
	}
	if c.Outbox.Unsettled && !c.crowded {
		c.nudgeSometimes()
	}
}

func (c *Core) nudgeSometimes() {
	if now := goruntime.Now(); now-c.nudged > patience {
		c.nudged, c.Outbox.Unsettled = now, c.Router.Nudge() || c.Outbox.Blocked > 0
	}
}

// leaveAndGiveWay is Leave where a rank or a worker may be waiting for this thread's core.
func (c *Core) leaveAndGiveWay() {
	switch c.pollsLeft--; {
	case c.Workers.Load() > 0:
		c.Leave()
		goruntime.Enter(runtime.Gosched) // a worker may need the P, which the kernel cannot see
		c.yieldUnlocked()
	case c.pollsLeft > 0 || !c.renewPolls():
		c.Leave()
	case !c.counted || c.yieldsUntimed():
		c.Yields++
		c.holdingSince, c.yieldedInPoll = 0, true
		c.Leave()
		c.yieldUnlocked()
	default:
		c.leaveByTheClock()
	}
}

// renewPolls grants more when none is left, and reports whether the rank's turn is over.
func (c *Core) renewPolls() (over bool) {
	eventful, most := c.Requests.Events != c.eventsAtPoll, mostPolls
	if c.Router.Networked() {
		most = mostNetworkPolls
	}
	if c.yieldedInPoll && eventful {
		c.pollsInTurn /= 4
	} else if c.yieldedInPoll {
		c.pollsInTurn *= 2
	}
	c.pollsInTurn = min(max(c.pollsInTurn, fewestPolls), most)
	c.pollsLeft, c.eventsAtPoll, c.yieldedInPoll = c.pollsInTurn, c.Requests.Events, false
	switch {
	case eventful:
		c.holdingSince = 0
	case c.counted && c.Outbox.Blocked == 0 && !c.member.Idle():
		c.member.SetIdle()
		c.pollsLeft = 1 // the last look
	default:
		over = true
	}
	return over
}

func (c *Core) leaveByTheClock() {
	now := goruntime.Now()
	if c.holdingSince == 0 {
		c.holdingSince = now
	}
	if !c.member.Queue().AnyReady() && now-c.holdingSince < longestHold {
		c.pollsLeft = fewestPolls
		c.Leave()
		return
	}
	c.holdingSince, c.yieldedInPoll, c.pollsLeft = 0, true, c.pollsInTurn
	turn := c.endTurn(now, true)
	c.Leave()
	turn.giveUp()
}
