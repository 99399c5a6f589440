package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/tools/bench"
	"github.com/sluice-mpi/sluice/mpi"
)

const (
	word = bench.Word
	// warmCalls is enough for a new communicator to be given its shared memory.
	warmCalls = 10
	// sampleTime is how long a sample should take, within leastCalls and mostCalls calls.
	sampleTime = 3 * time.Millisecond
	leastCalls = 3
	mostCalls  = 25
)

// A point keeps the best of its samples, one from each turn: whatever else the machine does only adds time.
type point struct {
	x            int
	microseconds float64
}

type curve struct {
	name   string
	points []point
}

// worstStep returns the largest ratio of a point's time to that of the one before, from x = from on,
// and the point's x. Each time counts as the least of span points, so with a span above 1 a rise counts
// only if it lasts that long. That changes nothing on a curve that never falls.
func (c curve) worstStep(from, span int) (worst float64, at int) {
	level := func(i int) float64 {
		return slices.MinFunc(c.points[i:i+span], func(p, q point) int { return cmp.Compare(p.microseconds, q.microseconds) }).microseconds
	}
	for i := 1; i+span <= len(c.points); i++ {
		if ratio := level(i) / level(i-1); c.points[i-1].x >= from && ratio > worst {
			worst, at = ratio, c.points[i].x
		}
	}
	return worst, at
}

// sample takes the median time of a call at each rank, and keeps the largest of those.
// A barrier follows each call, or a root could run ahead.
func (p *point) sample(c *mpi.Comm, of bench.Collective, in, out []float64, n int) error {
	timed := func(calls int) (float64, error) {
		var err error
		times := make([]float64, calls)
		for i := range times {
			began := time.Now()
			err = errors.Join(err, of.Call(c, in, out, n))
			if of.Name != "barrier" {
				err = errors.Join(err, c.Barrier())
			}
			times[i] = time.Since(began).Seconds()
		}
		slices.Sort(times)
		seconds, failure := mpi.AllreduceValue(c, times[(calls-1)/2], mpi.Max)
		return seconds, errors.Join(err, failure)
	}
	seconds, err := timed(2) // touches both banks of shared memory
	if err != nil {
		return err
	}
	seconds, err = timed(min(max(leastCalls, int(sampleTime.Seconds()/seconds)), mostCalls))
	if p.microseconds == 0 || seconds*1e6 < p.microseconds {
		p.microseconds = seconds * 1e6
	}
	return err
}

// overRanks times every number of ranks up to the job's, while the rest sleep.
func overRanks(world *mpi.Comm, chosen []bench.Collective, o options) (chart, error) {
	result := chart{title: fmt.Sprintf("%d bytes, by number of ranks", o.bytes), unit: "ranks", judgedFrom: judgedRanks}
	for _, of := range chosen {
		c := curve{name: of.Name}
		for ranks := 2; ranks <= world.Size(); ranks++ {
			c.points = append(c.points, point{x: ranks})
		}
		result.curves = append(result.curves, c)
	}
	n := o.bytes / word
	in, out := bench.Touched(n * world.Size())
	measure := func(team *mpi.Comm) (err error) {
		for range warmCalls {
			err = errors.Join(err, team.Barrier())
		}
		for i, of := range chosen {
			err = errors.Join(err, result.curves[i].points[team.Size()-2].sample(team, of, in, out, n))
		}
		return err
	}
	for range o.turns {
		if err := errors.Join(shrink(world, measure), world.Barrier()); err != nil {
			return chart{}, err
		}
	}
	return result, nil
}

// shrink measures a copy of world, then that less its last rank, and so on down to two ranks.
// A rank that has been dropped is not disturbed again.
func shrink(world *mpi.Comm, measure func(team *mpi.Comm) error) error {
	team, err := world.Dup()
	for team != nil && err == nil {
		color := 0
		if team.Rank() == team.Size()-1 || team.Size() == 2 {
			color = mpi.Undefined
		}
		if err := measure(team); err != nil {
			return err
		}
		smaller, failure := team.Split(color, 0)
		team, err = smaller, errors.Join(failure, team.Free())
	}
	return err
}

// overSizes times the whole job. Steps count once 5% is a whole element.
func overSizes(world *mpi.Comm, chosen []bench.Collective, o options) (chart, error) {
	result := chart{
		title: fmt.Sprintf("%d ranks, by size", world.Size()), unit: "bytes in the vector, or in one rank's block",
		judgedFrom: word * int(math.Round(1/(growth-1))), overSizes: true,
	}
	in, out := bench.Touched(o.most / word)
	for _, of := range chosen {
		if of.Name == "barrier" {
			continue
		}
		c, longest := curve{name: of.Name}, len(in)
		if of.Blocks {
			longest /= world.Size()
		}
		for n := 1; n <= longest; n = max(n+1, int(float64(n)*growth)) {
			c.points = append(c.points, point{x: n * word})
		}
		for range o.turns {
			for i := range c.points {
				if err := c.points[i].sample(world, of, in, out, c.points[i].x/word); err != nil {
					return chart{}, err
				}
			}
		}
		result.curves = append(result.curves, c)
	}
	return result, nil
}
