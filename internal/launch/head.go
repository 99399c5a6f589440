package launch

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/diagnose/status"
	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// connecting is how many hosts may be starting at once. More would only make each slower, and then seem silent.
const connecting = 32

// loginGrace is how long ssh may stay once its agent is done.
const loginGrace = 2 * time.Second

// A head is the state of the launcher's supervisor in a job that has agents.
// One goroutine, in run, owns it; others send it events.
type head struct {
	plan          *plan
	hostTimeout   time.Duration
	grace         headGrace
	self, dir     string         // this executable, and the working directory
	built         map[int][]byte // the executables that were built from Go source, by app
	names         map[int]string // and their names
	remotes       []*remote
	hub           *pmi.Hub
	output        *output
	take          func(piece []byte) // as in job
	gathering     sync.WaitGroup     // the goroutines that call take
	statusWaiters []chan<- []byte    // for the job's status

	signals <-chan os.Signal
	later   chan func()

	begun, ready, gone int // agents that have been started, that can start ranks, and whose links have ended
	initCounts         initCounts

	failure   *Failure // the first
	shortage  string   // the first lack of threads or memory that a rank has died of
	started   bool     // the agents have been told to start their ranks
	ending    bool
	suspended bool
	over      bool // nothing more is waited for
}

// runHead runs a job through an agent on each of its hosts.
func runHead(given orders, signals <-chan os.Signal, take func(piece []byte)) (err error) {
	p := given.Plan
	h := &head{
		plan: p, hostTimeout: given.HostTimeout, built: map[int][]byte{}, names: map[int]string{},
		output: newOutput(p.Spec.size(), p.Spec.TagOutput), take: take, signals: signals, later: make(chan func()),
		grace: headGrace{period: given.Grace, idle: map[*remote]bool{}, draining: map[*remote]bool{}},
	}
	if h.self, err = os.Executable(); err != nil {
		return err
	}
	h.dir, _ = os.Getwd() // an agent says when it cannot enter it
	if err := h.build(given.Scratch); err != nil {
		return err
	}
	for i := range p.Nodes {
		h.remotes = append(h.remotes, &remote{node: &p.Nodes[i], number: i})
	}
	h.hub = pmi.NewHub(len(h.remotes), func(host int, note pmi.Note) {
		h.remotes[host].send(message{Kind: noteMessage, Note: note})
	})
	if listener, err := status.Listen(h.describe); err == nil { // the job matters more than its status
		defer listener.Close()
	}
	return h.run()
}

// build builds the apps that are Go source. The others need not be on this host.
func (h *head) build(scratch string) error {
	defer os.RemoveAll(scratch)
	for i, app := range h.plan.Spec.Apps {
		if app.checkDir() != nil {
			app.Dir = "" // only the other hosts may have it
		}
		source, isSource, _ := locate(app)
		if !isSource {
			continue
		}
		program, err := build(app.Argv[0], source, appScratch(scratch, i), h.signals)
		if err != nil {
			return err
		}
		if h.built[i], err = os.ReadFile(program); err != nil {
			return err
		}
		h.names[i] = filepath.Base(program)
	}
	return nil
}

func (h *head) run() error {
	if timeout := h.plan.Spec.Timeout; timeout > 0 {
		h.after(timeout, h.expire)
	}
	h.connect()
	for !h.over && h.gone < h.begun {
		h.step(nil)
	}
	if !h.over {
		for drained := h.output.finish(h.failure != nil); !h.over && !h.step(drained); {
		}
	}
	h.cleanUp()
	select {
	case err := <-h.output.broken:
		h.fail(outputFailure(err))
	default:
	}
	if h.failure == nil {
		return nil
	}
	h.failure.explain(h.shortage)
	if h.over && h.output.stderr.stalled() {
		h.failure.Err = nil // the report would stall too
	}
	return h.failure
}

// step handles one event, or reports that awaited has closed.
func (h *head) step(awaited <-chan struct{}) bool {
	select {
	case <-awaited:
		return true
	case action := <-h.later:
		action()
	case received := <-h.signals:
		h.relay(received.(syscall.Signal))
	case err := <-h.output.broken:
		h.end(outputFailure(err), 0)
	}
	return false
}

func (h *head) after(delay time.Duration, action func()) {
	time.AfterFunc(delay, func() { h.later <- action })
}

// connect starts as many more agents as may be starting.
func (h *head) connect() {
	for !h.ending && h.begun < min(len(h.remotes), h.ready+connecting) {
		if h.begin(h.remotes[h.begun]) {
			h.begun++
		}
	}
}

// begin starts an agent, or else ends the job and returns false.
func (h *head) begin(r *remote) bool {
	r.command, r.commandName = r.node.command(h.self, h.plan.SSH, h.hostTimeout)
	r.dialed = time.Now()
	r.firstDialed = cmp.Or(r.firstDialed, r.dialed)
	err := r.start(h.hostTimeout,
		func(m message) { h.later <- func() { h.receive(r, m) } },
		func() { h.later <- func() { h.disconnected(r) } })
	if err != nil {
		h.end(failf(StatusFailed, "cannot start on host %s: %w", r.Name, withProcessLimit(err)), 0)
		return false
	}
	h.remotes[r.number] = r
	h.assign(r)
	return true
}

// assign sends an agent its share and the programs for it, and connects its output.
func (h *head) assign(r *remote) {
	given := &assignment{
		Share: h.plan.share(r.number), Dir: h.dir, Environ: r.forwardedEnviron(os.Environ()), Built: map[int]builtProgram{}, Grace: h.grace.period,
		OneFile: h.output.stdout == h.output.stderr, StdoutTerminal: h.output.stdout.terminal, StderrTerminal: h.output.stderr.terminal,
	}
	var programs [][]byte
	for app, needed := range given.Share.apps() {
		if program, isBuilt := h.built[app]; isBuilt && needed {
			given.Built[app], programs = builtProgram{h.names[app], int64(len(program))}, append(programs, program)
		}
	}
	r.send(message{Kind: assignMessage, Assignment: given})
	go func() {
		for _, program := range programs {
			_, _ = r.link.Stream(programStream).Write(program) // disconnected reports a link that breaks
		}
	}()
	h.output.gather(r.link.Stream(stdoutStream), h.output.stdout)
	h.output.gather(r.link.Stream(stderrStream), h.output.stderr)
	if h.take != nil {
		h.gathering.Go(func() { gatherPieces(r.link.Stream(recordStream), h.take) })
	}
}

func (h *head) receive(r *remote, m message) {
	switch m.Kind {
	case readyMessage:
		if !r.ready {
			r.ready = true
			h.ready++
			h.showStderr(r)
			h.connect()
			h.startRanks()
		}
	case noteMessage:
		h.hub.Receive(r.number, m.Note)
	case initCountsMessage:
		h.initCounts.merge(m.InitCounts)
		if failure := h.initCounts.failure(); failure != nil {
			h.end(failure, failureGrace)
		}
	case failureMessage:
		h.fail(failf(m.Status, "host %s: %s", r.Name, m.Text))
	case endMessage:
		h.hurry()
		h.end(failf(StatusFailed, "host %s ended the job", r.Name), m.Delay)
	case interruptMessage, caughtMessage, idleMessage, drainingMessage:
		h.receiveInGrace(r, m)
	case statusMessage:
		h.described(m.Text)
	case doneMessage:
		r.done = true
		if h.shortage == "" && m.Text != "" {
			h.shortage = "on host " + r.Name + ", " + m.Text
		}
		if r.number == 0 {
			h.described("") // no answer will follow
		}
		r.link.Close()
		h.after(loginGrace, r.kill) // something that a login started may hold ssh open
	}
}

// startRanks waits for every host, so that a job that cannot run on one has no effect on the others.
func (h *head) startRanks() {
	if h.started || h.ending || h.suspended || h.ready < len(h.remotes) {
		return
	}
	h.started = true
	h.broadcast(message{Kind: startMessage})
	input := h.remotes[0].link.Stream(stdinStream)
	go func() {
		_, _ = io.Copy(input, os.Stdin) // rank 0 gets end of file after an error too
		_ = input.Close()
	}()
}

// disconnected notes that a remote's link has ended.
func (h *head) disconnected(r *remote) {
	if h.redial(r) {
		return
	}
	h.gone++
	r.link.Close()
	if !r.done {
		if r.ready {
			h.end(failf(StatusFailed, "lost host %s: %s", r.Name, r.cause(h.hostTimeout)), 0)
		} else {
			h.end(failf(StatusFailed, "cannot start on host %s: %s", r.Name, r.cause(h.hostTimeout)), 0)
		}
		r.kill()
	}
	h.showStderr(r)
	h.receiveInGrace(r, message{Kind: drainingMessage, LacksRank: !r.done})
}

func (h *head) showStderr(r *remote) {
	if lines := r.stderr.take(r.Name); lines != "" {
		h.output.say(lines)
	}
}

func (h *head) broadcast(m message) {
	for _, r := range h.remotes {
		r.send(m)
	}
}

func (h *head) fail(failure *Failure) {
	if h.failure == nil {
		h.failure = failure
	}
}

// end has every agent end its ranks, after delay.
func (h *head) end(failure *Failure, delay time.Duration) {
	h.fail(failure)
	if h.ending {
		return
	}
	h.broadcast(message{Kind: endMessage, Delay: delay})
	h.stopConnecting()
}

// stopConnecting starts no more agents, and ends those that are still starting.
func (h *head) stopConnecting() {
	h.ending = true
	for _, r := range h.remotes[:h.begun] {
		if !r.ready {
			h.after(exitGrace, r.kill) // it has no ranks, and may take long to connect
		}
	}
}

// stopWaitingSoon stops waiting for hosts and for the reader of the output, once nothing has been written for drainGrace.
func (h *head) stopWaitingSoon() {
	progressed := h.output.progress()
	h.after(drainGrace, func() {
		if progressed() {
			h.stopWaitingSoon()
		} else {
			h.over = true
		}
	})
}

// relay passes a signal from the user on to the agents.
func (h *head) relay(received syscall.Signal) {
	switch {
	case received == unix.SIGKILL: // a second signal, or the front has died
		if h.grace.signal == 0 {
			h.failure = interrupted(received)
		}
		h.broadcast(message{Kind: signalMessage, Signal: received})
		h.end(h.failure, 0)
		h.stopWaitingSoon()
	case ends(received):
		h.interrupt(interrupted(received), received)
	default:
		if h.started {
			h.broadcast(message{Kind: signalMessage, Signal: received})
		}
		if controlsJob(received) {
			h.suspended = received == unix.SIGTSTP
			h.startRanks()
		}
	}
}

func (h *head) cleanUp() {
	for _, r := range h.remotes[:h.begun] {
		_ = r.command.Process.Kill() // most have exited
	}
	killDescendants(nil)
	if h.take != nil {
		gathered := make(chan struct{})
		go func() {
			h.gathering.Wait()
			close(gathered)
		}()
		for !h.step(gathered) { // a link ends only once its last messages are taken
		}
	}
}
