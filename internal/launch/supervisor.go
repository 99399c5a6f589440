package launch

import (
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// supervisorName leaves out "sluice", so that killing the launcher by name leaves someone to clean up.
const supervisorName = "mpi-supervisor"

// Descriptor 2, which Go's runtime writes to even before main, leads to the front, so that it can explain a crash.
const (
	lifelineFD = 3
	stderrFD   = 4 // the job's standard error
)

// IsSupervisor reports whether Run started this process.
func IsSupervisor() bool { return os.Args[0] == supervisorName }

// Supervise is the main function of the supervisor. Its error is for Report.
func Supervise() error {
	unix.CloseOnExec(lifelineFD)
	unix.CloseOnExec(stderrFD)
	os.Stderr = os.NewFile(stderrFD, "/dev/stderr")
	messages := gob.NewDecoder(os.NewFile(lifelineFD, "lifeline"))
	var given orders
	if err := messages.Decode(&given); err != nil {
		return fmt.Errorf("reading the job from the launcher: %w", err)
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	nameProcess(supervisorName)

	// SIGPIPE is caught rather than ignored, because ranks would inherit that.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, endingSignals()...)
	go func() {
		for received := syscall.Signal(0); messages.Decode(&received) == nil; {
			signals <- received
		}
		signals <- unix.SIGKILL // the front has died
	}()

	defer os.RemoveAll(given.Scratch)
	switch {
	case given.Head != nil:
		return callAndServeHead(given, signals)
	case given.Plan == nil:
		return serveHead(given, signals, os.Stdin, os.Stdout)
	case given.Plan.isLocal():
		return recorded(&given.Plan.Spec, func(take func([]byte)) error { return runHere(given, signals, take) })
	}
	return recorded(&given.Plan.Spec, func(take func([]byte)) error { return runHead(given, signals, take) })
}

// runHere runs a job that has no other host.
func runHere(given orders, signals <-chan os.Signal, take func(piece []byte)) error {
	own := given.Plan.share(0)
	programs := make([]string, len(own.Spec.Apps))
	for i, app := range own.Spec.Apps {
		var err error
		if programs[i], err = prepare(app, appScratch(given.Scratch, i), signals); err != nil {
			return err
		}
	}
	j, err := newJob(own, programs, newOutput(own.Spec.size(), own.Spec.TagOutput), signals)
	if err != nil {
		return err
	}
	j.take, j.grace.period = take, given.Grace
	j.run()
	return j.conclude()
}

func appScratch(scratch string, app int) string { return fmt.Sprintf("%s/%d", scratch, app) }

// ends reports whether a signal that the front passes on ends the job.
func ends(received os.Signal) bool {
	return received != unix.SIGUSR1 && received != unix.SIGUSR2 && !controlsJob(received)
}

func controlsJob(received os.Signal) bool {
	return received == unix.SIGTSTP || received == unix.SIGCONT
}

// forChildren replaces SIGTSTP, which the kernel drops in a group that it takes for orphaned.
func forChildren(received os.Signal) syscall.Signal {
	if received == unix.SIGTSTP {
		return unix.SIGSTOP
	}
	return received.(syscall.Signal)
}

func interrupted(received os.Signal) *Failure {
	number := received.(syscall.Signal)
	if number == unix.SIGKILL {
		return &Failure{Status: statusSignal + int(number)} // no one is left to tell
	}
	return failf(statusSignal+int(number), "the job was ended by %s", unix.SignalName(number))
}
