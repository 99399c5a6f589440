package launch

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The grace period follows a signal that ends the job, or its timeout. Ranks that catch the signal may write a
// checkpoint, each at its own pace, so no rank's exit, abort or crash ends the others then. It is cut short only by
// a second signal, or if no process catches the signal. Once all that are left wait in Finalize, that call returns.

const (
	signalSpread = 200 * time.Millisecond // for a signal that is sent to every process to reach them all
	ignoreGrace  = time.Second            // for ranks that ignore a signal that none catches
	noticeDelay  = 2 * time.Second        // before the user is told what the launcher waits for
)

// A grace is a job's state in that period.
type grace struct {
	period  time.Duration
	running bool
	canary  canary
	caught  bool           // by some process of some host
	direct  chan os.Signal // has a signal if one was sent to the supervisor itself
	awaited map[int]bool   // the processes that got the signal, and may act on it
	idle    bool           // every rank here has exited or waits in Finalize
}

func graceNotice(number syscall.Signal, period time.Duration) string {
	return fmt.Sprintf("sluice: waiting up to %v for the ranks to finish after %s; another signal ends them now\n", period, unix.SignalName(number))
}

// interrupt begins the grace period, even if a failure is already ending the job: where a batch system signals every process,
// a rank may die before the supervisor hears of the signal.
func (j *job) interrupt(number syscall.Signal) {
	if j.impatient {
		return
	}
	j.tellHead(message{Kind: interruptMessage, Signal: number})
	j.server.Interrupt()
	j.impatient, j.ending, j.grace.running = true, true, true
	j.over = j.over || j.held
	j.afterLastPieces(func() {
		j.after(signalSpread, func() { j.beginGrace(number) })
	})
}

func (j *job) beginGrace(number syscall.Signal) {
	if j.over {
		return
	}
	j.passOn(number)
	j.after(orphanGrace, j.sweep)
	j.after(j.grace.period, j.endGrace)
	j.after(ignoreGrace, func() {
		if !j.grace.caught {
			j.endGrace()
		}
	})
	j.after(noticeDelay, func() {
		if !j.isAgent && !j.over && j.grace.running {
			j.output.say(graceNotice(number, j.grace.period))
		}
	})
}

// passOn signals the ranks, unless they have had the signal, and notes which processes are worth waiting for.
// A script's program outlives the script.
func (j *job) passOn(number syscall.Signal) {
	j.reap()
	mayHaveIt := len(j.grace.direct) > 0 // so a rank may have caught it already, and ignore it now
	sent := number
	if mayHaveIt && j.grace.canary.signalled {
		sent = 0 // which only finds the processes
	}
	told := j.tellToEnd(sent)
	_, mpiPIDs := j.rankProcesses()
	j.grace.awaited = map[int]bool{}
	for _, p := range told {
		j.grace.awaited[p.pid] = mpiPIDs[p.pid] || !p.ignored.has(number) // a shell has its background jobs ignore SIGINT
	}
	unknown := len(told) == 0 && len(j.byPID) > 0 // as on macOS
	dumpsCore := number == unix.SIGQUIT
	if unknown || dumpsCore || mayHaveIt || slices.ContainsFunc(told, func(p process) bool { return p.caught.has(number) }) {
		j.grace.caught = true
		j.tellHead(message{Kind: caughtMessage})
	}
}

// endGrace lets the next sweep kill the ranks.
func (j *job) endGrace() { j.grace.running = false }

// awaitsRanks reports whether a rank, or a process that may have caught the signal, is left.
func (j *job) awaitsRanks() bool {
	if j.grace.awaited == nil || len(j.byPID) > 0 {
		return true
	}
	return slices.ContainsFunc(descendants(), func(p process) bool { return j.grace.awaited[p.pid] })
}

// noteIdle acts, once, when every rank's MPI program has gone or waits in Finalize.
func (j *job) noteIdle() {
	busy := func(r *rank) bool { return !r.programGone() && !j.server.Finalizing(r.local) }
	if j.grace.idle || slices.ContainsFunc(j.ranks[:j.started], busy) {
		return
	}
	j.grace.idle = true
	if j.isAgent {
		j.tellHead(message{Kind: idleMessage, LacksRank: j.lacksRank()})
	} else if j.lacksRank() {
		j.server.EndFinalize()
	}
}

func (r *rank) programGone() bool {
	return r.socketEnded || r.mpiPID != 0 && unix.Kill(r.mpiPID, 0) != nil
}

// lacksRank reports whether a rank has gone without Finalize.
func (j *job) lacksRank() bool {
	return slices.ContainsFunc(j.ranks[:j.started], func(r *rank) bool { return j.server.Active(r.local) && r.programGone() })
}

// A headGrace is the head's state in the grace period. Each agent keeps the time for its own ranks.
type headGrace struct {
	period time.Duration
	signal syscall.Signal // 0 until the period begins
	caught bool
	lacks  bool // a rank has gone without Finalize

	idle, draining map[*remote]bool // the agents that have said so
}

// interrupt begins the grace period on every host.
func (h *head) interrupt(failure *Failure, number syscall.Signal) {
	h.fail(failure)
	if h.grace.signal != 0 {
		return
	}
	h.grace.signal = number
	h.broadcast(message{Kind: interruptMessage, Signal: number})
	h.stopConnecting()
	h.after(signalSpread+noticeDelay, func() {
		if h.grace.caught && len(h.grace.draining) < h.begun {
			h.output.say(graceNotice(number, h.grace.period))
		}
	})
	if len(h.grace.draining) == h.begun {
		h.stopWaitingSoon()
	} else {
		h.after(signalSpread+2*h.grace.period+ignoreGrace, h.stopWaitingSoon) // the ranks' time, and then the filters'
	}
}

func (h *head) receiveInGrace(from *remote, m message) {
	// isLast adds the agent to a set, and reports whether that has made it complete.
	isLast := func(set map[*remote]bool) bool {
		known := set[from]
		set[from] = true
		return !known && len(set) == h.begun && h.grace.signal != 0
	}
	switch {
	case m.Kind == interruptMessage:
		h.interrupt(interrupted(m.Signal), m.Signal)
	case m.Kind == caughtMessage && !h.grace.caught:
		h.grace.caught = true
		h.broadcast(m)
	case m.Kind == idleMessage || m.Kind == drainingMessage:
		h.grace.lacks = h.grace.lacks || m.LacksRank
		if isLast(h.grace.idle) && h.grace.lacks {
			h.broadcast(message{Kind: finishMessage})
		}
		if m.Kind == drainingMessage && isLast(h.grace.draining) {
			h.stopWaitingSoon()
		}
	}
}
