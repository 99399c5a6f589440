// Package report holds what a job measured about itself, as versioned JSON, and the advice that follows from it.
// docs/report.md describes the fields.
package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

const (
	format = "sluice-report"
	// Version changes when a field goes or changes its meaning.
	Version = 1
	// MostRanks is the size of the largest job that a report may describe.
	MostRanks = 1 << 20
)

// A Report describes one job. Times are in seconds, and sizes in bytes.
type Report struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Job
	Advice []Advice `json:"advice"`
	// Ranks is in order, and lacks those that were never heard from.
	Ranks []Rank `json:"ranks"`
}

// A Job is what holds for all ranks.
type Job struct {
	Program string `json:"program"`
	Size    int    `json:"size"`
	// Settings holds those of rank 0 that differ from their defaults.
	Settings map[string]string `json:"settings"`
	// Finished says that every rank reached Finalize. Failure is why the job failed, if that is known.
	Finished bool   `json:"finished"`
	Failure  string `json:"failure,omitempty"`
	// Picture is what the ranks of a job that has not finished were doing.
	Picture string `json:"picture,omitempty"`
}

// A Rank is one rank's counters, from the end of Init until Seconds later.
type Rank struct {
	Rank       int     `json:"rank"`
	Host       string  `json:"host"`
	Seconds    float64 `json:"seconds"`
	Crowding   float64 `json:"ranks_per_core"`
	EagerLimit int     `json:"eager_limit"` // as the rings allow

	Peers []Peer `json:"peers"`
	Sizes []Size `json:"sizes"`
	Comms []Comm `json:"communicators"`
	// Outstanding[i] counts the sends that began with up to 2^i unfinished, themselves included.
	Outstanding []int64 `json:"outstanding"`
	// Starved counts the sends that would have left at once with more credit.
	Starved int64 `json:"starved"`

	Calls  []Call  `json:"calls"`
	Waited float64 `json:"waited"`
	// These are parts of Waited: in waits of LongWait or more, apart from transfers; for no rank in
	// particular, as in a collective in shared memory; and for credit.
	WaitedLong      float64 `json:"waited_long"`
	WaitedForAll    float64 `json:"waited_for_all"`
	WaitedForCredit float64 `json:"waited_for_credit"`
	// Naps counts the waits shorter than LongWait in which the rank slept.
	Naps int64 `json:"naps"`

	// Transfer is the time in which a long message was coming in, and Hidden the part with no call blocked.
	Transfer float64 `json:"transfer"`
	Hidden   float64 `json:"hidden"`

	Memory        []Sample `json:"memory"`
	PeakHeld      int64    `json:"peak_held"`
	PeakStretched int64    `json:"peak_stretched"`
	// Guessed says that the rank stretched its budget with no proof of a cycle.
	Guessed bool `json:"guessed,omitempty"`
}

// Traffic counts what a rank sent.
type Traffic struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
}

// Add adds other to t.
func (t *Traffic) Add(other Traffic) {
	t.Messages += other.Messages
	t.Bytes += other.Bytes
}

// A Peer is a rank that this one sent to, or waited for.
type Peer struct {
	Rank int `json:"rank"`
	Traffic
	Waited float64 `json:"waited,omitempty"`
}

// A Size is the messages of more than half of UpTo bytes.
type Size struct {
	UpTo int64 `json:"up_to"`
	Traffic
	// Rendezvous counts those above the eager limit, and Blocked is how long Send waited for their receivers.
	Rendezvous int64   `json:"rendezvous"`
	Blocked    float64 `json:"blocked"`
}

// A Comm is the traffic of a communicator.
type Comm struct {
	Name string `json:"name"`
	Traffic
}

// A Call is the time spent waiting at one place in the program.
type Call struct {
	callers.Site
	Seconds float64 `json:"seconds"`
}

// A Sample is the most memory that the library had since the one before: in its pools, and resident in shared memory.
type Sample struct {
	Seconds float64 `json:"seconds"`
	Private int64   `json:"private"`
	Shared  int64   `json:"shared"`
}

// New returns the report of a job, with its advice.
func New(job Job, ranks []Rank) *Report {
	r := &Report{Format: format, Version: Version, Job: job, Ranks: append([]Rank{}, ranks...)}
	slices.SortFunc(r.Ranks, func(a, b Rank) int { return a.Rank - b.Rank })
	r.Advice = r.advise()
	return r
}

// Parse reads a report's JSON.
func Parse(data []byte) (*Report, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var r Report
	err := json.Unmarshal(data, &r)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: not JSON in UTF-8: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	switch {
	case r.Format != format:
		return nil, fmt.Errorf(`not a report: it lacks "format": %q`, format)
	case r.Version != Version:
		return nil, fmt.Errorf("the report is of version %d, and this Sluice reads version %d", r.Version, Version)
	case err != nil:
		return nil, err
	case r.Size < 0 || r.Size > MostRanks:
		return nil, fmt.Errorf("size is %d, and must be from 0 to %d", r.Size, MostRanks)
	}
	for i := range r.Ranks {
		if err := r.Ranks[i].check(r.Size); err != nil {
			return nil, fmt.Errorf("rank %d: %w", r.Ranks[i].Rank, err)
		}
		if i > 0 && r.Ranks[i].Rank <= r.Ranks[i-1].Rank {
			return nil, fmt.Errorf("rank %d is repeated or out of order", r.Ranks[i].Rank)
		}
	}
	return &r, nil
}

func (r *Rank) check(size int) error {
	const classes, century = 63, 100 * 365 * 24 * 3600
	foreign := func(rank int) bool { return rank < 0 || rank >= size }
	impossible := func(seconds float64) bool { return seconds < 0 || seconds > century }
	switch {
	case foreign(r.Rank) || slices.ContainsFunc(r.Peers, func(p Peer) bool { return foreign(p.Rank) }):
		return fmt.Errorf("it or a peer is not in a job of %d ranks", size)
	case len(r.Outstanding) > classes || slices.ContainsFunc(r.Sizes, func(s Size) bool { return s.UpTo < 1 || s.UpTo&(s.UpTo-1) != 0 }):
		return errors.New("its sizes or outstanding sends are not by powers of two")
	case slices.ContainsFunc([]float64{r.Seconds, r.Waited, r.WaitedForAll, r.Transfer, r.Hidden}, impossible),
		slices.ContainsFunc(r.Peers, func(p Peer) bool { return impossible(p.Waited) || p.Bytes < 0 }),
		slices.ContainsFunc(r.Calls, func(c Call) bool { return impossible(c.Seconds) }),
		slices.ContainsFunc(r.Memory, func(s Sample) bool { return impossible(s.Seconds) }):
		return errors.New("a time or size is negative, or beyond belief")
	}
	return nil
}
