package bench

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

// measure goes through all sizes once in each round, so that a slow spell of the machine spoils one sample
// of many sizes, and not every sample of one.
func (t Test) measure(c *mpi.Comm, o Options) (*Table, error) {
	p, err := t.prepare(c, t.sizes(c.Size(), o), o.Cache)
	if err != nil {
		return nil, err
	}
	table := &Table{Name: t.Name, Title: t.Title, Sizes: p.sizes}
	for _, col := range p.columns {
		table.Columns = append(table.Columns, Column{Heading: col.heading, Unit: col.unit, reference: col.reference, samples: make([][]float64, len(p.sizes))})
	}
	repeats := make([][]int, len(p.sizes))
	for row, size := range p.sizes {
		for _, run := range p.trials {
			n, err := calibrate(c, run, size, o.Sample)
			if err != nil {
				return nil, err
			}
			repeats[row] = append(repeats[row], n)
		}
		if p.verify != nil {
			if err := p.verify(size); err != nil {
				return nil, err
			}
		}
	}
	seconds := make([]float64, len(p.trials))
	for range o.Rounds {
		for row, size := range p.sizes {
			for i, run := range p.trials {
				if seconds[i], err = slowest(c, run, size, repeats[row][i]); err != nil {
					return nil, err
				}
			}
			for i, col := range p.columns {
				samples := &table.Columns[i].samples[row]
				*samples = append(*samples, col.figure(size, seconds))
				slices.Sort(*samples)
			}
		}
	}
	return table, nil
}

// slowest runs a trial on all ranks at once, and returns the longest of their times.
func slowest(c *mpi.Comm, run trial, size, repeats int) (float64, error) {
	if err := c.Barrier(); err != nil {
		return 0, err
	}
	seconds, err := run(size, repeats)
	if err != nil {
		return 0, err
	}
	const clockStep = 1e-9 // keeps rates finite
	return mpi.AllreduceValue(c, max(seconds, clockStep/float64(repeats)), mpi.Max)
}

// calibrate warms a trial up, and returns how many repeats fill a sample.
func calibrate(c *mpi.Comm, run trial, size int, sample time.Duration) (int, error) {
	for repeats := 1; ; repeats *= 4 {
		began := time.Now()
		if _, err := slowest(c, run, size, repeats); err != nil {
			return 0, err
		}
		took, err := mpi.AllreduceValue(c, time.Since(began).Seconds(), mpi.Min)
		// The first repeat may have paid for connections and pages, so it counts only if it was long.
		if err != nil || took >= sample.Seconds() || repeats > 1 && took >= sample.Seconds()/4 {
			return max(1, int(float64(repeats)*sample.Seconds()/took)), err
		}
	}
}

// timed makes a trial of an operation.
func timed(operation func(size int) error) trial {
	return func(size, repeats int) (float64, error) {
		began := time.Now()
		for range repeats {
			if err := operation(size); err != nil {
				return 0, err
			}
		}
		return time.Since(began).Seconds() / float64(repeats), nil
	}
}

// microseconds is the column for one trial's time, divided into parts.
func microseconds(heading string, trial int, parts float64) column {
	return column{heading: heading, unit: "us", figure: func(_ int, seconds []float64) float64 { return seconds[trial] * 1e6 / parts }}
}

var errWrongBytes = errors.New("the bytes that arrived are not those that were sent")
