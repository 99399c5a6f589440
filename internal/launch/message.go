package launch

import (
	"syscall"
	"time"

	"github.com/sluice-mpi/sluice/internal/pmi"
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
	Attendance attendance
	Signal     syscall.Signal
	Delay      time.Duration
	Status     int
	Text       string
}

type messageKind int

const (
	// To an agent:
	assignMessage messageKind = iota // Assignment; the first
	startMessage                     // every host is ready
	signalMessage                    // Signal, from the user

	// Either way:
	noteMessage   // Note
	endMessage    // end the ranks after Delay
	statusMessage // describe the job; and the answer, in Text

	// To the head:
	readyMessage      // the agent has its programs and CPUs
	attendanceMessage // Attendance
	failureMessage    // Status and Text, of its first
	doneMessage       // its ranks, their files and their output are all gone; the last. Text is a shortage that a rank died of
)

// An assignment is what an agent needs to run its share as the launcher would.
type assignment struct {
	Share   share
	Dir     string
	Environ []string
	Built   map[int]builtProgram // by app

	// Of the launcher's standard output and error:
	OneFile                        bool
	StdoutTerminal, StderrTerminal bool
}

// A builtProgram is Go source that the head has built, and sends.
type builtProgram struct {
	Name string
	Size int64
}

func failureMessageOf(failure *Failure) message {
	text := "its agent was killed" // the one failure with nothing to say that is not the head's own
	if failure.Err != nil {
		text = failure.Err.Error()
	}
	return message{Kind: failureMessage, Status: failure.Status, Text: text}
}
