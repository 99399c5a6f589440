// Package bench is what the ranks of "sluice bench" run: measurements in the manner of the OSU micro-benchmarks.
package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/mpi"
)

// LongestMessage is the largest size that may be asked for. It also bounds a collective's buffer.
const LongestMessage = params.GiB

// Options say what to measure, and how carefully.
type Options struct {
	Tests       []Test
	Least, Most int           // bytes; 0 for each test's own range
	Rounds      int           // each figure is the median of this many samples
	Sample      time.Duration // how long one sample should take
	Cache       int           // bytes, which cold buffers must exceed
}

// A Test measures one table.
type Test struct {
	Name, Title string
	everyone    bool                              // or only the first rank and the last
	span        func(ranks int) (least, most int) // its own range of sizes
	prepare     func(c *mpi.Comm, sizes []int, cache int) (plan, error)
}

// A plan is a test with its buffers.
type plan struct {
	sizes  []int
	trials []trial
	// columns turns what the trials took at one size, in seconds, into figures.
	columns []column
	// verify, if not nil, checks the bytes that arrived at a size.
	verify func(size int) error
}

// A trial repeats an operation, and returns the seconds that one took on this rank.
type trial func(size, repeats int) (float64, error)

type column struct {
	heading, unit string
	figure        func(size int, seconds []float64) float64
	// reference, if above 0, is the column that shows what memory alone allows for this bandwidth.
	reference int
}

// Tests lists every test, in the order in which they run.
func Tests() []Test {
	const longest = 4 * params.MiB
	span := func(least, most int) func(int) (int, int) { return func(int) (int, int) { return least, most } }
	tests := []Test{
		{"latency", "Latency Test", false, span(1, longest), latency},
		{"bandwidth", "Bandwidth Test", false, span(1, longest), bandwidth(false)},
		{"bibandwidth", "Bi-Directional Bandwidth Test", false, span(1, longest), bandwidth(true)},
		{"pairs", "Multiple Bandwidth Test", true, span(1, longest), bandwidth(false)},
		{"rate", "Message Rate Test", true, span(1, 4*params.KiB), rate},
		{"overlap", "Overlap Test", false, span(64*params.KiB, 4*longest), overlap},
	}
	for _, c := range Collectives() {
		tests = append(tests, c.test())
	}
	return tests
}

// Choose returns the tests that the words name. "collectives" names all of those, and no word names every test.
func Choose(words []string) (chosen []Test, err error) {
	all := Tests()
	if len(words) == 0 {
		return all, nil
	}
	for _, word := range words {
		switch i := slices.IndexFunc(all, func(t Test) bool { return strings.EqualFold(t.Name, word) }); {
		case i >= 0:
			chosen = append(chosen, all[i])
		case strings.EqualFold(word, "collectives"):
			chosen = append(chosen, all[len(all)-len(Collectives()):]...)
		default:
			return nil, fmt.Errorf("%q is not a test; they are %s, and collectives for the last %d", word, Names(), len(Collectives()))
		}
	}
	return chosen, nil
}

// Names lists the tests for a reader.
func Names() string {
	var names []string
	for _, t := range Tests() {
		names = append(names, t.Name)
	}
	return strings.Join(names, ", ")
}

// Run measures each test, and on rank 0 passes its table to show.
func Run(world *mpi.Comm, o Options, show func(*Table) error) error {
	if world.Size() < 2 {
		return fmt.Errorf("the tests need at least 2 ranks, and the job has %d", world.Size())
	}
	color := mpi.Undefined
	if world.Rank() == 0 || world.Rank() == world.Size()-1 {
		color = 0
	}
	ends, err := world.Split(color, 0)
	if err != nil {
		return err
	}
	for _, test := range o.Tests {
		team, who := ends, fmt.Sprintf("ranks 0 and %d", world.Size()-1)
		if test.everyone {
			team, who = world, fmt.Sprintf("%d ranks", world.Size())
		}
		if team != nil {
			table, err := test.measure(team, o)
			if err == nil && world.Rank() == 0 {
				table.Ranks = who
				err = show(table)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", test.Name, err)
			}
		}
		if err := world.Barrier(); err != nil {
			return err
		}
	}
	return nil
}

// sizes doubles from the least to the most, and ends with the most.
func (t Test) sizes(ranks int, o Options) (sizes []int) {
	least, most := t.span(ranks)
	if o.Most > 0 {
		least, most = o.Least, o.Most
	}
	for size := least; size < most; size *= 2 {
		sizes = append(sizes, size)
	}
	return append(sizes, most)
}
