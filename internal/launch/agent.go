package launch

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/launch/link"
	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// agentFlag is followed by the host timeout. It works under any of the command's names.
const agentFlag = "--agent"

// IsAgent reports whether a launcher started this process to run the ranks of one host.
func IsAgent() bool { return len(os.Args) == 3 && os.Args[1] == agentFlag }

// Agent is the main function of an agent's front. Its error is for Report.
func Agent() error {
	timeout, err := time.ParseDuration(os.Args[2])
	if err != nil {
		return Usagef("%s is only for the launcher: %w", agentFlag, err)
	}
	return front(orders{HostTimeout: timeout}, ownStreams())
}

// An agent is the supervisor of one host of several.
type agent struct {
	head     *link.Link[message]
	messages chan message
	signals  <-chan os.Signal
	scratch  string
}

// errCancelled ends an agent whose job is over before it began.
var errCancelled = errors.New("cancelled")

// serveHead runs the ranks that the head assigns to this host. Failures go to the head, and not into the agent's status.
func serveHead(given orders, signals <-chan os.Signal, in io.Reader, out io.WriteCloser) error {
	a := &agent{messages: make(chan message), signals: signals, scratch: given.Scratch}
	a.head = link.Open(link.Agent, in, out, given.HostTimeout, func(m message) { a.messages <- m })
	done := message{Kind: doneMessage}
	if j, err := a.prepare(); err == nil {
		go a.listen(j)
		a.head.Send(message{Kind: readyMessage})
		j.run()
		a.head.Send(message{Kind: drainingMessage, LacksRank: j.lacksRank()})
		_ = os.RemoveAll(a.scratch) // first, since a head whose output is stalled may kill this agent before it is done
		_ = j.conclude()            // the job has sent its failure to the head
		done.Text = j.output.shortage()
	} else if !errors.Is(err, errCancelled) {
		failure := &Failure{StatusFailed, err}
		errors.As(err, &failure)
		a.head.Send(failureMessageOf(failure))
		a.head.Send(message{Kind: endMessage})
	}
	_ = os.RemoveAll(a.scratch) // this fails in an unusable TMPDIR, where nothing was made
	a.head.Send(done)
	for flushed := a.head.Close(); ; {
		select {
		case <-a.messages:
		case <-flushed:
			return nil
		case <-a.head.Ended():
			if err := a.head.Err(); !errors.Is(err, io.EOF) {
				return fmt.Errorf("lost the launcher: %w", err)
			}
			return nil
		}
	}
}

// prepare waits for the assignment and its programs, and makes a job that starts no rank until the head says so.
func (a *agent) prepare() (*job, error) {
	var given *assignment
	copied := make(chan error, 1)
	for {
		select {
		case m := <-a.messages:
			if m.Kind == assignMessage && given == nil && m.Assignment != nil {
				given = m.Assignment
				go func() { copied <- a.receivePrograms(given.Built) }()
			} else if m.Kind == endMessage || m.Kind == interruptMessage {
				return nil, errCancelled
			}
		case received := <-a.signals:
			if ends(received) {
				return nil, interrupted(received)
			}
		case <-a.head.Ended():
			return nil, errCancelled
		case err := <-copied:
			if err != nil {
				return nil, fmt.Errorf("cannot copy the program: %w; set TMPDIR on that host to a folder that can be written", err)
			}
			return a.newJob(given)
		}
	}
}

func (a *agent) builtPath(app int, built builtProgram) string {
	return filepath.Join(appScratch(a.scratch, app), built.Name)
}

func (a *agent) receivePrograms(built map[int]builtProgram) error {
	for _, app := range slices.Sorted(maps.Keys(built)) {
		if err := os.MkdirAll(appScratch(a.scratch, app), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(a.builtPath(app, built[app]), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
		if err != nil {
			return err
		}
		_, err = io.CopyN(file, a.head.Stream(programStream), built[app].Size)
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (a *agent) newJob(given *assignment) (j *job, err error) {
	own := given.Share
	own.Spec.Timeout = 0 // the head enforces the timeout
	out := a.newOutput(given)
	programs := make([]string, len(own.Spec.Apps))
	warning := given.enter()
	for i, here := range own.apps() {
		app := own.Spec.Apps[i]
		if built, isBuilt := given.Built[i]; isBuilt {
			programs[i] = a.builtPath(i, built)
			err = errors.Join(app.checkDir(), checkBuilt(app.Argv[0], programs[i]))
		} else if here {
			programs[i], err = locateExecutable(app)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := checkDescriptors(len(own.Ranks), "ranks"); err != nil {
		return nil, err
	}
	if j, err = newJob(own, programs, out, a.signals); err != nil {
		return nil, err
	}
	if warning != "" {
		out.say(warning)
	}
	j.isAgent, j.held, j.tellHead, j.grace.period = true, true, a.head.Send, given.Grace
	if own.Spec.records() {
		j.take = forwardPieces(a.head.Stream(recordStream))
	}
	j.server.Span(j.size, func(note pmi.Note) { a.head.Send(message{Kind: noteMessage, Note: note}) })
	if first := j.ranks[0]; first.number == 0 {
		first.input, err = a.openInput()
	}
	return j, err
}

// enter gives this process the launcher's environment and, if the host has it, working directory. It may return a warning.
func (given *assignment) enter() (warning string) {
	for _, entry := range given.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if name != "TMPDIR" || unix.Access(value, unix.W_OK) == nil {
			_ = os.Setenv(name, value) // it refuses only what no shell can set
		}
	}
	if err := os.Chdir(given.Dir); err != nil {
		here, _ := os.Getwd() // only for the message and the variable
		_ = os.Setenv("PWD", here)
		if slices.ContainsFunc(given.Share.Spec.Apps, func(app App) bool { return !filepath.IsAbs(app.Dir) }) {
			return fmt.Sprintf("sluice: warning: host %s cannot enter %q (%v), so its ranks start from %q\n",
				given.Share.Host, given.Dir, errors.Unwrap(err), here)
		}
	}
	return ""
}

func (a *agent) newOutput(given *assignment) *output {
	o := &output{ranks: given.Share.Spec.size(), tagged: given.Share.Spec.TagOutput, broken: make(chan error, 1)}
	o.stdout = newSink(a.head.Stream(stdoutStream), given.StdoutTerminal, o.broken)
	if o.stderr = o.stdout; !given.OneFile {
		o.stderr = newSink(a.head.Stream(stderrStream), given.StderrTerminal, o.broken)
	}
	return o
}

// openInput returns a pipe that gives the launcher's standard input.
func (a *agent) openInput() (int, error) {
	var pair [2]int
	if err := unix.Pipe(pair[:]); err != nil {
		return 0, err
	}
	pipe, err := keepFirst([2]int{pair[1], pair[0]})
	if err != nil {
		return 0, err
	}
	go func() {
		// Input that is cut short must not look complete. The job is ending then.
		if _, err := io.Copy(pipe, a.head.Stream(stdinStream)); errors.Is(err, io.ErrUnexpectedEOF) {
			time.Sleep(termGrace + drainGrace)
		}
		_ = pipe.Close()
	}()
	return pair[0], nil
}

// listen passes what the head says to the job's loop, and ends the job when the head is lost.
func (a *agent) listen(j *job) {
	for {
		select {
		case m := <-a.messages:
			j.later <- func() { j.handleMessage(m) }
		case <-a.head.Ended():
			j.later <- func() {
				j.impatient = true
				j.end(failf(StatusFailed, "lost the launcher"), 0)
				j.after(termGrace, j.kill)
			}
			return
		}
	}
}

func (j *job) handleMessage(m message) {
	switch m.Kind {
	case startMessage:
		j.held = false
	case signalMessage:
		j.relay(m.Signal)
	case noteMessage:
		j.server.Receive(m.Note)
	case endMessage:
		j.stop(m.Delay)
	case interruptMessage:
		j.interrupt(m.Signal)
	case caughtMessage:
		j.grace.caught = true
	case finishMessage:
		j.server.EndFinalize()
	case statusMessage:
		go j.describe()
	}
}
