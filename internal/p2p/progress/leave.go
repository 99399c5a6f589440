package progress

import (
	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Leave ends a call: it unlocks, and sees to it that whatever the call left behind will be done.
func (c *Core) Leave() {
	goruntime.Inline(func() {
		if c.covered || c.Requests.Pending|c.Outbox.Blocked == 0 && !c.deferred && !c.asleep && !c.trimPaused && !c.Router.Networked() {
			c.Unlock()
		} else {
			c.leaveUncovered()
		}
	})
}

func (c *Core) leaveUncovered() {
	c.resumeTrimming()
	if left := c.Requests.Pending|c.Outbox.Blocked != 0 || c.deferred || c.unwatched(); c.asleep || left && !c.ticking {
		c.handOver(left, true)
		return
	}
	c.covered = c.ticking
	c.Unlock()
}

// LeaveInBackground is Leave for the library's timers and goroutines. They must not keep the tick going for ever, and
// what they fail to send wakes a sleeping caller by itself, once there is room.
func (c *Core) LeaveInBackground() { c.handOver(false, false) }

func (c *Core) handOver(tick, madeWork bool) {
	if tick || c.Outbox.Unsettled || c.unwatched() {
		c.startTicking()
	}
	wake := c.asleep && (c.Requests.Events != c.eventsAtSleep || madeWork && c.hasWork())
	c.Unlock()
	if wake {
		c.Router.Wake(transport.Caller)
	}
}

// unwatched reports whether a frame from another host could go unnoticed without the tick.
func (c *Core) unwatched() bool { return !c.Router.Watched() && !c.polling }

// Unsettled has the router's Nudge called in a moment.
func (c *Core) Unsettled() {
	c.Outbox.Unsettled = true
	c.startTicking()
}

// LeaveStarted is Leave for a call that started a request. If that is large, and the program computed after starting
// its last large one, the helper takes over at once.
func (c *Core) LeaveStarted(large bool) {
	goruntime.Inline(func() {
		if c.covered && !large {
			c.Unlock()
		} else {
			c.leaveStarted(large)
		}
	})
}

func (c *Core) leaveStarted(large bool) {
	if !large {
		c.Leave()
		return
	}
	wake := false
	if c.computes && !c.crowded && !c.polling && c.Requests.Pending > 0 {
		c.helperArmedForFrames = true
		c.Router.Rearm(c.levelWhenBusy())
		c.readUnattended()
		wake = c.hasWork()
	}
	c.departed = goruntime.Now()
	c.showPresence()
	c.Leave()
	if wake {
		c.Router.Wake(transport.Helper)
	}
}

// Computes reports whether the program computed after it started its last large request.
func (c *Core) Computes() bool { return c.computes }

// Return begins a call that waits for requests or tests them.
func (c *Core) Return() {
	if c.departed != 0 {
		c.noteReturn()
	}
}

func (c *Core) noteReturn() {
	c.computes, c.departed = goruntime.Now()-c.departed > patience, 0
	c.showPresence()
}

func (c *Core) showPresence() {
	presence := transport.Away
	if c.showsWaiting {
		presence = transport.Waiting
	} else if c.departed != 0 {
		presence = transport.Expecting
	}
	cacheline.Release(c.presence, presence)
}
