// Package deadlock describes what ranks wait for, decides whether they wait for ever, and puts both in words.
// It has no I/O and no clock.
package deadlock

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// A Rank is what one rank is doing at an instant. All ranks are named by their number in the job.
type Rank struct {
	Rank  int32
	Host  string
	PID   int
	Calls []Call
	// Held is the oldest kinds of message that have arrived and are not received.
	Held []Message
	// Polling says that the program has lately tested or probed in vain.
	Polling bool
	// Tested is a send that it tests, if any.
	Tested *Operation

	// Stuck says that the program is in a call, that the rank has no work in hand, and that only an act of
	// one of Needs could end a call or advance a task.
	Stuck bool
	Needs Set
	// Mark differs once a request has finished, a frame has left, or a call has begun or ended.
	Mark Mark
	// Free says who in the process could make a new call, if anybody. Only the last look fills it in.
	Free callers.Free
}

// A Mark is compared only for equality.
type Mark struct{ Events, Frames, Calls uint64 }

// A Call is blocked until any of its operations ends.
type Call struct {
	callers.Site
	Seconds    float64
	Operations []Operation // the first few
	More       int
	Needs      Set
	// These hold the receivers of its standard sends, which end if the search for cycles guesses or proves that they are in one.
	BufferedOnGuess, BufferedOnProof Set
	// Cap is the value of SLUICE_BUDGET_MAX, if that keeps one of them from being buffered.
	Cap string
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

// A Message stands for Count held messages with one envelope. Bytes is the size of the oldest.
type Message struct {
	Envelope
	Bytes int64
	Count int
}

// A Set holds ranks as ascending runs, each with its first and last.
type Set [][2]int32

// SetOf returns the set of some ranks.
func SetOf(ranks []int32) (s Set) {
	for _, rank := range slices.Sorted(slices.Values(ranks)) {
		if last := len(s) - 1; last >= 0 && rank <= s[last][1]+1 {
			s[last][1] = rank
		} else {
			s = append(s, [2]int32{rank, rank})
		}
	}
	return s
}

// All yields the ranks in order.
func (s Set) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, run := range s {
			for rank := run[0]; rank <= run[1]; rank++ {
				if !yield(rank) {
					return
				}
			}
		}
	}
}

// Has reports whether a rank is in the set.
func (s Set) Has(rank int32) bool {
	i, _ := slices.BinarySearchFunc(s, rank, func(run [2]int32, rank int32) int { return int(run[1] - rank) })
	return i < len(s) && s[i][0] <= rank
}

// String returns "rank 3" or "ranks 0, 1, 4-9".
func (s Set) String() string {
	const shown = 24
	if len(s) == 1 && s[0][0] == s[0][1] {
		return fmt.Sprint("rank ", s[0][0])
	}
	var runs []string
	for _, run := range s[:min(len(s), shown)] {
		switch run[1] - run[0] {
		case 0:
			runs = append(runs, fmt.Sprint(run[0]))
		case 1:
			runs = append(runs, fmt.Sprintf("%d, %d", run[0], run[1]))
		default:
			runs = append(runs, fmt.Sprintf("%d-%d", run[0], run[1]))
		}
	}
	if more := len(slices.Collect(s[len(runs):].All())); more > 0 {
		return fmt.Sprintf("ranks %s and %d more", strings.Join(runs, ", "), more)
	}
	return "ranks " + strings.Join(runs, ", ")
}
