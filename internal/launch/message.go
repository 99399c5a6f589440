package launch

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// The streams of the link between the head and an agent.
const (
	stdinStream = iota
	stdoutStream
	stderrStream
	programStream // the built programs that the agent needs, one after another
	recordStream  // the pieces of the report and the trace
)

// A message passes between the head and an agent. Its kind says which fields count.
type message struct {
	Kind       messageKind
	Assignment *assignment
	Note       pmi.Note
	InitCounts initCounts
	Signal     syscall.Signal
	Delay      time.Duration
	Status     int
	Text       string
	LacksRank  bool
}

type messageKind int

const (
	// To an agent:
	assignMessage messageKind = iota // Assignment; the first
	startMessage                     // every host is ready
	signalMessage                    // Signal, from the user
	finishMessage                    // the ranks that are left wait in Finalize for others that have gone

	// Either way:
	noteMessage      // Note
	endMessage       // end the ranks after Delay
	statusMessage    // describe the job; and the answer, in Text
	interruptMessage // Signal begins the grace period
	caughtMessage    // some process catches that signal

	// To the head:
	readyMessage      // the agent has its programs and CPUs
	initCountsMessage // InitCounts
	failureMessage    // Status and Text, of its first
	idleMessage       // in the grace period, its ranks have all exited or wait in Finalize; LacksRank
	drainingMessage   // its processes are all gone, and only output is left; LacksRank
	doneMessage       // its ranks, their files and their output are all gone; the last. Text is a shortage that a rank died of
)

// An assignment is what an agent needs to run its share as the launcher would.
type assignment struct {
	Share   share
	Dir     string
	Environ []string
	Built   map[int]builtProgram // by app
	Grace   time.Duration

	// Of the launcher's standard output and error:
	OneFile                        bool
	StdoutTerminal, StderrTerminal *unix.Winsize // as in sink
}

// A builtProgram is Go source that the head has built, and sends.
type builtProgram struct {
	Name string
	Size int64
}

func failureMessageOf(failure *Failure) message {
	text := "its agent was killed" // an agent's only failure with no text is SIGKILL
	if failure.Err != nil {
		text = failure.Err.Error()
	}
	return message{Kind: failureMessage, Status: failure.Status, Text: text}
}
