package engine

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// While no caller polls, the helper does the work. Waking it costs microseconds on the program's own core,
// which is wasted on a program that is just about to wait. So three things wake it, each cheaper and later:
//
//  1. At once, when a large request is started by a program that computed after starting its last one.
//  2. A nudge from a peer that has waited a moment for this rank.
//  3. A tick, which runs while calls leave work behind. When they stop, so does the tick, and then every
//     frame wakes the helper. So an idle rank costs nothing, and nothing is ever left undone.
//
// A frame from another host wakes the helper whenever the network is watched, and the tick runs while it is not.

const (
	// worthWaking is the size of message whose copying takes longer than waking the helper.
	worthWaking              = 64 << 10
	fastestTick, slowestTick = 2 * time.Millisecond, 16 * time.Millisecond
)

type progress struct {
	polling       bool // a caller is in poll
	asleep        bool // and in the kernel
	ticking       bool
	covered       bool // ticking and not asleep, so that a call can just leave
	unsettled     bool // a peer may need a nudge, or frames lack room
	deferred      bool // the helper was woken, and left the work to a caller
	unattended    bool // the work in hand is for a program that computes
	computes      bool // it did so after the last large request that it started
	helperAlert   bool // frames wake the helper
	showsWaiting  bool
	presence      *atomic.Uint32
	crowded       bool
	departed      time.Duration // when a call left a large request behind; zero once one has waited
	stayUntil     time.Duration // see Port.Stay
	eventsAtSleep uint64
	queued        uint // sends that went into a backlog
	lingers       int  // how often a call lingers for a frame before it does any bookkeeping
	quickSpins    int  // for WaitFor

	waiters, idleWaiters []*waiter
	parked, probers      int
	promoted             int

	ticker          *time.Timer
	tickEvery, spin time.Duration
	tickAtMost      time.Duration
	ticksMissed     atomic.Uint32
	activityAtTick  uint64
	helperDone      chan struct{}

	starvingPeers int
	starvingSince time.Duration
}

func (e *Engine) startProgress() {
	e.presence = e.host.Presence(int32(e.config.Rank))
	e.crowded, e.computes = e.config.Crowding > 1, true
	if !e.crowded && !e.config.InProcess && e.config.Settings.Spin > 0 {
		e.lingers, e.quickSpins = 16, 512
	}
	e.tickEvery, e.spin = e.scaled(fastestTick), e.scaled(e.config.Settings.Spin)
	// A rank on another host cannot nudge, so the tick stays fast, unless it would take cores from other ranks.
	if e.tickAtMost = e.scaled(slowestTick); e.network != nil && !e.crowded {
		e.tickAtMost = e.tickEvery
	}
	e.longestNap, e.napsEarly = e.scaled(fastestTick)/4, e.crowded
	e.searchAlarm.ring, e.trimAlarm.ring = e.search, e.trim
	e.ticker = time.AfterFunc(time.Hour, e.tick)
	e.ticker.Stop()
	e.helperDone = make(chan struct{})
	e.transport.Arm(transport.Helper, transport.OnNudge)
	e.transport.Watch()
	go e.help()
}

// scaled stretches a delay by the time that a crowded rank may wait for a core.
func (e *Engine) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * max(1, e.config.Crowding))
}

func (e *Engine) hasChores() bool {
	return len(e.blocked)|len(e.watches)|int(e.copying.Head|e.ready.Head) != 0
}

// chores does a bounded amount of the work that no frame triggers, and reports whether any was possible.
func (e *Engine) chores(background bool) bool {
	unvisited := len(e.blocked) - peersInTurn
	return e.someChores(background) || unvisited > 0 && e.flush(unvisited)
}

// someChores visits only a few of the blocked peers, and may miss one that has room.
func (e *Engine) someChores(background bool) bool {
	did := len(e.blocked) > 0 && e.flush(peersInTurn)
	did = len(e.watches) > 0 && e.checkWatches() || did
	did = e.ready.Head != 0 && e.advanceTasks() || did
	return e.copying.Head != 0 && e.copyPiece(background) || did
}

// step does a bounded amount of work of every kind. Unless it returns true, it has kept the lock.
func (e *Engine) step() bool {
	did := e.readFrames()
	did = e.setAside.Head != 0 && e.advanceSetAside() || did
	return e.chores(false) || did
}

// leave ends a call: it unlocks, and sees to it that whatever the call left behind will be done.
func (e *Engine) leave() {
	if e.covered {
		e.unlock()
	} else {
		e.leaveUncovered()
	}
}

func (e *Engine) leaveUncovered() {
	e.resumeTrimming()
	if left := e.pending > 0 || len(e.blocked) > 0 || e.deferred || e.unwatched(); e.asleep || left && !e.ticking {
		e.handOver(left, true)
		return
	}
	e.covered = e.ticking
	e.unlock()
}

// leaveBackground is leave for the engine's timers. They must not keep the tick going for ever, and what
// they fail to send wakes a sleeping caller by itself, once there is room.
func (e *Engine) leaveBackground() { e.handOver(false, false) }

func (e *Engine) handOver(tick, madeChores bool) {
	if tick || e.unsettled || e.unwatched() {
		e.startTicking()
	}
	rouse := e.asleep && (e.events != e.eventsAtSleep || madeChores && e.hasChores())
	e.unlock()
	if rouse {
		e.transport.Rouse(transport.Caller)
	}
}

// leaveWith is leave for a call that started a request, which may be large.
func (e *Engine) leaveWith(large bool) {
	if large {
		e.depart()
	} else {
		e.leave()
	}
}

func (e *Engine) depart() {
	rouse := false
	if e.computes && !e.crowded && !e.polling && e.pending > 0 {
		e.helperAlert = true
		e.transport.Rearm(e.busyAlertness())
		e.unattended = true
		e.readFrames()
		e.unattended = false
		rouse = e.hasChores()
	}
	e.departed = e.now()
	e.showPresence()
	e.leave()
	if rouse {
		e.transport.Rouse(transport.Helper)
	}
}

func (e *Engine) noteReturn() {
	e.computes, e.departed = e.now()-e.departed > patience, 0
	e.showPresence()
}

// leavePoll is leave for a test or probe.
func (e *Engine) leavePoll(found bool) {
	if found {
		e.leave()
		return
	}
	e.noteVainPoll()
	// The rank that this one waits for may need its core, or its helper woken.
	if !e.crowded && e.unsettled && e.polledInVain-e.nudged > patience {
		e.nudged, e.unsettled = e.polledInVain, e.transport.Nudge() || len(e.blocked) > 0
	}
	yield, working := e.crowded || e.config.InProcess, e.workers.Load() > 0
	e.leave()
	if working {
		runtime.Gosched() // a goroutine of Go is queued on this P, where the kernel cannot see it
	}
	if yield || working {
		e.yieldUnlocked()
	}
}

func (e *Engine) startTicking() {
	if !e.ticking && e.err == nil {
		e.ticking = true
		e.ticker.Reset(e.tickEvery)
	}
}

func (e *Engine) activity() uint64 {
	calls := uint64(e.generation) + uint64(e.polledInVain)
	if e.network != nil {
		calls += uint64(e.stats.Eager.Messages)
	}
	return calls
}

// tick takes the program's core for a moment, so it slows down while the program keeps calling.
func (e *Engine) tick() {
	if !e.tryLock() {
		// A caller is at work, and getting in costs it more than a tick is worth. But a caller that is never
		// idle nudges nobody, so every other time the tick insists.
		if e.ticksMissed.Add(1)%2 != 0 {
			e.ticker.Reset(e.tickAtMost)
			return
		}
		e.lock()
	}
	active := e.activity() != e.activityAtTick
	e.activityAtTick, e.ticking, e.covered = e.activity(), false, false
	e.unsettled = e.transport.Nudge()
	rouse := false
	if !e.polling && e.err == nil {
		h, _ := e.transport.Next()
		rouse = h != nil || e.hasChores() || !active && e.pending > 0
		e.deferred = false
		if !active && !rouse {
			e.transport.Watch()
		}
	}
	if e.tickEvery = min(2*e.tickEvery, e.tickAtMost); !active && !e.unsettled {
		e.tickEvery = e.scaled(fastestTick)
	}
	if active && !e.polling || e.unsettled || e.unwatched() {
		e.startTicking()
	}
	e.unlock()
	if rouse {
		e.transport.Rouse(transport.Helper)
	}
}

func (e *Engine) help() {
	defer close(e.helperDone)
	goruntime.ExpectFaults()
	defer e.reportBadBuffer()
	if len(e.config.SpareCores) > 0 {
		runtime.LockOSThread()               // never undone, so the thread ends with the goroutine
		_ = cpuset.Bind(e.config.SpareCores) // if that is not allowed, it shares the rank's
	}
	for {
		e.transport.Sleep(transport.Helper)
		e.lock()
		e.work()
		if e.err != nil {
			e.unlock()
			return
		}
		e.resumeTrimming()
		e.handOver(false, true)
	}
}

// work goes on until there is none or a caller takes over, and leaves the helper armed.
func (e *Engine) work() {
	var idleSince time.Duration
	for e.err == nil && !e.polling {
		if e.helperStep() {
			idleSince = 0
			e.letOthersIn()
			continue
		}
		if e.expectsMore(&idleSince) || e.staysForService() {
			continue
		}
		level := e.alertness()
		e.helperAlert = level > transport.OnNudge
		e.transport.Arm(transport.Helper, level)
		if !e.helperStep() {
			e.transport.Watch()
			if e.unsettled && !e.crowded {
				e.transport.Nudge()
			}
			return
		}
		e.transport.Arm(transport.Helper, transport.Awake)
	}
	// The caller may return before it reaches whatever woke the helper; then the tick finds it.
	e.deferred, e.helperAlert = true, false
	e.transport.Arm(transport.Helper, transport.OnNudge)
}

func (e *Engine) helperStep() bool {
	e.unattended = true
	did := e.readFrames()
	e.unattended = false
	return e.chores(true) || did
}

// expectsMore has the helper spin a moment in the middle of a staged transfer, whose next frame or room is
// nearer than a sleep and a wake-up.
func (e *Engine) expectsMore(idleSince *time.Duration) bool {
	if e.crowded || e.config.InProcess || len(e.blocked) == 0 && (e.fetching == 0 || e.freeClaims != 1<<transport.Claims-1) {
		return false
	}
	if *idleSince == 0 {
		*idleSince = e.now()
	}
	e.letOthersIn()
	return e.now()-*idleSince < min(patience, e.config.Settings.Spin)
}

// alertness returns what should wake the helper from now on.
func (e *Engine) alertness() transport.Alertness {
	switch {
	case e.pending == 0 && len(e.blocked) == 0:
		return transport.OnNudge
	case !e.ticking:
		return transport.OnAnything
	case e.departed != 0 || e.fetching > 0 || len(e.blocked) > 0:
		return e.busyAlertness()
	}
	return transport.OnNudge
}

func (e *Engine) busyAlertness() transport.Alertness {
	if e.running > 0 {
		return transport.OnAnything
	}
	return transport.OnUrgent
}
