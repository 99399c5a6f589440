package progress

import (
	"fmt"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// While no call polls, the helper does the work. Waking it costs microseconds on the program's own core,
// which is wasted on a program that is just about to wait. So three things wake it, each cheaper and later:
//
//  1. At once, when a large request is started by a program that computed after starting its last one.
//  2. A nudge from a peer that has waited a moment for this rank.
//  3. A tick, which runs while calls leave work behind. When they stop, so does the tick, and then every
//     frame wakes the helper. So an idle rank costs nothing, and nothing is ever left undone.
//
// A frame from another host wakes the helper whenever the network is watched, and the tick runs while it is not.

const fastestTick, slowestTick = 2 * time.Millisecond, 16 * time.Millisecond

// background is the state of the helper and the tick.
type background struct {
	covered              bool // ticking, with no call asleep, so that a call can just unlock
	ticking              bool
	deferred             bool // the helper was woken, and left the work to a call
	helperArmedForFrames bool // frames wake the helper
	computes             bool
	departed             time.Duration // when a call left a large request behind; zero once one has waited
	stayUntil            time.Duration
	presence             *atomic.Uint32

	tickAlarm             Alarm
	tickEvery, tickAtMost time.Duration
	ticksMissed           atomic.Uint32
	activityAtTick        uint64
	helperDone            chan struct{}
}

func (c *Core) startHelper() {
	c.presence, c.computes = c.Router.Host.Presence(int32(c.Config.Rank)), true
	c.tickAlarm.Ring, c.tickEvery = c.tick, c.Scaled(fastestTick)
	// A rank on another host cannot nudge, so the tick stays fast, unless it would take cores from other ranks.
	if c.tickAtMost = c.Scaled(slowestTick); c.Router.Networked() && !c.crowded {
		c.tickAtMost = c.tickEvery
	}
	c.helperDone = make(chan struct{})
	c.Router.Arm(transport.Helper, transport.OnNudge)
	c.Router.Watch()
	go c.help()
}

// Ended returns a channel that is closed soon after the rank fails or is closed.
func (c *Core) Ended() <-chan struct{} { return c.helperDone }

func (c *Core) wakeSleepers() {
	c.Router.Wake(transport.Caller)
	c.Router.Wake(transport.Helper)
}

func (c *Core) startTicking() {
	if !c.ticking && c.Err == nil {
		c.ticking = true
		goruntime.Enter(func() { c.tickAlarm.Set(c.tickEvery) })
	}
}

// activity changes as long as the program makes calls that may leave work behind.
func (c *Core) activity() uint64 {
	calls := uint64(c.Requests.Clock) + c.vainPolls
	if c.Router.Networked() {
		calls += uint64(c.Eager.Sent.Messages)
	}
	return calls
}

// tick takes the program's core for a moment, so it slows down while the program keeps calling.
func (c *Core) tick() {
	if !c.TryLock() {
		// A call is at work, and getting in costs it more than a tick is worth. But a call that is never
		// idle nudges nobody, so every other time the tick insists.
		if c.ticksMissed.Add(1)%2 != 0 {
			time.AfterFunc(c.tickAtMost, c.tick)
			return
		}
		c.Lock()
	}
	if c.Err != nil {
		c.Unlock()
		return
	}
	active := c.activity() != c.activityAtTick
	c.activityAtTick, c.ticking, c.covered = c.activity(), false, false
	c.Outbox.Unsettled = c.Router.Nudge()
	wake := false
	if !c.polling {
		h, _ := c.Router.Next()
		wake = h != nil || c.hasWork() || !active && c.Requests.Pending > 0
		c.deferred = false
		if !active && !wake {
			c.Router.Watch()
		}
	}
	if c.tickEvery = min(2*c.tickEvery, c.tickAtMost); !active && !c.Outbox.Unsettled {
		c.tickEvery = c.Scaled(fastestTick)
	}
	if active && !c.polling || c.Outbox.Unsettled || c.unwatched() {
		c.startTicking()
	}
	c.Unlock()
	if wake {
		c.Router.Wake(transport.Helper)
	}
}

func (c *Core) help() {
	defer close(c.helperDone)
	goruntime.ExpectFaults()
	defer c.ReportBadBuffer()
	if len(c.Config.SpareCores) > 0 {
		runtime.LockOSThread()               // never undone, so the thread ends with the goroutine
		_ = cpuset.Bind(c.Config.SpareCores) // if that is not allowed, it shares the rank's
	}
	for {
		c.Router.Sleep(transport.Helper)
		c.Lock()
		c.helpUntilIdle()
		if c.Err != nil {
			c.Unlock()
			return
		}
		c.resumeTrimming()
		c.handOver(false, true)
	}
}

// ReportBadBuffer is deferred by a goroutine that touches a C program's buffers, which should hear of a bad one in one line.
func (c *Core) ReportBadBuffer() {
	cause := recover()
	if fault, ok := cause.(interface{ Addr() uintptr }); ok {
		c.Config.Fatal(fmt.Sprintf("the buffer of a pending request includes address %#x, which is not accessible", fault.Addr()))
	}
	if cause != nil {
		panic(cause)
	}
}

// helpUntilIdle goes on until there is no work or a call takes over, and leaves the helper armed.
func (c *Core) helpUntilIdle() {
	var idleSince time.Duration
	for c.Err == nil && !c.polling {
		if c.helperStep() {
			idleSince = 0
			c.LetOthersIn()
			continue
		}
		if c.expectsMore(&idleSince) || c.stays() {
			continue
		}
		level := c.helperLevel()
		c.helperArmedForFrames = level > transport.OnNudge
		c.Router.Arm(transport.Helper, level)
		if !c.helperStep() {
			c.Router.Watch()
			if c.Outbox.Unsettled && !c.crowded {
				c.Router.Nudge()
			}
			return
		}
		c.Router.Arm(transport.Helper, transport.Awake)
	}
	// The call may return before it reaches whatever woke the helper; then the tick finds it.
	c.deferred, c.helperArmedForFrames = true, false
	c.Router.Arm(transport.Helper, transport.OnNudge)
}

func (c *Core) helperStep() bool {
	did := c.readUnattended()
	return c.work(true) || did
}

func (c *Core) readUnattended() bool {
	c.Rendezvous.Unattended = true
	did := c.readFrames()
	c.Rendezvous.Unattended = false
	return did
}

// expectsMore has the helper spin a moment in the middle of a staged transfer, whose next frame or room is
// nearer than a sleep and a wake-up.
func (c *Core) expectsMore(idleSince *time.Duration) bool {
	if !c.spins || c.Outbox.Blocked == 0 && (c.Rendezvous.Receiving == 0 || c.Rendezvous.Attaching()) {
		return false
	}
	if *idleSince == 0 {
		*idleSince = goruntime.Now()
	}
	c.LetOthersIn()
	return goruntime.Now()-*idleSince < min(patience, c.spin)
}

// Stay says whether a peer's next active message is only a round trip away. If so the helper spins for it: on a core
// where the program computes, each wake-up may have to wait for the kernel's next tick.
func (c *Core) Stay(stay bool) {
	const roundTrip = 500 * time.Microsecond // enough for a peer that has gone to sleep meanwhile
	if c.stayUntil = 0; stay && c.spins {
		c.stayUntil = goruntime.Now() + min(roundTrip, c.spin)
	}
}

func (c *Core) stays() bool {
	if c.stayUntil == 0 {
		return false
	}
	if c.LetOthersIn(); goruntime.Now() >= c.stayUntil {
		c.stayUntil = 0
	}
	return true
}

// helperLevel returns what should wake the helper from now on.
func (c *Core) helperLevel() transport.WakeLevel {
	switch {
	case c.Requests.Pending == 0 && c.Outbox.Blocked == 0:
		return transport.OnNudge
	case !c.ticking:
		return transport.OnAnything
	case c.departed != 0 || c.Rendezvous.Receiving > 0 || c.Outbox.Blocked > 0:
		return c.levelWhenBusy()
	}
	return transport.OnNudge
}

func (c *Core) levelWhenBusy() transport.WakeLevel {
	if c.Tasks.Running() {
		return transport.OnAnything
	}
	return transport.OnUrgent
}
