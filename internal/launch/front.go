package launch

import (
	"bytes"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// orders are the first message on the lifeline, a pipe from the front to the supervisor.
// Signals follow, and its end means that the front has died.
type orders struct {
	Plan        *plan        // nil in an agent, which gets its share from the head
	Head        *headContact // for an agent whose standard input and output do not lead there
	HostTimeout time.Duration
	Grace       time.Duration // an agent gets it from the head
	Scratch     string        // a folder to make if there is a program to build or to copy
}

// Run runs a job to its end, with this process as the front. Its error is for Report.
// The executable must call Supervise when IsSupervisor says so, and Agent when IsAgent does.
func Run(spec Spec) error {
	settings, err := spec.loadSettings()
	if err != nil {
		return err
	}
	spec.Report, spec.Trace = settings.Report, settings.Trace
	p, err := newPlan(spec, settings.SSH)
	if err != nil {
		return err
	}
	if spec.DryRun {
		return p.print(os.Stdout)
	}
	if err := checkDescriptors(p.descriptorsFor()); err != nil {
		return err
	}
	standard := ownStreams()
	if !p.isLocal() {
		if err := standard.shieldTerminal(); err != nil {
			return err
		}
	}
	return front(orders{Plan: p, HostTimeout: settings.HostTimeout, Grace: settings.GracePeriod}, standard)
}

// streams are a job's standard input, which may be nil, output and error.
type streams struct{ in, out, err *os.File }

func ownStreams() streams {
	if inBackground() {
		return streams{nil, os.Stdout, os.Stderr}
	}
	return streams{os.Stdin, os.Stdout, os.Stderr}
}

func scratchName() (string, error) {
	return filepath.Abs(filepath.Join(os.TempDir(), "sluice-"+rand.Text()))
}

func front(given orders, standard streams) error {
	scratch, err := scratchName()
	if err != nil {
		return err
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, append(endingSignals(), unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT)...)
	defer signal.Stop(signals)

	var crash bytes.Buffer
	supervisor, lifeline, err := startSupervisor(standard, &crash)
	if err != nil {
		return fmt.Errorf("starting the supervisor: %w", withProcessLimit(err))
	}
	defer lifeline.Close()
	exited := make(chan error)
	go func() { exited <- supervisor.Wait() }()

	// A write fails only if the supervisor has gone, which its exit reports.
	messages := gob.NewEncoder(lifeline)
	given.Scratch = scratch
	_ = messages.Encode(given)
	var counter signalCounter
	for {
		select {
		case received := <-signals:
			_ = messages.Encode(counter.meaning(received.(syscall.Signal), time.Now()))
			if received == unix.SIGTSTP {
				_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
			}
		case <-exited:
			if !supervisor.ProcessState.Success() { // it may have died before it cleaned up
				killDescendants(nil)
			}
			_ = os.RemoveAll(scratch) // or an agent that was cancelled may have been copying still
			return outcome(supervisor.ProcessState, crash.Bytes(), standard.err)
		}
	}
}

// A signalCounter tells a second signal from one that has come twice, as timeout(1) sends it: to its child, and to
// its group. Only a front counts, since a batch system may signal the supervisor and the agents too.
type signalCounter struct{ first time.Time }

// meaning returns SIGKILL for a second signal that ends the job, and otherwise the signal itself.
func (c *signalCounter) meaning(received syscall.Signal, now time.Time) syscall.Signal {
	const sameSignalWithin = 250 * time.Millisecond
	switch {
	case !ends(received):
	case c.first.IsZero():
		c.first = now
	case now.Sub(c.first) > sameSignalWithin:
		return unix.SIGKILL
	}
	return received
}

// endingSignals returns the signals that end a job. A hang-up does not under nohup.
func endingSignals() []os.Signal {
	signals := []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGQUIT}
	if !signal.Ignored(unix.SIGHUP) {
		signals = append(signals, unix.SIGHUP)
	}
	return signals
}

// startSupervisor gives crash what the supervisor's runtime writes. The job's standard error goes by stderrFD.
func startSupervisor(standard streams, crash io.Writer) (*exec.Cmd, *os.File, error) {
	if fd, err := strconv.Atoi(os.Getenv("PMI_FD")); err == nil && fd > unix.Stderr {
		unix.CloseOnExec(fd) // it belongs to the job that this launcher is in
	}
	self, err := os.Executable()
	if err = errors.Join(err, adoptOrphans()); err != nil {
		return nil, nil, err
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	supervisor := &exec.Cmd{
		Path: self, Args: []string{supervisorName},
		Stdout: standard.out, Stderr: crash, ExtraFiles: []*os.File{theirs, standard.err},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if standard.in != nil {
		supervisor.Stdin = standard.in
	}
	if err := supervisor.Start(); err != nil {
		return nil, nil, errors.Join(err, ours.Close())
	}
	return supervisor, ours, nil
}

// inBackground reports whether standard input is a terminal that someone else is using.
// Job control does not reach the ranks' session, so rank 0 would take what is typed to the shell.
func inBackground() bool {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && foreground != unix.Getpgrp()
}

// outcome says how the supervisor ended, unless that has reported it, and shows the stacks of a crash that is a bug.
func outcome(supervisor *os.ProcessState, crash []byte, stderr io.Writer) error {
	const statusOfCrash = 2 // in any Go program
	var watch shortageWatch
	_, _ = watch.Write(crash)
	if shortage := watch.here("the job's supervisor"); shortage != "" {
		return failf(StatusFailed, "%s", shortage)
	}
	if len(crash) > 0 {
		_, _ = stderr.Write(crash)
	}
	switch status := supervisor.Sys().(syscall.WaitStatus); {
	case supervisor.Success():
		return nil
	case status.Signaled():
		return failf(statusSignal+int(status.Signal()), "the job's supervisor was killed by %s", unix.SignalName(status.Signal()))
	case status.ExitStatus() == statusOfCrash && len(crash) > 0:
		return failf(StatusFailed, "the job's supervisor crashed")
	}
	return &Failure{Status: supervisor.ExitCode()}
}
