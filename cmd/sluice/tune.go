package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch"
	"github.com/sluice-mpi/sluice/internal/tools/tune"
)

type tuneFlags struct{ budget, memory, output string }

func tuneCommand() *cobra.Command {
	var f tuneFlags
	command := &cobra.Command{
		Use:   "tune [flags] [--] [NAME=value...] [PROGRAM [ARGUMENT...]]",
		Short: "Find the settings that suit a program, or this machine",
		Long: `Tune runs a program many times under candidate settings, in turns, and writes the
best to a parameter file. It claims a gain only if that exceeds the noise in
fresh runs. The time is that from Init to Finalize.

Give it a problem that takes a second or so, and that is safe to repeat. The
program's output is dropped, and its standard input is empty unless that is a
file. With no program, it tunes for a mix of exchanges and collectives.`,
		Example: `  sluice tune -n 4 -- ./solver small.dat
  sluice tune -n 16 --memory 40MiB --budget 5m -o halo.conf -- ./halo
  sluice run -n 16 --paramfile halo.conf ./halo`,
		DisableFlagsInUseLine: true,
	}
	line := addJobFlags(command)
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&f.budget, "budget", "1m", "finish within this `TIME`, such as 90 (seconds) or 10m")
	flags.StringVar(&f.memory, "memory", "", "keep the peak resident memory of every rank under this `SIZE`")
	flags.StringVarP(&f.output, "output", "o", "sluice.conf", "write the settings to this `FILE`")
	command.RunE = func(_ *cobra.Command, args []string) (err error) {
		var argv []string
		if line.words, argv = params.SplitLine(args); len(argv) > 0 && argv[0] == "--" {
			argv = argv[1:]
		}
		if len(argv) == 0 {
			err = line.addSelf([]string{"--mix"})
		} else {
			err = line.addApp(argv)
		}
		if err != nil {
			return err
		}
		if line.spec.DryRun {
			return line.run()
		}
		launch.Warn(line.warnings...)
		return f.tune(line.job())
	}
	return command
}

// job returns what to tune, all but how to run it.
func (f *tuneFlags) job(spec launch.Spec) (job tune.Job, err error) {
	if job.Budget, err = parseTime("--budget", f.budget); err != nil {
		return job, err
	}
	if job.Budget == 0 {
		return job, launch.Usagef("--budget is %q; it must be above 0", f.budget)
	}
	if f.memory != "" {
		if job.MemoryCap, err = params.ParseSize(f.memory); err != nil || job.MemoryCap < params.MiB {
			return job, launch.Usagef("--memory is %q; it must be a size of 1MiB or more, such as 40MiB", f.memory)
		}
	}
	if err := checkReplaceable(f.output); err != nil {
		return job, launch.Usagef("--output: %w", err)
	}
	if job.Start, err = loadSettings("", spec.Apps[0].Env); err != nil {
		return job, err
	}
	job.Ranks, job.SeveralHosts, err = launch.Extent(spec)
	return job, err
}

// checkReplaceable protects a file that tune did not write, such as the user's own settings.
func checkReplaceable(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !tune.Wrote(path) {
		return fmt.Errorf("%s exists, and is not from sluice tune; name another file", path)
	}
	return checkWritable(path)
}

func (f *tuneFlags) tune(spec launch.Spec) error {
	job, err := f.job(spec)
	if err != nil {
		return err
	}
	ctx, stop := launch.UntilInterrupted()
	defer stop()
	series, err := launch.NewSeries(spec)
	if err != nil {
		return err
	}
	defer series.Close()
	job.Run = func(entries []string, limit time.Duration) (tune.Outcome, error) {
		return runTrial(series, entries, limit)
	}
	finish := showProgress(&job)
	result, err := job.Search(ctx)
	finish()
	if ctx.Err() != nil {
		return &launch.Failure{Status: 128 + int(syscall.SIGINT), Err: errors.New("interrupted; no file was written")}
	}
	if err != nil {
		return err
	}
	launch.Warn(result.Failures()...)
	if err := os.WriteFile(f.output, []byte(result.File(append([]string{"sluice"}, os.Args[1:]...))), 0o666); err != nil {
		return err
	}
	fmt.Printf("%s\nWrote %s; use it with --paramfile.\n", strings.Join(result.Verdict(), "\n"), f.output)
	for _, name := range result.Overridden() {
		launch.Warn(name + " is set in the environment, which overrides the file; unset it")
	}
	return nil
}

func runTrial(series *launch.Series, entries []string, limit time.Duration) (outcome tune.Outcome, err error) {
	var input *os.File
	if info, err := os.Stdin.Stat(); err == nil && info.Mode().IsRegular() {
		if _, err := os.Stdin.Seek(0, io.SeekStart); err != nil {
			return outcome, err
		}
		input = os.Stdin
	}
	output, jobsEnd, err := os.Pipe()
	if err != nil {
		return outcome, err
	}
	defer output.Close()
	began, ended := time.Now(), make(chan error, 1)
	go func() {
		defer jobsEnd.Close()
		ended <- series.Run(slices.Concat(entries, []string{params.TrialName + "=1"}), limit, input, jobsEnd)
	}()
	outcome, tail := tune.ReadOutput(output)
	err, outcome.Elapsed = <-ended, time.Since(began)
	var failure *launch.Failure
	switch {
	case errors.As(err, &failure) && failure.Status == launch.StatusTimeout:
		return outcome, fmt.Errorf("the program was ended after %v", outcome.Elapsed.Round(time.Second/10))
	case err != nil:
		// Wrapped, the job's failure would be reported in place of this one.
		return outcome, fmt.Errorf("the program failed (%s), after this output:\n%s", err.Error(), tail)
	case outcome.Time == 0:
		return outcome, tune.ErrSilent
	}
	return outcome, nil
}

// showProgress gives the job a bar on standard error, which is drawn only on a terminal.
func showProgress(job *tune.Job) (finish func()) {
	var doing atomic.Value
	doing.Store("")
	progress := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
	bar := progress.AddBar(int64(job.Budget), mpb.BarRemoveOnComplete(), mpb.PrependDecorators(decor.Name("tuning ")),
		mpb.AppendDecorators(decor.Percentage(), decor.Any(func(decor.Statistics) string { return " " + doing.Load().(string) })))
	job.Progress = func(spent time.Duration, what string) {
		doing.Store(what)
		bar.SetCurrent(int64(spent))
	}
	return func() {
		bar.Abort(true)
		progress.Wait()
	}
}
