package engine

import (
	"runtime"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A caller that has to wait does the engine's work meanwhile. With several, one polls and the others park.
// The one that polls spins, and then arms its bell, looks once more, and sleeps in the kernel.

// A goal is what ends a wait: any of the requests finishing, a probe's match, or stop closing.
type goal struct {
	requests []Request
	probing  bool
	pattern  match.Key
	sources  []int32
	stop     <-chan struct{}
	expires  bool   // stop closes at a deadline
	observed bool   // the observer is timing it
	slot     uint32 // its waiter's, once the wait has lasted; a pointer would make requests escape
}

// A waiter is a call that has been blocked for more than a moment.
type waiter struct {
	requests []Request
	probing  bool
	pattern  match.Key
	sources  []int32

	slot       uint32 // in progress.waiters, counted from one
	active     bool
	parked     bool
	bystander  bool // it is not to be promoted
	wake       chan struct{}
	since      time.Duration
	generation uint32
	stoppable  bool
	expires    bool
	named      bool // stack is that of this wait
	stack      callers.Stack
}

// In a record's notify, this says that several waiters want it.
const notifyAll = notifyTask - 1

func (e *Engine) reached(g *goal) bool {
	if e.setAside.Head != 0 {
		e.advanceSetAside()
	}
	if e.allowance.Open() {
		e.rescueSends(g.requests)
	}
	if e.err != nil {
		return true
	}
	if g.probing {
		_, _, found := e.look(g.pattern)
		return found
	}
	if g.stop != nil {
		select {
		case <-g.stop:
			return true
		default:
		}
	}
	return e.anyFinished(g.requests)
}

// block returns when the goal is reached. It is called under the lock, and gives it up meanwhile.
func (e *Engine) block(g *goal) error {
	if e.observer != nil && !g.observed {
		return e.blockObserved(g)
	}
	for !e.reached(g) {
		bystander := e.leftToWorker(g)
		if !e.polling && !bystander {
			e.poll(g)
			break
		}
		e.park(g, bystander)
	}
	if g.slot != 0 {
		e.dismiss(e.waiters[g.slot-1])
	}
	if e.parked > 0 && !e.polling {
		e.promote()
	}
	return e.err
}

func (e *Engine) poll(g *goal) {
	e.polling = true
	if e.helperAlert {
		e.helperAlert = false
		e.transport.Rearm(transport.OnNudge)
	}
	var idle idleness
	for seen, frames := e.events, 0; ; {
		if h, payload := e.transport.Next(); h != nil {
			e.dispatch(h, payload)
			e.transport.Consume()
			idle = idleness{}
			if frames++; frames%framesInTurn == 0 {
				e.takeTurn(g, frames)
			}
		} else if e.hasChores() && e.waitingChores() {
			idle = idleness{}
			e.letOthersIn()
		} else {
			e.idle(g, &idle, seen)
		}
		if e.events != seen {
			if seen = e.events; e.reached(g) {
				break
			}
		}
	}
	e.polling = false
	if e.showsWaiting {
		e.showWaiting(false)
	}
}

// takeTurn keeps a steady flow of frames from starving everything else.
func (e *Engine) takeTurn(g *goal, frames int) {
	e.showIfTransferring()
	e.someChores(false)
	e.letOthersIn()
	if frames >= 64*framesInTurn {
		e.enlist(g)
	}
}

func (e *Engine) waitingChores() bool {
	e.showIfTransferring()
	return e.chores(false)
}

// showIfTransferring tells peers that this rank needs no nudge and will copy. Small messages are spared the cost.
func (e *Engine) showIfTransferring() {
	if !e.showsWaiting && e.announced|e.fetching != 0 {
		e.showWaiting(true)
	}
}

func (e *Engine) showWaiting(waiting bool) {
	e.showsWaiting = waiting
	e.showPresence()
}

func (e *Engine) showPresence() {
	presence := transport.Away
	if e.showsWaiting {
		presence = transport.Waiting
	} else if e.departed != 0 {
		presence = transport.Expecting
	}
	cacheline.Release(e.presence, presence)
}

func (e *Engine) waits(peer int32) bool { return e.host.Presence(peer).Load() == transport.Waiting }

// idleness is how long a caller has polled in vain.
type idleness struct {
	spins   int
	since   time.Duration
	yielded time.Duration // after since
}

const (
	spinsBetweenClocks = 16
	// After this long in vain a caller nudges its peers, and from then on offers its core to other threads.
	patience = 20 * time.Microsecond
	// Goroutines that share a process yield this often, and then sleep, which is cheap for them.
	inProcessYields = 3
)

func (e *Engine) idle(g *goal, idle *idleness, seen uint64) {
	idle.spins++
	if e.lingers > 0 && idle.spins%spinsBetweenClocks != 0 {
		e.transport.Linger(!e.hasChores())
		e.letOthersIn()
		return
	}
	now := e.now()
	if idle.since == 0 {
		idle.since = now
		e.showIfTransferring()
	}
	switch waited := now - idle.since; {
	case waited >= e.spin || e.nodding || e.config.InProcess && idle.spins > inProcessYields:
		e.sleep(g, seen)
		*idle = idleness{}
	case e.crowded || e.config.InProcess:
		// Whoever can end the wait needs the core, and a turn of the run queue is far cheaper than a wake-up.
		if waited >= e.scaled(firstSearch) {
			e.attend(g)
		}
		e.yield()
	case waited >= idle.yielded+patience:
		if idle.yielded = waited; waited >= e.firstDelay(now) {
			e.enlist(g)
		}
		e.nudge()
		e.yield()
	}
}

// attend is for a wait that has lasted.
func (e *Engine) attend(g *goal) {
	e.enlist(g)
	e.nudge()
}

func (e *Engine) nudge() {
	if e.unsettled {
		e.unsettled = e.transport.Nudge()
	}
}

// yield lets whatever else is ready run on this core.
func (e *Engine) yield() {
	e.unlock()
	e.yieldUnlocked()
	e.lock()
}

func (e *Engine) yieldUnlocked() {
	if e.config.InProcess {
		runtime.Gosched()
	} else {
		goruntime.YieldCore()
	}
}

// sleep returns at once if there is work, or if there were events since seen.
func (e *Engine) sleep(g *goal, seen uint64) {
	e.nodding = false
	e.enlist(g)
	e.transport.Arm(transport.Caller, transport.OnAnything)
	if !e.step() && e.events == seen {
		if e.attend(g); e.unsettled {
			e.startTicking()
		}
		e.asleep, e.covered, e.eventsAtSleep = true, false, e.events
		e.unlock()
		e.transport.Sleep(transport.Caller)
		e.lock()
		e.asleep = false
	}
	e.transport.Arm(transport.Caller, transport.Awake)
}

// enlist makes the wait of the caller that polls visible to the search for cycles, and to State.
func (e *Engine) enlist(g *goal) { e.poller = e.waiterOf(g).slot }

func (e *Engine) waiterOf(g *goal) *waiter {
	if g.slot == 0 {
		e.addWaiter(g)
	}
	w := e.waiters[g.slot-1]
	if e.naming > 0 && !w.named {
		w.stack.Capture()
		w.named = true
	}
	return w
}

func (e *Engine) addWaiter(g *goal) {
	var w *waiter
	if last := len(e.idleWaiters) - 1; last >= 0 {
		w, e.idleWaiters = e.idleWaiters[last], e.idleWaiters[:last]
	} else {
		w = &waiter{slot: uint32(len(e.waiters) + 1), wake: make(chan struct{}, 1)}
		e.waiters = append(e.waiters, w)
	}
	w.requests = append(w.requests[:0], g.requests...)
	w.active, w.probing, w.pattern = true, g.probing, g.pattern
	w.stoppable, w.expires, w.named, w.stack[0] = g.stop != nil, g.expires, false, 0
	w.sources = append(w.sources[:0], g.sources...)
	e.generation++
	w.since, w.generation = e.now(), e.generation
	g.slot = w.slot
	if w.probing {
		e.probers++
	}
	if slices.ContainsFunc(w.requests, e.needsMatch) {
		e.suspect(w.since)
	}
	e.keepVigil()
}

func (e *Engine) dismiss(w *waiter) {
	if e.poller == w.slot {
		e.poller, e.nodding = 0, false
	}
	if w.active = false; w.probing {
		e.probers--
	}
	for _, q := range w.requests {
		if _, r, state := e.resolve(q); state == Pending && r.notify == w.slot {
			r.notify = 0
		}
	}
	e.idleWaiters = append(e.idleWaiters, w)
}

func (e *Engine) park(g *goal, bystander bool) {
	w := e.waiterOf(g)
	for _, q := range g.requests {
		if _, r, state := e.resolve(q); state == Pending && r.notify != w.slot {
			if r.notify == 0 {
				r.notify = w.slot
			} else {
				r.notify = notifyAll
			}
		}
	}
	w.parked, w.bystander = true, bystander
	e.parked++
	e.leave()
	<-w.wake
	e.lock()
}

func (e *Engine) unpark(w *waiter) {
	if w.parked {
		w.parked = false
		e.parked--
		w.wake <- struct{}{}
	}
}

// promote wakes a parked caller to do the polling.
func (e *Engine) promote() {
	for range e.waiters {
		if w := e.waiters[e.promoted%len(e.waiters)]; w.parked && !w.bystander {
			e.unpark(w)
			return
		}
		e.promoted++
	}
}

// tell passes on that a record has finished.
func (e *Engine) tell(r *record) {
	switch id := r.notify &^ notifyTask; {
	case id != r.notify:
		e.ready.Push(&e.records, match.Order, id, &e.at(id).Node)
	case id == notifyLoan:
		e.endLoan(r)
	case id == notifyAll:
		e.stir()
	default:
		e.unpark(e.waiters[id-1])
	}
	r.notify = 0
}

// stir has every blocked call look at its goal again.
func (e *Engine) stir() {
	e.events++
	for i := 0; e.parked > 0; i++ {
		e.unpark(e.waiters[i])
	}
}

func (e *Engine) wakeProbes() {
	e.events++
	if e.probers > 0 && e.parked > 0 {
		for _, w := range e.waiters {
			if w.probing {
				e.unpark(w)
			}
		}
	}
}

// interrupt follows the end of a context.
func (e *Engine) interrupt() {
	e.lock()
	e.stir()
	e.leaveBackground()
}
