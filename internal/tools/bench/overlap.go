package bench

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/mpi"
)

// stageRatio is how much longer than its transfer the stage between Isend and Wait is.
const stageRatio = 3

// overlap starts a transfer, runs a stage with no MPI call in it, and waits. What the transfer adds to the stage's
// own time was not hidden. One stage sleeps, as a host does while its GPU works. The other does a fixed
// amount of arithmetic, so that a copy on the same core shows as well.
func overlap(c *mpi.Comm, sizes []int, _ int) (plan, error) {
	p := newPair(c, slices.Max(sizes))
	const calibrationSteps = 1 << 20
	began := time.Now()
	x := 1.0
	arithmetic(&x, calibrationSteps)
	secondsPerStep, err := mpi.AllreduceValue(c, time.Since(began).Seconds()/calibrationSteps, mpi.Min)

	// The first trial sets the length of the others' stages.
	var stage float64
	pure := func(size, repeats int) (float64, error) {
		seconds, err := p.around(func() time.Duration { return 0 })(size, repeats)
		if err == nil {
			stage, err = mpi.AllreduceValue(c, stageRatio*seconds, mpi.Max)
		}
		return seconds, err
	}
	sleep := func() time.Duration {
		began := time.Now()
		pause := unix.NsecToTimeval(int64(stage * 1e9)) // time.Sleep lasts a millisecond at least
		_, _ = unix.Select(0, nil, nil, nil, &pause)    // a signal only shortens the stage
		return time.Since(began)
	}
	compute := func() time.Duration { arithmetic(&x, int(stage/secondsPerStep)); return 0 }
	hidden := func(exposed func(seconds []float64) float64) func(int, []float64) float64 {
		return func(_ int, seconds []float64) float64 { return min(100, max(0, 100*(1-exposed(seconds)/seconds[0]))) }
	}
	return plan{
		sizes:  sizes,
		trials: []trial{pure, p.around(sleep), p.around(compute), timed(func(int) error { compute(); return nil })},
		columns: []column{
			microseconds("Overall(us)", 2, 1), microseconds("Compute(us)", 3, 1), microseconds("Pure Comm.(us)", 0, 1),
			{heading: "Overlap(%)", unit: "%", figure: hidden(func(s []float64) float64 { return s[2] - s[3] })},
			{heading: "Asleep Overlap(%)", unit: "%", figure: hidden(func(s []float64) float64 { return s[1] })},
		},
		verify: p.verify,
	}, err
}

// around returns the trial of one transfer with a stage in it. The time that the stage returns does not count.
func (p *pair) around(stage func() time.Duration) trial {
	return func(size, repeats int) (float64, error) {
		var total time.Duration
		out, in := p.take(size, false)
		// The first transfers do not count: the library learns from them that this program computes between calls.
		for i := -2; i < repeats; i++ {
			if i == 0 {
				total = 0
			}
			if err := p.c.Barrier(); err != nil {
				return 0, err
			}
			var request mpi.Request
			began := time.Now()
			if p.first {
				request = mpi.Isend(p.c, out, p.peer, dataTag)
			} else {
				request = mpi.Irecv(p.c, in, p.peer, dataTag)
			}
			total -= stage()
			if _, err := request.Wait(); err != nil {
				return 0, err
			}
			total += time.Since(began)
		}
		return total.Seconds() / float64(repeats), nil
	}
}

//go:noinline
func arithmetic(x *float64, steps int) {
	for range steps {
		*x = *x*0.9999999 + 1e-9
	}
}
