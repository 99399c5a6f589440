package progress

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport/runqueue"
)

// With more ranks than cores, whoever can end a wait may need the waiter's core. A yield is the cheapest way to hand it
// over, but it still costs as much as hundreds of polls, and the core goes to the next in line, who may have nothing to
// do either. So where all ranks share memory, they keep count of each core's run queue, and a rank that waits:
//
//  1. Yields if a rank on its core has something to do. Otherwise it first keeps the core for a moment.
//  2. Sleeps once it has had several short rounds in vain beside such ranks, which takes it out of their way.
//  3. Moves to another core if the ranks are spread unevenly.
//  4. Does not yield on a contested core. It sleeps, and if it waits often it moves away.

const (
	// A rank sleeps after this many turns in the way, times the ranks for each core. The more there are, the more rounds an
	// ordinary wait takes, and the more their wake-ups would upset the balance.
	turnsBeforeSleep = 2
	// A rank keeps a core that no other needs for a few turns' time. The counts may be wrong, and know of no other job.
	longestHold = 10 * time.Microsecond
	// After a switch the caches are cold, and the clock alone costs a tenth of a turn.
	yieldsBetweenClocks = 16
	// A rank asks this often where it runs, and considers a move.
	placementPeriod = time.Millisecond
	// A rank leaves a contested core after this many waits in a row, each within a slice of the last.
	waitsBeforeLeaving = 4
)

// crowd is the state of a rank that shares its core.
type crowd struct {
	// Yields, Sleeps and Moves count how often a call gave up the core for a turn, slept, and changed cores.
	Yields, Sleeps, Moves int64

	counted  bool // the rank is in the run queues
	member   runqueue.Member
	cpus     []int // that have the queues, in rising order
	placedAt time.Duration

	mostTurnsInTheWay int

	wokeAt     time.Duration // from the last sleep on a contested core, until the next wait that is timed
	closeWaits int
}

func (c *Core) joinCrowd() {
	// Frames from the network clear no mark, and goroutines have no core of their own.
	if !c.crowded || c.Config.InProcess || c.Router.Networked() {
		return
	}
	if c.cpus = c.Router.Host.Cores(); len(c.cpus) > 0 && len(c.cpus) < c.Config.Size {
		c.mostTurnsInTheWay = int(turnsBeforeSleep * c.Config.Crowding)
		c.counted, c.member = true, c.Router.Host.JoinRunQueues(c.currentCore(), len(c.cpus))
	}
}

// currentCore returns an index in cpus, even if the program has since been given other CPUs.
func (c *Core) currentCore() int {
	core, _ := slices.BinarySearch(c.cpus, cpuset.Current())
	return min(core, len(c.cpus)-1)
}

// idleInCrowd is idle for a rank that is counted. Room in a ring clears no mark, so one that waits for that stays ready.
func (c *Core) idleInCrowd(g *Goal, idle *idleness, seen uint64) {
	switch marks := c.Outbox.Blocked == 0; {
	case marks && !c.member.Idle():
		c.showIfTransferring()
		c.member.SetIdle()
	case marks && idle.turnsInTheWay < c.mostTurnsInTheWay && c.spin > 0 && !c.skipSpin && c.yieldsUntimed():
		idle.turnsInTheWay++
		idle.hasYielded = true
		c.yield()
	default:
		c.idleByTheClock(g, idle, seen, marks)
	}
}

// yieldsUntimed reports whether a rank on this core has something to do, and may have the core with no look at the clock.
func (c *Core) yieldsUntimed() bool {
	queue := c.member.Queue()
	return queue.AnyReady() && !queue.Slow() && (c.Yields+int64(c.Config.Rank))%yieldsBetweenClocks != 0
}

func (c *Core) idleByTheClock(g *Goal, idle *idleness, seen uint64, marks bool) {
	now, queue := goruntime.Now(), c.member.Queue()
	if idle.since == 0 {
		idle.since = now
		c.showIfTransferring()
	}
	waited, wanted := now-idle.since, queue.AnyReady()
	// A rank stays awake for a peer that may need a second nudge, which would otherwise have to wait for the tick.
	early := marks && !idle.nudges && idle.turnsInTheWay >= c.mostTurnsInTheWay
	if early {
		c.nudge()
		early, idle.nudges = !c.Outbox.Unsettled, c.Outbox.Unsettled
	}
	switch {
	case queue.Contested(now):
		c.avoidContest(g, seen, now)
		*idle = idleness{}
	case early || waited >= c.spin || c.skipSpin:
		c.sleepInCrowd(g, seen, now)
		*idle = idleness{}
	case !wanted && !idle.hasYielded && waited < longestHold:
		c.LetOthersIn()
	default:
		if waited >= c.Scaled(lastingWait) {
			c.listPoller(g)
			c.nudge()
		}
		// Beside long turns a vain one costs little, and a sleeper would interrupt them for each message.
		if idle.hasYielded = true; wanted && !queue.Slow() {
			idle.turnsInTheWay++
		}
		turn := c.endTurn(now, false)
		c.Unlock()
		turn.giveUp()
		c.Lock()
	}
}

func (c *Core) sleepInCrowd(g *Goal, seen uint64, now time.Duration) {
	c.member.FallAsleep(now)
	c.sleep(g, seen)
	c.member.WakeUp()
	c.member.SetCore(c.currentCore())
}

// avoidContest stays where the program computes for long, because it then gets its fair share of the core.
func (c *Core) avoidContest(g *Goal, seen uint64, now time.Duration) {
	if c.wokeAt != 0 {
		if c.closeWaits++; now-c.wokeAt >= runqueue.ShortestSlice {
			c.closeWaits = 0
		}
	}
	if c.closeWaits >= waitsBeforeLeaving {
		if cpu := c.nextCPU(now, true); cpu != sameCPU {
			c.wokeAt = 0
			c.Unlock()
			turnEnd{cpu: cpu}.giveUp()
			c.Lock()
			return
		}
	}
	c.sleepInCrowd(g, seen, now)
	c.wokeAt = goruntime.Now()
}

const sameCPU = -1

// nextCPU returns the one to which the rank must now move, since it is counted there, or sameCPU.
func (c *Core) nextCPU(now time.Duration, leaves bool) int {
	if now-c.placedAt < placementPeriod || !c.member.AllJoined() {
		return sameCPU
	}
	c.placedAt = now
	c.member.FindOn(c.currentCore(), now)
	core, found := c.member.Better(now)
	if leaves && c.member.Queue().Contested(now) {
		core, found = c.member.Uncontested(now)
	}
	if found {
		goruntime.Enter(func() { found = cpuset.Allows(c.cpus[core]) })
	}
	if !found {
		return sameCPU
	}
	c.member.SetCore(core)
	c.Moves++
	return c.cpus[core]
}

// A turnEnd is a move or a yield, which is decided under the lock and made without it.
type turnEnd struct {
	cpu   int
	queue *runqueue.Queue // if the yield is timed
	now   time.Duration
}

func (c *Core) endTurn(now time.Duration, leavesContest bool) turnEnd {
	cpu := c.nextCPU(now, leavesContest)
	if c.wokeAt = 0; cpu == sameCPU {
		c.Yields++
	}
	if !c.member.AllJoined() {
		return turnEnd{cpu: cpu}
	}
	return turnEnd{cpu, c.member.Queue(), now}
}

func (t turnEnd) giveUp() {
	switch {
	case t.cpu != sameCPU:
		goruntime.Enter(func() { cpuset.Move(t.cpu) })
	case t.queue == nil:
		goruntime.YieldCore()
	default:
		t.queue.BeginYield(t.now)
		goruntime.YieldCore()
		t.queue.EndYield(t.now, goruntime.Now())
	}
}
