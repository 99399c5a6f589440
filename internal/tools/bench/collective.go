package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/mpi"
)

const (
	// Word is the size of the elements that the collectives work on.
	Word = 8
	// usualBuffer keeps the default sizes from filling a host that has many ranks.
	usualBuffer = 16 * params.MiB
	usualBlock  = params.MiB
)

// A Collective works on n elements: the vector, or each rank's block.
type Collective struct {
	Name   string
	Blocks bool // a buffer has n elements for each rank
	Call   func(c *mpi.Comm, in, out []float64, n int) error
}

func (c Collective) String() string { return c.Name }

// Collectives lists the main ones. The first is the barrier, which has no size.
func Collectives() []Collective {
	return []Collective{
		{"barrier", false, func(c *mpi.Comm, _, _ []float64, _ int) error { return c.Barrier() }},
		{"bcast", false, func(c *mpi.Comm, _, out []float64, n int) error { return mpi.Bcast(c, out[:n], 0) }},
		{"reduce", false, func(c *mpi.Comm, in, out []float64, n int) error {
			return mpi.Reduce(c, in[:n], out[:n], mpi.Sum, 0)
		}},
		{"allreduce", false, func(c *mpi.Comm, in, out []float64, n int) error {
			return mpi.Allreduce(c, in[:n], out[:n], mpi.Sum)
		}},
		{"gather", true, func(c *mpi.Comm, in, out []float64, n int) error {
			return mpi.Gather(c, in[:n], out[:n*c.Size()], 0)
		}},
		{"scatter", true, func(c *mpi.Comm, in, out []float64, n int) error {
			return mpi.Scatter(c, in[:n*c.Size()], out[:n], 0)
		}},
		{"allgather", true, func(c *mpi.Comm, in, out []float64, n int) error {
			return mpi.Allgather(c, in[:n], out[:n*c.Size()])
		}},
		{"alltoall", true, func(c *mpi.Comm, in, out []float64, n int) error {
			return mpi.Alltoall(c, in[:n*c.Size()], out[:n*c.Size()])
		}},
	}
}

// Touched returns two buffers whose pages exist.
func Touched(n int) (in, out []float64) {
	return slices.Repeat([]float64{1}, n), slices.Repeat([]float64{1}, n)
}

func (of Collective) test() Test {
	title := strings.ToUpper(of.Name[:1]) + of.Name[1:] + " Latency Test"
	return Test{Name: of.Name, Title: title, everyone: true, prepare: of.prepare, span: func(ranks int) (least, most int) {
		for most = usualBlock; of.Blocks && most > Word && most*ranks > usualBuffer; {
			most /= 2
		}
		return Word, most
	}}
}

// prepare times each call alone, with a barrier after it, and averages over the ranks, as OSU does.
func (of Collective) prepare(c *mpi.Comm, sizes []int, _ int) (plan, error) {
	for i, size := range sizes {
		sizes[i] = (size + Word - 1) / Word * Word
	}
	if sizes = slices.Compact(sizes); of.Name == "barrier" {
		sizes = []int{0}
	}
	bytes := slices.Max(sizes)
	if of.Blocks {
		bytes *= c.Size()
	}
	if bytes > LongestMessage {
		return plan{}, fmt.Errorf("%d blocks of %s are more than the limit of %s; lower --sizes",
			c.Size(), params.FormatSize(slices.Max(sizes)), params.FormatSize(LongestMessage))
	}
	in, out := Touched(bytes / Word)
	run := func(size, repeats int) (float64, error) {
		var total time.Duration
		for range repeats {
			began := time.Now()
			if err := of.Call(c, in, out, size/Word); err != nil {
				return 0, err
			}
			total += time.Since(began)
			if err := c.Barrier(); err != nil {
				return 0, err
			}
		}
		return mpi.AllreduceValue(c, total.Seconds()/float64(repeats*c.Size()), mpi.Sum)
	}
	return plan{sizes: sizes, trials: []trial{run}, columns: []column{microseconds("Avg Latency(us)", 0, 1)}}, nil
}
