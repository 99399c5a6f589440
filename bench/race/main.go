// Race runs a probe or an application on Sluice, Open MPI, MPICH, MVAPICH and Intel MPI, side by side.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

const help = `Race runs one program on Sluice and on other MPI libraries, and prints their figures side by side.
Run it from the module's root.

Programs:
  a probe   bench/c/PROBE.c, or its twin bench/PROBE in Go
  everyday  bench/everyday: patterns that applications use, in C
  openfoam, meep, coarray
            applications that were built against MPICH, with the inputs in bench/apps. The race
            fails if their results differ. micromamba installs the first two from conda-forge on
            first use; meep needs g++, and coarray needs Debian's gfortran and libcoarrays-mpich-dev

Contestants:
  go      a probe's twin, under "sluice run"
  c       the C library that "make install" installs
  limit   bench/limit, for pingpong and stream: what the machine allows
  openmpi, mpich, mvapich, intel
          micromamba installs each from conda-forge on first use; openmpi runs no application

A virtual machine's cores move between near and far placements, which changes every figure
severalfold. So the contestants take turns, and each cell is a median over the rounds. Keep the
machine otherwise idle. The exit status is 1 if a contestant fails or a --need is not met.`

const examples = `  go run ./bench/race --all docs
  go run ./bench/race --all docs --only applications,everyday
  go run ./bench/race pingpong
  go run ./bench/race -n 8 --with c,intel openfoam
  go run ./bench/race -n 64 --with go,intel alltoall 134217728 1
  go run ./bench/race --with go,openmpi pingpong --need 'latency_ns_8<=0.8x'`

// A race is what the command line asks for.
type race struct {
	program     string
	args        []string
	ranks       int
	rounds      int
	timeout     time.Duration
	contestants []string
	needs       []string
	tcp         bool
	provider    string
	prefix      string // where Sluice is installed; empty until it is
	all         string // the folder of the manual
	only        []string
}

func main() {
	var r race
	command := &cobra.Command{
		Use: "race [flags] PROGRAM [ARGUMENT...]", Long: help, Example: examples,
		SilenceUsage: true, DisableFlagsInUseLine: true,
		RunE: func(command *cobra.Command, args []string) error {
			if (r.all == "") == (len(args) == 0) {
				return errors.New("name a program, or give --all")
			}
			if len(args) > 0 {
				r.program, r.args = args[0], args[1:]
			}
			return r.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.IntVarP(&r.ranks, "ranks", "n", 2, "ranks in the job")
	flags.IntVar(&r.rounds, "rounds", 7, "runs of each contestant")
	flags.DurationVar(&r.timeout, "timeout", time.Minute, "limit for one run")
	flags.StringSliceVar(&r.contestants, "with", nil, "who runs (default: all who can, but limit)")
	flags.BoolVar(&r.tcp, "tcp", false, "use TCP on loopback in place of shared memory; of the peers, only openmpi can")
	flags.StringVar(&r.provider, "provider", "", "use this provider of libfabric on loopback; of the peers, only mpich can")
	flags.StringVar(&r.all, "all", "", "run the whole comparison, and rewrite its figures in this `folder` and in the README above it")
	flags.StringSliceVar(&r.only, "only", nil, "with --all, run only these `parts`: "+strings.Join(partNames(), ", "))
	flags.StringVar(&r.prefix, "prefix", "", "for c, use the Sluice that is installed in this `folder`, and build none")
	flags.StringArrayVar(&r.needs, "need", nil,
		"FIGURE<=N or FIGURE>=N; end it in x for a ratio to the best peer, or in L for one to the limit")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func (r *race) check() error {
	if r.ranks < 1 || r.rounds < 1 {
		return errors.New("--ranks and --rounds must be 1 or more")
	}
	if r.provider != "" && (r.tcp || slices.ContainsFunc(r.contestants, func(who string) bool { return who != "mpich" && !slices.Contains(ours, who) })) {
		return errors.New("--provider needs --with go, c or mpich, and no --tcp")
	}
	probes, _ := filepath.Glob(cSource("*")) // the pattern is well formed
	if len(probes) == 0 {
		return errors.New("there is no bench/c here; run this from the module's root")
	}
	for i, path := range probes {
		probes[i] = strings.TrimSuffix(filepath.Base(path), ".c")
	}
	if r.all != "" {
		return allAmong(r.only, partNames(), "part")
	}
	if r.only != nil {
		return errors.New("--only needs --all")
	}
	if applications[r.program] != nil && len(r.args) > 0 {
		return fmt.Errorf("%s takes no arguments", r.program)
	}
	programs := slices.Concat(probes, []string{everyday}, slices.Sorted(maps.Keys(applications)))
	return cmp.Or(allAmong([]string{r.program}, programs, "program"), allAmong(r.contestants, entrants(r.program), "contestant for "+r.program))
}

func allAmong(names, known []string, kind string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("no %s is named %q; choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}

func (r *race) run(ctx context.Context) (err error) {
	if r.contestants == nil {
		r.contestants = slices.DeleteFunc(entrants(r.program), func(who string) bool { return who == limit })
	}
	if err := r.check(); err != nil {
		return err
	}
	if r.prefix != "" { // an application runs in a folder of its own
		if r.prefix, err = filepath.Abs(r.prefix); err != nil {
			return err
		}
	}
	needs, err := parseNeeds(r.needs)
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "sluice-race")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()

	if r.all != "" {
		return r.runAll(ctx, work)
	}
	results, failures := r.measure(ctx, work)
	fmt.Print(results.table())
	if r.program == everyday {
		fmt.Println(results.summarize(results.patterns()))
	}
	missed := results.shortfalls(needs, r.contestants)
	if missed == nil && len(needs) > 0 {
		fmt.Println("all met:", strings.Join(r.needs, ", "))
	}
	return errors.Join(failures, missed)
}
