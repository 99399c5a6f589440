package progress

import (
	"runtime"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A call that has to wait does the rank's work meanwhile. With several, one polls and the others park.
// The one that polls spins, and then arms its doorbell, looks once more, and sleeps in the kernel.

// A Goal is what ends a wait: any of the requests finishing, a probe's match, or Stop closing.
type Goal struct {
	Requests []request.Handle
	// More is how many further messages the call may soon want, and NeedsAll says that it cannot return without them.
	// Messages are cheaper to read together.
	More     int
	NeedsAll bool
	Probing  bool
	Pattern  match.Key
	Stop     <-chan struct{}
	Expires  bool // Stop closes at a deadline

	// Pending says that the caller has just seen that the goal is not reached.
	Pending bool

	// Done is set to the index of the first request that has finished, or -1.
	Done int

	waiter uint32 // its number, once the wait has lasted
}

const (
	spinsBetweenClocks = 16
	// After this long in vain a caller wakes the peers that it waits for, and from then on offers its core to other threads.
	patience = 20 * time.Microsecond
	// After this long it is listed as blocked.
	lastingWait = time.Millisecond
	// Goroutines that share a process yield this often, and then sleep, which is cheap for them.
	inProcessYields = 3
)

// Block returns when the goal is reached or the rank has failed. It gives up the lock meanwhile.
func (c *Core) Block(g *Goal) error {
	if (!g.Pending || c.Buffering || c.Tasks.HasSetAside() || c.Err != nil) && c.reached(g) {
		return c.Err
	}
	if c.counted && c.turnForReceives(g) {
		return c.Err
	}
	observed := c.Requests.Observer != nil
	var observation int
	if observed {
		observation = c.beginObserving(g)
	}
	for {
		if bystander := c.Workers.Load() > 0 && c.leftToWorker(g); c.polling || bystander {
			if c.park(g, bystander); !c.reached(g) {
				continue
			}
		} else {
			c.poll(g)
		}
		break
	}
	if g.waiter != 0 {
		c.unlist(g)
	}
	if c.parked > 0 && !c.polling {
		c.promote()
	}
	if observed {
		c.endObserving(g, observation)
	}
	return c.Err
}

// onlyFinished is a quick test that implies reached: the goal is one request, and that has finished.
func (c *Core) onlyFinished(g *Goal) (finished bool) {
	goruntime.InlineOuter(func() {
		if len(g.Requests) == 1 {
			r := c.Requests.Lookup(g.Requests[0])
			g.Done, finished = 0, r != nil && r.Flags&request.Finished != 0
		}
	})
	return finished
}

func (c *Core) reached(g *Goal) bool {
	if c.Tasks.HasSetAside() {
		c.Tasks.AdvanceSetAside()
	}
	if c.Buffering {
		c.unblock(g.Requests)
	}
	switch {
	case c.Err != nil:
		return true
	case g.Probing:
		_, _, found := c.Eager.Probe(g.Pattern)
		return found
	}
	var active bool
	g.Done, active = c.Requests.FirstDone(g.Requests)
	return g.Done >= 0 || !active || g.Stop != nil && stopped(g)
}

func stopped(g *Goal) (closed bool) {
	goruntime.Enter(func() {
		select {
		case <-g.Stop:
			closed = true
		default:
		}
	})
	return closed
}

// leftToWorker reports whether a goal is the end of one of the library's goroutines. Its caller then parks and never
// polls: the goroutine polls whenever it waits, and would otherwise have to be woken for each of its messages.
func (c *Core) leftToWorker(g *Goal) bool {
	if len(g.Requests) != 1 {
		return false
	}
	id, r, state := c.Requests.Resolve(g.Requests[0])
	return state == request.Pending && r.Kind == request.Manual && c.Requests.Operation(id).Worked
}

func (c *Core) poll(g *Goal) {
	c.polling = true
	if c.helperArmedForFrames {
		c.helperArmedForFrames = false
		c.Router.Rearm(transport.OnNudge)
	}
	var idle idleness
	for seen, frames := c.Requests.Events, 0; ; {
		if n := c.read(max(1, min(1+g.More, c.Requests.Pending, framesInTurn)), g.NeedsAll && c.spins); n > 0 {
			idle = idleness{}
			if frames += n; frames%framesInTurn < n {
				c.takeTurn(g, frames)
			}
		} else if c.hasWork() && c.workWhileWaiting() {
			idle = idleness{}
			c.LetOthersIn()
		} else if c.counted {
			c.idleInCrowd(g, &idle, seen)
		} else {
			c.idle(g, &idle, seen)
		}
		if c.Requests.Events != seen {
			if seen = c.Requests.Events; c.onlyFinished(g) || c.reached(g) {
				break
			}
		}
	}
	if c.polling = false; c.counted {
		c.member.SetReady()
	}
	if c.showsWaiting {
		c.showWaiting(false)
	}
}

// takeTurn keeps a steady flow of frames from starving everything else.
func (c *Core) takeTurn(g *Goal, frames int) {
	c.showIfTransferring()
	c.workInTurn(false)
	c.LetOthersIn()
	if frames >= 64*framesInTurn {
		c.listPoller(g)
	}
}

func (c *Core) workWhileWaiting() bool {
	c.showIfTransferring()
	return c.work(false)
}

// showIfTransferring tells peers that this rank needs no waking and will copy. Small messages are spared the cost.
func (c *Core) showIfTransferring() {
	if !c.showsWaiting && c.Rendezvous.Sending|c.Rendezvous.Receiving != 0 {
		c.showWaiting(true)
	}
}

func (c *Core) showWaiting(waiting bool) {
	c.showsWaiting = waiting
	c.showPresence()
}

// idleness is how long a caller has polled in vain.
type idleness struct {
	spins   int
	since   time.Duration
	yielded time.Duration // after since

	// These are for a rank that is counted in the run queues.
	turnsInTheWay int // that ended with a yield to a rank that had something to do
	hasYielded    bool
	nudges        bool // a peer has yet to read something urgent
}

func (c *Core) idle(g *Goal, idle *idleness, seen uint64) {
	idle.spins++
	if c.spins && idle.spins%spinsBetweenClocks != 0 {
		c.Router.Spin(!c.hasWork())
		c.LetOthersIn()
		return
	}
	now := goruntime.Now()
	if idle.since == 0 {
		idle.since = now
		c.showIfTransferring()
	}
	switch waited := now - idle.since; {
	case waited >= c.spin || c.skipSpin || c.Config.InProcess && idle.spins > inProcessYields:
		c.sleep(g, seen)
		*idle = idleness{}
	case c.sharesCore:
		// Whoever can end the wait needs the core, and a turn of the run queue is far cheaper than a wake-up.
		if waited >= c.Scaled(lastingWait) {
			c.listPoller(g)
			c.nudge()
		}
		c.yield()
	case waited >= idle.yielded+patience:
		if idle.yielded = waited; waited >= lastingWait || now < c.ListAtOnceUntil {
			c.listPoller(g)
		}
		c.nudge()
		c.yield()
	}
}

// nudge wakes the peers that this rank waits for.
func (c *Core) nudge() {
	if c.Outbox.Unsettled {
		c.Outbox.Unsettled = c.Router.Nudge()
	}
}

// yield lets whatever else is ready run on this core.
func (c *Core) yield() {
	c.Yields++
	c.Unlock()
	c.yieldUnlocked()
	c.Lock()
}

func (c *Core) yieldUnlocked() {
	if c.Config.InProcess {
		goruntime.Enter(runtime.Gosched)
	} else {
		goruntime.YieldCore()
	}
}

// sleep returns at once if there is work, or if there were events since seen.
func (c *Core) sleep(g *Goal, seen uint64) {
	c.skipSpin = false
	c.listPoller(g)
	c.Router.Arm(transport.Caller, transport.OnAnything)
	if !c.Step() && c.Requests.Events == seen {
		if c.nudge(); c.Outbox.Unsettled {
			c.startTicking()
		}
		c.asleep, c.covered, c.eventsAtSleep = true, false, seen
		c.Sleeps++
		c.Unlock()
		c.Router.Sleep(transport.Caller)
		c.Lock()
		c.asleep = false
	}
	c.Router.Arm(transport.Caller, transport.Awake)
}

// Test takes a step for a call that tests requests, and reports whether any of them may have finished.
func (c *Core) Test(requests []request.Handle) (eventful bool) {
	goruntime.InlineOuter(func() {
		seen := c.Requests.Events
		c.Return()
		c.Step()
		if c.showsTests() {
			c.showTests(requests)
		}
		eventful = c.Requests.Events != seen
	})
	return eventful
}
