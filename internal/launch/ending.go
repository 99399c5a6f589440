package launch

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// However a job ends, its ranks go first, then what they have left behind, and last the filters: the processes that
// read what a rank wrote, as gzip does in "solver > >(gzip > log)". A filter gets no signal, and ends with its input.

// The first three add up to less than a second, within which the ranks of a failed job must have ended.
const (
	wrapperGrace = 300 * time.Millisecond // for a script to pass on the status of its MPI program
	failureGrace = 100 * time.Millisecond // for other ranks to say why they fail too, before SIGTERM
	termGrace    = 250 * time.Millisecond // from SIGTERM to SIGKILL
	orphanGrace  = 200 * time.Millisecond // for what ranks leave behind
	filterGrace  = 500 * time.Millisecond // for filters, when nothing else is waited for
	drainGrace   = time.Second            // for a stalled reader of a job that was told to end
)

type process struct {
	pid, parent, group, session int
	name                        string
	stopped                     bool
	ignored, caught             signalSet // a signal that is blocked, as for sigwait, counts as caught
}

type signalSet uint32

func (s signalSet) has(number syscall.Signal) bool { return s>>(number-1)&1 != 0 }

func (j *job) fail(failure *Failure) {
	if j.failure == nil {
		j.failure = failure
		j.tellHead(failureMessageOf(failure))
	}
}

// end ends the job: SIGTERM after delay, and SIGKILL soon after that. In the grace period it does neither.
func (j *job) end(failure *Failure, delay time.Duration) {
	j.fail(failure)
	j.stop(delay)
}

// stop ends the job without recording a failure, since the cause may be on another host.
func (j *job) stop(delay time.Duration) {
	if j.ending {
		return
	}
	j.tellHead(message{Kind: endMessage, Delay: delay})
	j.ending, j.over = true, j.over || j.held
	j.afterLastPieces(func() {
		j.after(delay, func() {
			if !j.grace.running {
				j.tellToEnd(unix.SIGTERM)
				j.after(termGrace, j.sweep)
			}
		})
	})
}

// kill ends the ranks now, in the grace period too.
func (j *job) kill() {
	j.impatient, j.ending, j.grace.running = true, true, false
	j.sweep()
	j.after(filterGrace, func() { j.over = true })
}

// tellToEnd sends a signal to each rank's process group and MPI program, but for filters. It returns those that got it.
func (j *job) tellToEnd(number syscall.Signal) (told []process) {
	all := descendants()
	filters := j.filters(all)
	ofRank, mpiPIDs := j.rankProcesses()
	// A signal to a whole group also reaches a child that was forked after the list was made.
	groups := map[int]bool{}
	for pid := range j.byPID {
		groups[pid] = true
	}
	for _, p := range all {
		if filters[p.pid] {
			delete(groups, p.group)
		}
	}
	for group := range groups {
		_ = unix.Kill(-group, number)
	}
	for _, p := range all {
		if filters[p.pid] || ofRank[p.group] == nil && !mpiPIDs[p.pid] {
			continue
		}
		if !groups[p.group] {
			_ = unix.Kill(p.pid, number)
		}
		if p.stopped && !j.suspended {
			_ = unix.Kill(p.pid, unix.SIGCONT) // or the signal would stay pending
		}
		j.signalled[p.pid], told = true, append(told, p)
	}
	return told
}

// rankProcesses returns the ranks by the ids of their processes and groups, and the processes that have called Init.
func (j *job) rankProcesses() (ofRank map[int]*rank, mpiPIDs map[int]bool) {
	ofRank, mpiPIDs = map[int]*rank{}, map[int]bool{}
	for _, r := range j.ranks[:j.started] {
		ofRank[r.pid], mpiPIDs[r.mpiPID] = r, true
	}
	return ofRank, mpiPIDs
}

// filters picks, from a list in which parents come first, the processes whose standard input is a pipe within the job,
// and their children. A rank's own program may read such a pipe too, as in "cat input | solver", and is no filter.
func (j *job) filters(all []process) map[int]bool {
	ofRank, mpiPIDs := j.rankProcesses()
	// Programs, and the scripts above them.
	program := map[int]bool{}
	for _, p := range slices.Backward(all) {
		if program[p.pid] || mpiPIDs[p.pid] || j.byPID[p.pid] != nil || j.signalled[p.pid] {
			program[p.pid], program[p.parent] = true, true
		}
	}
	filters := map[int]bool{}
	var written map[uint64]bool
	for _, p := range all {
		if program[p.pid] {
			continue
		}
		input := pipeIn(p.pid, unix.Stdin)
		filters[p.pid] = filters[p.parent]
		if filters[p.pid] || input == 0 || input == j.ranks[0].inputPipe {
			continue
		}
		// While a rank runs that has not called Init, this may be its program. It is taken for that if its input is complete.
		r := ofRank[p.group]
		unsure := r != nil && r.status == nil && r.mpiPID == 0
		if unsure && written == nil {
			written = pipesWritten(all)
		}
		filters[p.pid] = !unsure || written[input]
	}
	return filters
}

func pipesWritten(by []process) map[uint64]bool {
	written := map[uint64]bool{}
	for _, p := range by {
		written[pipeIn(p.pid, unix.Stdout)], written[pipeIn(p.pid, unix.Stderr)] = true, true
	}
	return written
}

// sweep kills all but the filters, and is repeated until they have gone. In the grace period it waits for the ranks first.
func (j *job) sweep() {
	if j.over {
		return
	}
	if j.grace.running && j.awaitsRanks() {
		j.noteIdle()
		j.after(orphanGrace, j.sweep)
		return
	}
	j.grace.canary.dismiss()
	all := descendants()
	filters := j.filters(all)
	first := slices.IndexFunc(all, func(p process) bool { return filters[p.pid] })
	if first < 0 {
		j.over = true
		return
	}
	for _, p := range all {
		// A daemon may hold a filter's pipe open. A launcher inside a rank cleans up by itself once its front has died.
		if !filters[p.pid] && p.name != supervisorName {
			_ = unix.Kill(p.pid, unix.SIGKILL)
		} else if p.stopped {
			_ = unix.Kill(p.pid, unix.SIGCONT)
		}
	}
	if !j.sweeping {
		j.sweeping = true
		j.after(max(j.grace.period, filterGrace), j.giveUpOnFilters)
		j.after(noticeDelay, j.noteFilters)
	}
	j.after(orphanGrace, j.sweep)
}

// noteFilters says why a job that has failed is still there.
func (j *job) noteFilters() {
	if left := descendants(); !j.over && j.failure != nil && len(left) > 0 {
		j.output.say(fmt.Sprintf("sluice: the ranks have ended; waiting up to %v for %q, which reads their output\n", j.grace.period, left[0].name))
	}
}

func (j *job) giveUpOnFilters() {
	if left := descendants(); !j.over && len(left) > 0 {
		j.output.say(fmt.Sprintf("sluice: warning: %q was killed, since it had not finished with a rank's output after %v (SLUICE_GRACE_PERIOD)\n",
			left[0].name, j.grace.period))
	}
	j.over = true
}
