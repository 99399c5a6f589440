// Package conformance holds the behaviour that Sluice must show on every transport and under every
// setting, as small MPI programs on the public API. Its tests run each of them in each environment.
//
// A case checks results, counters and the order of events, never a time or a resident size. Unless it
// expects the warning or says otherwise, it is a safe program in MPI's sense: it finishes even if no send is buffered.
package conformance

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/mpi"
)

// A Case is a program, and what its job must do.
type Case struct {
	Name  string
	Ranks int
	Run   func(r *Rank) // panics if something is wrong

	Settings []string // as NAME=value; those of the environment win
	Reach    Reach
	Warns    bool   // standard error has exactly one warning, rather than none
	MayWarn  bool   // one warning or none: whether calls form a cycle depends on timing
	Fails    string // the job ends in failure, with this on standard error
}

// A Reach tells in which environments a case runs.
type Reach int

// The reaches.
const (
	Everywhere Reach = iota
	Defaults         // on each real transport, with default settings: it is costly, or no setting bears on it
	Idle             // like Defaults, and it mostly waits for the library's timers
)

// Cases returns the whole suite.
func Cases() []Case {
	return slices.Concat(transferCases, matchingCases, requestCases, cancelCases, misuseCases,
		goroutineCases, floodCases, cycleCases, guessCases, backgroundCases, programCases)
}

// A Rank is what a case runs on.
type Rank struct {
	*mpi.Comm
	*Signals
	Settings params.Settings
	Method   string // the only copy method that long messages may use, or empty
	Seed     uint64
}

// other is the peer in a job of two.
func (r *Rank) other() int { return 1 - r.Rank() }

func (r *Rank) left() int  { return (r.Rank() + r.Size() - 1) % r.Size() }
func (r *Rank) right() int { return (r.Rank() + 1) % r.Size() }

func (r *Rank) barrier() { must(r.Barrier()) }

// sizes straddles the limits of a cache line, a page, the eager protocol, a chunk and each ring.
func (r *Rank) sizes() []int {
	sizes := []int{0, 1, 7, 8, 9, 31, 32, 33, 40, 41, 48, 49, 63, 64, 65, 127, 1000, 4095, 4096, 4097, 100_003}
	s := r.Settings
	for _, limit := range []int{s.EagerLimit, s.ChunkSize, s.InboxSize, s.LaneSize, s.StagingSize} {
		sizes = append(sizes, max(limit-1, 0), limit, limit+1)
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// fewSizes has an empty message, short ones and long ones.
var fewSizes = []int{0, 8, 3000, 40_000, 300_000}

// long is a size that no setting of the suite sends eagerly.
const long = 70_000

// A sendCall is Isend or one of its kin.
type sendCall func(c *mpi.Comm, buf []byte, dest, tag int) mpi.Request
