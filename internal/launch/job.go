package launch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/launch/install"
	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// A job is the state of a supervisor that has ranks: all of them, or in an agent, those of its host.
// One goroutine, in run, owns it; others send it events.
type job struct {
	size     int
	timeout  time.Duration
	ranks    []*rank
	byPID    map[int]*rank // the ranks that are not yet reaped
	server   *pmi.Server
	output   *output
	isAgent  bool
	tellHead func(message)      // sends to the head, if there is one
	take     func(piece []byte) // accepts a piece of the report or the trace; nil if the launcher writes neither

	signals  <-chan os.Signal
	requests chan request
	later    chan func()

	started, judged int // ranks; see judge
	initCounts      initCounts
	grace           grace
	signalled       map[int]bool // the processes that have been told to end
	sweeping        bool         // sweep has begun to kill, so no more ranks start

	failure   *Failure // the first
	ending    bool     // the ranks have been, or are about to be, told to end
	impatient bool     // a signal or the timeout has ended the job, so stalled output is not waited for
	warned    bool     // the user has been warned that a rank uses another MPI library
	held      bool     // no rank starts until every host is ready
	suspended bool     // by Ctrl-Z, so no more ranks start
	childless bool     // no child is left to reap
	over      bool     // the loop is to return
}

// newJob takes the executable of each app that has ranks here.
func newJob(own share, programs []string, out *output, signals <-chan os.Signal) (*job, error) {
	cpus, err := cpuset.Allowed()
	if err != nil {
		return nil, err
	}
	bound, spare, bindings, err := own.place(cpus)
	if err != nil {
		return nil, err
	}
	j := &job{
		size: own.Spec.size(), timeout: own.Spec.Timeout, byPID: map[int]*rank{}, signalled: map[int]bool{}, output: out, tellHead: func(message) {},
		signals: signals, requests: make(chan request, len(own.Ranks)), later: make(chan func()),
	}
	keys := map[string]string{pmi.CoresKey: cpuset.Format(cpus), pmi.SpareCoresKey: cpuset.Format(spare)}
	if keys[pmi.RecordingKey] = "0"; own.Spec.records() {
		keys[pmi.RecordingKey] = "1"
	}
	maps.Copy(keys, own.Mapping)
	j.server = pmi.NewServer(len(own.Ranks), keys, func(local int, line string) { j.ranks[local].reply(line) })
	environs, static := make([][]string, len(programs)), make([]bool, len(programs))
	for local, number := range own.Ranks {
		i := own.Spec.appOf(number)
		app := &own.Spec.Apps[i]
		if environs[i] == nil {
			if environs[i], err = withLibrary(programs[i], j.size, unbuffered(app.environ())); err != nil && !errors.Is(err, install.ErrAbsent) {
				return nil, err
			}
			static[i] = isStaticC(programs[i])
		}
		j.server.SetApp(local, i)
		j.ranks = append(j.ranks, &rank{
			number: number, local: local, input: unix.Stdin, program: programs[i], app: app, environ: environs[i], cpus: bound[local],
			static: static[i],
		})
	}
	if bindings != "" {
		out.say(bindings)
	}
	return j, nil
}

// run returns when no process of the job is left. Its output may not all be written; see conclude.
func (j *job) run() {
	children := make(chan os.Signal, 1)
	signal.Notify(children, unix.SIGCHLD)
	j.grace.direct = make(chan os.Signal, 1)
	signal.Notify(j.grace.direct, endingSignals()...)
	if j.timeout > 0 {
		j.after(j.timeout, j.expire)
	}
	j.grace.canary.start()
	starting := make(chan struct{})
	close(starting)
	for !j.over && (starting != nil || j.judged < j.started || !j.childless) {
		if starting == nil && j.judged == j.started {
			j.grace.canary.dismiss()
		}
		next := starting
		if j.held || j.suspended {
			next = nil
		}
		select {
		case <-next:
			if !j.startNext() {
				starting = nil
			}
		case <-children:
			j.reap()
		case r := <-j.requests:
			j.serve(r)
		case received := <-j.signals:
			j.relay(received)
		case err := <-j.output.broken:
			j.end(outputFailure(err), 0)
		case action := <-j.later:
			action()
		}
	}
	j.over = true
	groups := make([]int, j.started)
	for i := range groups {
		groups[i] = j.ranks[i].pid
	}
	killDescendants(groups)
	clear(j.byPID)
}

// conclude follows run, and returns how the job has ended.
func (j *job) conclude() error {
	j.drain()
	if j.failure == nil {
		return nil
	}
	j.failure.explain(j.output.shortage())
	return j.failure
}

// after has the loop call action when delay has passed.
func (j *job) after(delay time.Duration, action func()) {
	time.AfterFunc(delay, func() { j.later <- action })
}

// startNext starts one rank, and reports whether another is due.
func (j *job) startNext() bool {
	r := j.ranks[j.started]
	if j.impatient || j.sweeping {
		j.reap()
		return false
	}
	if err := r.start(j.size, len(j.ranks), j.output, j.requests, j.take); err != nil {
		j.end(execFailure(r.app.Argv[0], err), 0)
		j.reap()
		return false
	}
	j.byPID[r.pid], j.childless = r, false
	j.started++
	return j.started < len(j.ranks)
}

func (j *job) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			j.childless = errors.Is(err, unix.ECHILD)
			return
		}
		j.grace.canary.reaped(pid, status)
		if r := j.byPID[pid]; r != nil {
			delete(j.byPID, pid)
			r.status = &status
			j.hangUp(r)
			j.judge(r)
		}
	}
}

// hangUp stops reading from a rank that has exited, whose children may hold its socket. What it has sent is still read.
// But a script dies of a signal that its program catches, and that program still needs the socket.
func (j *job) hangUp(r *rank) {
	unlessInGrace := func() {
		if !j.grace.running {
			r.stopReading()
		}
	}
	if r.status.Signaled() && slices.Contains(endingSignals(), os.Signal(r.status.Signal())) {
		j.after(wrapperGrace, unlessInGrace) // a signal that was sent to every process may be yet to come here
	} else {
		unlessInGrace()
	}
}

func (j *job) serve(req request) {
	r := req.from
	round := j.server.Joined(r.local)
	if req.ended {
		r.socketEnded = true
		j.judge(r)
		j.programExited(r, round)
		return
	}
	var abort *pmi.Abort
	if err := j.server.Handle(r.local, req.line); errors.As(err, &abort) {
		j.end(failf(pmi.ExitStatus(abort.Code), "rank %d %w", r.number, abort), failureGrace)
	} else if err != nil {
		j.end(failf(StatusFailed, "rank %d %w", r.number, err), failureGrace)
	}
	if !j.warned && j.server.Foreign(r.local) {
		j.warned = true
		j.output.say(fmt.Sprintf("sluice: warning: rank %d %s\n", r.number, foreignWarning()))
	}
	if joined := j.server.Joined(r.local); joined > round {
		r.mpiPID = req.sender
		j.mergeInitCounts(initCounts{MostInits: joined})
		if req.sender != 0 && req.sender != r.pid {
			onExit(req.sender, func() { j.later <- func() { j.programExited(r, joined) } })
		}
	}
}

// programExited notes that the MPI program that made a rank's Init number round has gone,
// though the rank, a script perhaps, may live on.
func (j *job) programExited(r *rank, round int) {
	unfinished := func() bool { return r.status == nil && j.server.Active(r.local) && j.server.Joined(r.local) == round }
	if !unfinished() {
		return
	}
	j.after(wrapperGrace, func() {
		if j.reap(); unfinished() { // an exit says more, and its signal may still be on its way
			j.end(failf(StatusFailed, "rank %d left its MPI program without calling Finalize", r.number), 0)
		}
	})
}

// judge decides what a rank's exit means, once its last request has been served too.
func (j *job) judge(r *rank) {
	if r.status == nil || !r.socketEnded {
		return
	}
	r.judged = true
	j.judged++
	_ = r.socket.Close()
	code := r.status.ExitStatus()
	switch {
	case r.status.Signaled():
		killer := r.status.Signal()
		j.end(failf(statusSignal+int(killer), "rank %d was killed by %s (%v)", r.number, unix.SignalName(killer), killer), failureGrace)
	case j.server.Active(r.local):
		j.end(failf(max(code, StatusFailed), "rank %d exited with status %d without calling Finalize", r.number, code), failureGrace)
	case code != 0 && j.server.Joined(r.local) == 0:
		j.end(failf(code, "rank %d exited with status %d", r.number, code), failureGrace)
	case code != 0: // after Finalize no rank depends on it, and the others may have results to write
		j.fail(failf(code, "rank %d exited with status %d", r.number, code))
	}
	j.mergeInitCounts(initCounts{Exited: true, ExitedRank: r.number, ExitedInits: j.server.Joined(r.local)})
	if j.judged == len(j.ranks) && !j.ending {
		j.after(orphanGrace, j.sweep)
	}
}

func (j *job) mergeInitCounts(news initCounts) {
	if !j.initCounts.merge(news) {
		return
	}
	j.tellHead(message{Kind: initCountsMessage, InitCounts: j.initCounts})
	if failure := j.initCounts.failure(); failure != nil {
		j.end(failure, failureGrace)
	}
}

// relay passes a signal from the user on to the ranks.
func (j *job) relay(received os.Signal) {
	switch {
	case controlsJob(received):
		j.suspended = received == unix.SIGTSTP
		j.signalRanks(forChildren(received))
		j.grace.canary.signal(forChildren(received))
	case !ends(received):
		j.signalRanks(received.(syscall.Signal))
	case received == unix.SIGKILL: // a second signal, or the front has died
		if !j.impatient {
			j.fail(interrupted(received))
			j.failure = interrupted(received)
		}
		j.tellHead(message{Kind: endMessage})
		j.kill()
	default:
		j.fail(interrupted(received))
		j.interrupt(received.(syscall.Signal))
	}
}

func (j *job) signalRanks(number syscall.Signal) {
	for pid := range j.byPID {
		_ = unix.Kill(-pid, number) // a rank that has left its group gets SIGKILL in the end
	}
}

// drain waits until all output is written, however slow its reader, unless the job has been told to end and
// the reader takes nothing. An agent leaves that to the head, and stops when their link does.
func (j *job) drain() {
	drained := j.output.finish(j.failure != nil)
	var patience <-chan time.Time
	var progressed func() bool
	for {
		if j.impatient && !j.isAgent && patience == nil {
			progressed = j.output.progress()
			patience = time.After(drainGrace)
		}
		select {
		case <-drained:
			select {
			case err := <-j.output.broken:
				j.fail(outputFailure(err))
			default:
			}
			return
		case <-patience:
			if patience = nil; progressed() {
				continue
			}
			if j.output.stderr.stalled() {
				j.failure.Err = nil // the report would stall too
			}
			return
		case received := <-j.signals:
			if ends(received) {
				j.fail(interrupted(received))
				j.impatient = true
			}
		case action := <-j.later:
			action()
		}
	}
}

func outputFailure(err error) *Failure {
	if errors.Is(err, unix.EPIPE) {
		return &Failure{Status: statusSignal + int(unix.SIGPIPE)} // quietly, as with any command before "| head"
	}
	return failf(StatusFailed, "the job's output is lost: %w", err)
}
