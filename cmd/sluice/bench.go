package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch"
	"github.com/sluice-mpi/sluice/internal/tools/bench"
	"github.com/sluice-mpi/sluice/mpi"
)

const (
	benchSample = 4 * time.Millisecond
	mostRounds  = 999
)

type benchFlags struct {
	sizes, plot string
	rounds      int
	csv, asRank bool
	mix         bool
}

func benchCommand() *cobra.Command {
	var f benchFlags
	command := &cobra.Command{
		Use:   "bench [flags] [NAME=value...] [TEST...]",
		Short: "Measure latency, bandwidth, overlap and the collectives",
		Long: `Bench starts a job that measures Sluice on this host, or on those that you name,
and prints tables in the layout of the OSU micro-benchmarks. Below a table of
bandwidth it names each size at which that drops, and says whether the machine's
own memory explains it.

With no TEST it runs them all. Those for two ranks use the first and the last.
  latency, bandwidth, bibandwidth, overlap    two ranks
  pairs, rate                                 each rank of one half with one of the other
  barrier, bcast, reduce, allreduce, gather, scatter, allgather, alltoall;
  or collectives for all eight`,
		Example: `  sluice bench latency bandwidth --plot bench.svg
  sluice bench --host a,b -n 2 --sizes 1KiB:64MiB bandwidth
  sluice bench -n 32 --csv collectives >collectives.csv
  srun --mpi=pmi2 -n 64 sluice bench --as-rank alltoall`,
		DisableFlagsInUseLine: true,
	}
	line := addJobFlags(command)
	flags := command.Flags()
	flags.StringVarP(&f.sizes, "sizes", "m", "", "the sizes to double through, as `LEAST:MOST` or MOST, such as 1KiB:64MiB")
	flags.IntVar(&f.rounds, "rounds", 7, "each figure is the median of `N` samples")
	flags.BoolVar(&f.csv, "csv", false, "print CSV, with the notes on standard error")
	flags.StringVar(&f.plot, "plot", "", "draw the tables in this SVG `FILE`, on rank 0's host")
	flags.BoolVar(&f.asRank, "as-rank", false, "be one rank of a job that another launcher has started")
	flags.BoolVar(&f.mix, "mix", false, "as a rank, do the work by which tune judges a machine")
	flags.Lookup("mix").Hidden = true
	command.RunE = func(_ *cobra.Command, args []string) error {
		var tests []string
		line.words, tests = params.SplitLine(args)
		options, err := f.options(tests)
		if err != nil {
			return err
		}
		if f.asRank {
			return f.beRank(options, slices.Concat(line.environ, line.words))
		}
		if err := line.addSelf(slices.Concat(f.forRanks(), tests)); err != nil {
			return err
		}
		return line.run()
	}
	return command
}

// addSelf names this command, as a rank of bench, for the program. It needs two ranks even on one core.
func (l *commandLine) addSelf(args []string) error {
	self, err := rankProgram()
	if err != nil {
		return err
	}
	if err := l.addApp(slices.Concat([]string{self, "bench", "--as-rank"}, args)); err != nil {
		return err
	}
	switch ranks, _, err := launch.Extent(l.job()); {
	case err != nil:
		return err
	case ranks < 2 && l.spec.Apps[0].Ranks != 0:
		return launch.Usagef("-n is %d; %s needs at least 2 ranks", ranks, l.command)
	case ranks < 2:
		l.spec.Apps[0].Ranks, l.spec.Dealing.Oversubscribe = 2, true
	}
	return nil
}

func (f *benchFlags) forRanks() []string {
	return []string{"--sizes=" + f.sizes, fmt.Sprint("--rounds=", f.rounds), fmt.Sprint("--csv=", f.csv), "--plot=" + f.plot}
}

func (f *benchFlags) options(tests []string) (o bench.Options, err error) {
	o = bench.Options{Rounds: f.rounds, Sample: benchSample, Cache: bench.LargestCache()}
	if o.Tests, err = bench.Choose(tests); err != nil {
		return o, launch.Usagef("%w", err)
	}
	if f.rounds < 1 || f.rounds > mostRounds {
		return o, launch.Usagef("--rounds is %d; it must be from 1 to %d", f.rounds, mostRounds)
	}
	if f.plot != "" && !strings.HasSuffix(strings.ToLower(f.plot), ".svg") {
		return o, launch.Usagef("--plot is %q; the plot is SVG, so its name must end in .svg", f.plot)
	}
	if f.sizes == "" {
		return o, nil
	}
	least, most, isRange := strings.Cut(f.sizes, ":")
	if !isRange {
		least, most = "1", least
	}
	if o.Least, err = params.ParseSize(least); err == nil {
		o.Most, err = params.ParseSize(most)
	}
	if err != nil || o.Least < 1 || o.Most < o.Least || o.Most > bench.LongestMessage {
		return o, launch.Usagef("--sizes is %q; it must be LEAST:MOST or MOST, from 1 to %s", f.sizes, params.FormatSize(bench.LongestMessage))
	}
	return o, nil
}

func (f *benchFlags) beRank(options bench.Options, line []string) error {
	settings, err := adoptSettings("", line)
	if err != nil {
		return err
	}
	mpi.Run(func(world *mpi.Comm) error {
		if f.mix {
			return bench.Mix(world)
		}
		if world.Rank() != 0 {
			return bench.Run(world, options, nil)
		}
		return f.measureAndShow(world, options, &settings)
	})
	return nil
}

func (f *benchFlags) measureAndShow(world *mpi.Comm, options bench.Options, settings *params.Settings) error {
	if f.plot != "" {
		if err := checkWritable(f.plot); err != nil {
			return err
		}
	}
	var tables []*bench.Table
	err := bench.Run(world, options, func(table *bench.Table) error {
		tables = append(tables, table)
		if !f.csv {
			return table.WriteText(os.Stdout, table.Drops(settings))
		}
		if len(tables) == 1 {
			fmt.Print(bench.CSVHeader)
		}
		for _, note := range table.Drops(settings) {
			fmt.Fprintf(os.Stderr, "%s: %s\n", table.Name, note)
		}
		return table.WriteCSV(os.Stdout)
	})
	if err != nil || f.plot == "" {
		return err
	}
	drawn, err := bench.Plot(tables)
	if err != nil {
		return err
	}
	return os.WriteFile(f.plot, drawn, 0o666)
}

// checkWritable fails before a long measurement if its file cannot be written. It leaves the file as it was.
func checkWritable(path string) error {
	_, absent := os.Lstat(path)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if absent != nil {
		defer os.Remove(path)
	}
	return file.Close()
}
