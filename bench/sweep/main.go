// Sweep looks for cliffs in the collectives. It times each main one at every number of ranks up to the
// job's, or at sizes 5% apart, and prints the worst step from one point to the next.
//
//	sluice run -n 130 ./bench/sweep -over ranks -plot ranks.svg
//	sluice run -n 32 ./bench/sweep -over sizes -plot sizes.svg
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/tools/bench"
	"github.com/sluice-mpi/sluice/mpi"
)

const (
	// judgedRanks is where steps in the number of ranks begin to count: below it, one rank is a large share.
	judgedRanks = 16
	growth      = 1.05
	// lastingPoints tells a cliff from a disturbed sample.
	lastingPoints = 8
)

type options struct {
	over, plot, only   string
	bytes, most, turns int
	table              bool
}

func main() {
	var o options
	flag.StringVar(&o.over, "over", "ranks", "what to vary: ranks or sizes")
	flag.IntVar(&o.bytes, "bytes", 1024, "over ranks: the bytes of a vector, or of one rank's block")
	flag.IntVar(&o.most, "most", 1<<20, "over sizes: the bytes of the longest buffer")
	flag.IntVar(&o.turns, "turns", 3, "how often to measure each point")
	flag.StringVar(&o.only, "only", "", "the collectives to time, with commas between them; all if empty")
	flag.StringVar(&o.plot, "plot", "", "an SVG file to draw")
	flag.BoolVar(&o.table, "table", false, "print every point")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error { return sweep(world, o) })
}

func sweep(world *mpi.Comm, o options) error {
	chosen, err := choose(o.only)
	if err != nil {
		return err
	}
	if world.Size() < 2 || o.turns < 1 || o.bytes < word || o.most < word*world.Size() {
		return fmt.Errorf("a sweep needs 2 ranks or more, 1 turn or more, and room for %d bytes for each rank", word)
	}
	var result chart
	switch o.over {
	case "ranks":
		result, err = overRanks(world, chosen, o)
	case "sizes":
		result, err = overSizes(world, chosen, o)
	default:
		err = fmt.Errorf("-over is %q; allowed are ranks and sizes", o.over)
	}
	if err != nil || world.Rank() != 0 {
		return err
	}
	for _, c := range result.curves {
		for _, p := range c.points {
			if o.table {
				fmt.Printf("%s_us_%d %.4g\n", c.name, p.x, p.microseconds)
			}
		}
		step, stepAt := c.worstStep(result.judgedFrom, 1)
		if lasting, at := c.worstStep(result.judgedFrom, lastingPoints); at > 0 {
			fmt.Printf("%-10s worst step %.2fx at %d; worst that lasts %.2fx at %d\n", c.name, step, stepAt, lasting, at)
		}
	}
	if o.plot == "" {
		return nil
	}
	drawn, err := result.svg()
	if err != nil {
		return err
	}
	return os.WriteFile(o.plot, drawn, 0o600)
}

func choose(names string) ([]bench.Collective, error) {
	collectives := bench.Collectives()
	if names == "" {
		return collectives, nil
	}
	var chosen []bench.Collective
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(collectives, func(c bench.Collective) bool { return c.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("-only names %q; allowed are %v", name, collectives)
		}
		chosen = append(chosen, collectives[i])
	}
	return chosen, nil
}
