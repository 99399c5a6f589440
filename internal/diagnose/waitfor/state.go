package waitfor

import "github.com/sluice-mpi/sluice/internal/diagnose/callers"

// A State is a rank's node, with what a proof of deadlock and its explanation need besides.
type State struct {
	Rank int32
	Host string
	PID  int
	// Node has Needs only if nothing but their acts could release the rank: no credit, cancellation or work of its own.
	Node Node
	// Mark differs once a request has finished, a frame has left, or a call has begun or ended.
	Mark Mark
	// Free says who in the process could make a new call, if anybody. Only the last look fills it in.
	Free callers.Free

	// These hold the receivers of the standard sends that block it. A search buffers such a send if it guesses or
	// proves a cycle, unless SLUICE_BUDGET_MAX, whose value is BudgetMax, caps it.
	BufferedOnGuess, BufferedOnProof, Capped Set
	BudgetMax                                string

	Calls []Call
	// Unexpected is the oldest kinds of message that have arrived and are not received.
	Unexpected []Message
	// Polling says that the program has lately tested or probed in vain.
	Polling bool
	// Tested is a send that it tests, if any.
	Tested *Operation
}

// A Mark is compared only for equality.
type Mark struct{ Events, Frames, Calls uint64 }

// A Call is blocked until any of its operations ends.
type Call struct {
	callers.Site
	Seconds    float64
	Operations []Operation // the first few
	More       int
}

// A Kind says what an operation is.
type Kind uint8

// The kinds of operation.
const (
	Send Kind = iota
	SynchronousSend
	Receive
	Probe
	Meeting // of ranks in shared memory
	Local   // it ends without a message that is matched
)

// Any stands for a wildcard in an Envelope.
const Any = -1

// An Operation is a request or a probe.
type Operation struct {
	Kind Kind
	Envelope
	Bytes  int64
	Moving bool // it is matched, and its bytes are on their way
}

// An Envelope is what matching looks at.
type Envelope struct {
	Peer, Tag int32
	Comm      Comm
}

// A Comm is a matching space of the rank that names it.
type Comm struct {
	ID   uint32
	Name string // as a phrase; empty for the library's own spaces
	// Tagged says that the program chose the tags, which it does not in a collective.
	Tagged bool
}

// A Message stands for Count unexpected messages with one envelope. Bytes is the size of the oldest.
type Message struct {
	Envelope
	Bytes int64
	Count int
}
