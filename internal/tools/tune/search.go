// Package tune finds settings under which a program is faster, or fits in less memory.
//
// A machine's speed drifts, so candidates take turns, and each run counts only against the starting settings' run
// of the same round. The best of many noisy candidates looks better than it is, so the winner must
// then beat the starting settings again, in runs that had no part in choosing it.
package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

const (
	// stages each keep a third of the candidates.
	stages, mostRounds = 3, 7
	// confirmShare of the budget is kept for the final comparison.
	confirmShare          = 0.35
	leastPairs, mostPairs = 7, 31
	// leastGain is what a change must bring to be worth its line.
	leastGain = 0.01
	// A candidate's run is ended after patience times the starting settings' first, and some more for a short one.
	patience, grace = 3, 5 * time.Second
)

// A Job is what to tune.
type Job struct {
	Start        *params.Loaded
	Ranks        int
	SeveralHosts bool
	Budget       time.Duration
	MemoryCap    int // bytes resident in any one rank; 0 for none

	// Run runs the program once with entries over the starting settings, and ends it after limit.
	// Its Outcome has Elapsed even if it fails.
	Run func(entries []string, limit time.Duration) (Outcome, error)
	// Progress is told how much of the budget is spent before each run.
	Progress func(spent time.Duration, doing string)
}

// An Outcome is what one run measured.
type Outcome struct {
	Elapsed time.Duration // with the launch
	Time    time.Duration // from Init to Finalize
	Memory  int           // the peak resident bytes of the largest rank
	Long    bool          // some message was above the eager limit
	Starved bool          // some send waited for credit
}

type search struct {
	*Job
	start     *candidate
	all       []*candidate // the start first
	finalists []*candidate
	seen      map[params.Settings]bool
	random    *rand.Rand

	latest       Outcome // of the starting settings
	runs         int
	spent, limit time.Duration
}

// Search measures candidates until the best is known, or the budget is spent.
func (j *Job) Search(ctx context.Context) (*Result, error) {
	s := &search{Job: j, seen: map[params.Settings]bool{}, random: rand.New(rand.NewPCG(1, 2)), limit: j.Budget}
	s.start = s.add(nil, 0)
	if _, err := s.run(ctx, s.start, "a first run"); err != nil {
		return nil, err
	}
	s.start.times, s.limit = nil, patience*s.latest.Elapsed+grace
	const leastRuns = 1 + 4 + 2*leastPairs
	if j.Budget < leastRuns*s.latest.Elapsed {
		return nil, fmt.Errorf("one run takes %v, and telling a gain from noise takes at least %d; give --budget %v or more, or a smaller problem",
			s.latest.Elapsed.Round(time.Millisecond), leastRuns, (leastRuns*s.latest.Elapsed*11/10).Truncate(time.Second)+time.Second)
	}
	for _, change := range j.changes(s.latest) {
		s.add(change, 1)
	}
	if err := s.screen(ctx); err != nil {
		return nil, err
	}
	return s.confirm(ctx)
}

// screen runs ever fewer candidates ever more often.
func (s *search) screen(ctx context.Context) error {
	runsLeft := func() int {
		reserve := max(2*leastPairs*s.latest.Elapsed, time.Duration(confirmShare*float64(s.Budget)))
		return int((s.Budget - reserve - s.spent) / max(1, s.latest.Elapsed))
	}
	pool := slices.Clone(s.all[1:min(len(s.all), max(2, runsLeft()*2/3))])
	for stage := range stages {
		for range min(mostRounds, max(1, runsLeft()/(stages-stage)/(len(pool)+1))) {
			if stage > 0 && runsLeft() <= len(pool) {
				break
			}
			if err := s.round(ctx, pool, fmt.Sprintf("comparing %d candidates", len(pool)), runsLeft); err != nil {
				return err
			}
		}
		ranked := s.ranked(pool)
		s.finalists = ranked
		pool = slices.Clip(ranked[:(len(ranked)+2)/3])
		if stage == stages-2 {
			pool = append(pool, s.combine(ranked)...)
		}
	}
	return nil
}

// round runs the starting settings and each of the pool once, in a random order, while runs are left.
func (s *search) round(ctx context.Context, pool []*candidate, doing string, runsLeft func() int) error {
	order := append(slices.Clone(pool), s.start)
	s.random.Shuffle(len(order), func(i, k int) { order[i], order[k] = order[k], order[i] })
	times := map[*candidate]float64{}
	for _, c := range order {
		if c.dropped != nil || c != s.start && runsLeft() <= 0 {
			continue
		}
		took, err := s.run(ctx, c, doing)
		if err != nil {
			return err
		}
		times[c] = took
	}
	for c, took := range times {
		if c.dropped == nil {
			c.ratios = append(c.ratios, took/times[s.start])
		}
	}
	return nil
}

// run returns an error only if the search cannot go on. A candidate that fails is dropped.
func (s *search) run(ctx context.Context, c *candidate, doing string) (float64, error) {
	s.Progress(s.spent, doing)
	limit := s.limit
	if c == s.start {
		limit = max(limit, s.Budget-s.spent)
	}
	outcome, err := s.Run(c.entries, limit)
	s.runs, s.spent = s.runs+1, s.spent+outcome.Elapsed
	switch {
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case err != nil && c == s.start && outcome.Elapsed >= limit:
		return 0, fmt.Errorf("one run took more than %v; give a larger --budget, or a smaller problem", limit.Round(time.Millisecond))
	case err != nil && c == s.start:
		return 0, err
	case err != nil:
		c.dropped = err
		return 0, nil
	case c == s.start:
		s.latest = outcome
	}
	c.times, c.memory = append(c.times, outcome.Time.Seconds()), max(c.memory, outcome.Memory)
	return outcome.Time.Seconds(), nil
}

func (s *search) fits(c *candidate) bool { return s.MemoryCap == 0 || c.memory <= s.MemoryCap }

// compare puts the candidates that fit first, by time, and then the others by memory.
func (s *search) compare(a, b *candidate) int {
	if !s.fits(a) || !s.fits(b) {
		return cmp.Compare(a.memory, b.memory)
	}
	score := func(c *candidate) float64 { return median(c.ratios) + leastGain*float64(c.parts) }
	return cmp.Compare(score(a), score(b))
}

// ranked returns those of pool that have been measured, the best first.
func (s *search) ranked(pool []*candidate) []*candidate {
	pool = slices.DeleteFunc(slices.Clone(pool), func(c *candidate) bool { return c.dropped != nil || len(c.ratios) == 0 })
	slices.SortStableFunc(pool, s.compare)
	return pool
}

// confirm runs the winner and the starting settings in pairs, whose number does not depend on their results.
func (s *search) confirm(ctx context.Context) (*Result, error) {
	r := &Result{search: s, chosen: s.start}
	if winner := s.winner(); winner != s.start {
		r.tested = winner
		runsLeft := func() int { return int((s.Budget - s.spent) / max(1, s.latest.Elapsed)) }
		before := len(winner.ratios)
		for pair := 0; pair < mostPairs && runsLeft() >= 2 && winner.dropped == nil; pair++ {
			if err := s.round(ctx, []*candidate{winner}, "checking the best", func() int { return 1 }); err != nil {
				return nil, err
			}
		}
		r.ratio = estimateMedian(winner.ratios[before:])
		if winner.dropped == nil && s.fits(winner) && (r.gains() || !s.fits(s.start)) {
			r.chosen = winner
		}
	}
	if !s.fits(r.chosen) {
		// The winner has outgrown the cap, or failed, in its last runs.
		r.chosen, r.tested = s.ranked(s.all)[0], nil
	}
	if !s.fits(r.chosen) {
		return nil, fmt.Errorf("%w of %s: the least was %s, with %s", errNoFit, params.FormatSize(s.MemoryCap), mebibytes(r.chosen.memory), r.chosen)
	}
	return r, nil
}

var errNoFit = errors.New("no candidate kept every rank under the cap")

// winner returns the best of the starting settings and the last stage.
func (s *search) winner() *candidate {
	finalists := s.ranked(append([]*candidate{s.start}, s.finalists...))
	if !s.fits(finalists[0]) {
		return s.start
	}
	return finalists[0]
}
