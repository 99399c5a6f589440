// Growth shows whether the cost of an object stays flat as a program makes more of them.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/bench/internal/build"
)

const help = `Growth runs a C program on two ranks for every kind of object, with 3,000 of them and with 30,000, and
frees them in three orders. For each order it prints the nanoseconds for one object at both counts,
and their ratio. That is about 1 if the cost is flat, and 10 if it grows with the count.
Run it from the module's root.

KINDS is a regular expression. Where the system allows too few of a kind, both counts are divided.
The kinds that send messages run over TCP too. The exit status is 1 if a job fails, or a ratio is
above --worst.`

type benchmark struct {
	prefix  string
	counts  []int
	rounds  int
	timeout time.Duration
	worst   float64

	work string // holds the program, and its files
}

// A kind is one line of the table.
type kind struct {
	name, transport string
	fewer           int
}

var orders = [...]string{"forward", "reverse", "shuffled"}

// costs has the nanoseconds for one object, in each order.
type costs [len(orders)]float64

func main() {
	var b benchmark
	command := &cobra.Command{
		Use: "growth [flags] [KINDS]", Long: help, Args: cobra.MaximumNArgs(1), SilenceUsage: true, DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			wanted, err := regexp.Compile(strings.Join(args, ""))
			if err != nil {
				return err
			}
			if len(b.counts) != 2 || slices.Min(b.counts) < 1 || b.rounds < 1 {
				return errors.New("give two positive counts, and at least one round")
			}
			return b.run(command.Context(), wanted, os.Stdout)
		},
	}
	flags := command.Flags()
	flags.StringVar(&b.prefix, "prefix", "", "where an MPI is installed; by default this tree is built")
	flags.IntSliceVar(&b.counts, "counts", []int{3000, 30000}, "the two numbers of objects")
	flags.IntVar(&b.rounds, "rounds", 3, "runs of each job, of which the fastest counts")
	flags.DurationVar(&b.timeout, "timeout", time.Minute, "for each job")
	flags.Float64Var(&b.worst, "worst", math.Inf(1), "the highest ratio that passes")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	if stop(); err != nil {
		os.Exit(1)
	}
}

func (b *benchmark) run(ctx context.Context, wanted *regexp.Regexp, out io.Writer) (err error) {
	if b.work, err = os.MkdirTemp("", "growth"); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(b.work) }()
	kinds, err := b.prepare(ctx)
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(out, "%-28s %6s %26s %26s %26s\n", "kind", "count", orders[0], orders[1], orders[2])
	var failures []error
	for _, k := range kinds {
		if label := k.name + "/" + k.transport; wanted.MatchString(label) && ctx.Err() == nil {
			line, err := b.compare(ctx, k)
			if _, _ = fmt.Fprintf(out, "%-28s %s\n", label, line); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", label, err))
			}
		}
	}
	return errors.Join(append(failures, ctx.Err())...)
}

// prepare builds the program, and asks it for the kinds.
func (b *benchmark) prepare(ctx context.Context) (kinds []kind, err error) {
	builder := build.New(ctx)
	if b.prefix == "" {
		b.prefix = b.work + "/prefix"
		builder.Step("make", "install", "PREFIX="+b.prefix)
	} else if b.prefix, err = filepath.Abs(b.prefix); err != nil {
		return nil, err
	}
	sources, _ := filepath.Glob("bench/growth/c/*.c") // fails only for a bad pattern
	builder.Step(append([]string{b.prefix + "/bin/mpicc", "-O1", "-pthread", "-o", b.work + "/growth"}, sources...)...)
	if builder.Err != nil {
		return nil, builder.Err
	}
	list, err := exec.CommandContext(ctx, b.work+"/growth").Output()
	for line := range strings.Lines(string(list)) {
		k, sends := kind{transport: "shm"}, false
		if _, err := fmt.Sscan(line, &k.name, &k.fewer, &sends); err != nil {
			return nil, fmt.Errorf("in the list of kinds, %q: %w", line, err)
		}
		if kinds = append(kinds, k); sends {
			kinds = append(kinds, kind{k.name, "tcp", k.fewer})
		}
	}
	return kinds, err
}

// compare returns the figures of a kind's line.
func (b *benchmark) compare(ctx context.Context, k kind) (line string, err error) {
	var best [2]costs
	var count int
	for round := range b.rounds {
		for i := range best {
			count = max(1, b.counts[i]/max(1, k.fewer))
			got, err := b.measure(ctx, k, count)
			if err != nil {
				return fmt.Sprintf("%6d failed", count), err
			}
			for order, cost := range got {
				if round == 0 || cost < best[i][order] {
					best[i][order] = cost
				}
			}
		}
	}
	line = fmt.Sprintf("%6d", count)
	for order, name := range orders {
		ratio := best[1][order] / best[0][order]
		if line += fmt.Sprintf(" %10.0f %8.0f %5.1fx", best[0][order], best[1][order], ratio); ratio > b.worst {
			err = fmt.Errorf("the ratio is %.1f in %s order", ratio, name)
		}
	}
	return line, err
}

func (b *benchmark) measure(ctx context.Context, k kind, count int) (got costs, err error) {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	job := exec.CommandContext(ctx, b.prefix+"/bin/mpiexec", "-n", "2", "./growth", k.name, strconv.Itoa(count))
	job.Dir, job.Env = b.work, append(os.Environ(), "SLUICE_TRANSPORTS="+k.transport)
	job.Cancel, job.WaitDelay = func() error { return job.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	var complaints strings.Builder
	job.Stderr = &complaints
	output, err := job.Output()
	if err == nil {
		_, err = fmt.Sscanf(string(output), "forward %g\nreverse %g\nshuffled %g", &got[0], &got[1], &got[2])
	}
	if err != nil {
		err = fmt.Errorf("%w\n%s%s", errors.Join(ctx.Err(), err), output, &complaints)
	}
	return got, err
}
