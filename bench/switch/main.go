//go:build linux

// Switch times all-to-all traffic behind a switch that drops, on Sluice and on Open MPI.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

const help = `Switch builds hosts in network namespaces, joins them by a switch with shallow queues, and runs the
alltoall probe on them: once with Alltoall, and once with the same pattern written as Irecv and Isend.
Run it as root, from the module's root. It needs iproute2 and openssh-server, and for Open MPI gcc and micromamba.

Each line gives the median round, its ratio to what the slowest link allows, and the packets dropped and TCP's
retransmission time-outs over the whole job. Variables named SLUICE_* and OMPI_MCA_* reach the ranks.`

const examples = `  go run ./bench/switch
  go run ./bench/switch --with go --hosts 16 --rate 200 --queue 64 --block 256,4096,32768
  go run ./bench/switch --rate 200 --trunk 50
  go run ./bench/switch --rate 0 --hosts 4 --ranks-per-host 8 --block 32768`

// A trial is what the command line asks for.
type trial struct {
	hosts, each, rounds   int
	rate, trunk, queue    int // in Mbit/s, Mbit/s and KiB
	blocks                []int
	congestion            string
	contestants, patterns []string
	timeout               time.Duration
}

func main() {
	var t trial
	command := &cobra.Command{
		Use: "switch", Long: help, Example: examples, Args: cobra.NoArgs, SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error { return t.run(command.Context()) },
	}
	flags := command.Flags()
	flags.IntVar(&t.hosts, "hosts", 8, "hosts on the switch")
	flags.IntVar(&t.each, "ranks-per-host", 1, "ranks on each; with more than one, Sluice too starts through ssh")
	flags.IntVar(&t.rate, "rate", 50, "rate of each host's link, in Mbit/s; 0 leaves only the cores as a limit")
	flags.IntVar(&t.queue, "queue", 32, "depth of each of the switch's queues, in KiB")
	flags.IntVar(&t.trunk, "trunk", 0, "put half of the hosts on a second switch, behind a link of this many Mbit/s")
	flags.IntSliceVar(&t.blocks, "block", []int{128 << 10}, "bytes from each rank to each other")
	flags.StringVar(&t.congestion, "congestion", "cubic", "TCP's congestion control")
	flags.IntVar(&t.rounds, "rounds", 7, "exchanges in each job")
	flags.StringSliceVar(&t.contestants, "with", []string{"go", "openmpi"}, "who runs: go and openmpi on TCP, ofi and mpich on libfabric's tcp provider")
	flags.StringSliceVar(&t.patterns, "pattern", []string{"alltoall", "by-hand"}, "what they run")
	flags.DurationVar(&t.timeout, "timeout", time.Minute, "limit for one job")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func (t *trial) check() error {
	if t.hosts < 2 || min(t.each, t.queue, t.rounds) < 1 || min(t.rate, t.trunk) < 0 {
		return errors.New("--hosts must be 2 or more, --ranks-per-host, --queue and --rounds 1 or more, and --rate and --trunk 0 or more")
	}
	for _, pattern := range t.patterns {
		if byHand[pattern] == "" {
			return fmt.Errorf("no pattern is named %q; choose from alltoall, by-hand", pattern)
		}
	}
	return nil
}

func (t *trial) network() testbed.Config {
	return testbed.Config{
		Hosts: t.hosts, NoIPv6: true, Congestion: t.congestion,
		Port:  testbed.Link{Rate: t.rate * 1e6, Queue: t.queue << 10},
		Trunk: testbed.Link{Rate: t.trunk * 1e6, Queue: t.queue << 10},
	}
}

func (t *trial) run(ctx context.Context) (err error) {
	if err := t.check(); err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "sluice-switch")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(work)) }()
	starters := map[string]starter{}
	for _, who := range t.contestants {
		if starters[who], err = t.prepare(ctx, who, work); err != nil {
			return err
		}
	}
	const row = "%8v  %-8v  %-8v  %9v  %9v  %5v  %6v  %9v\n"
	fmt.Printf(row, "block", "pattern", "who", "link_ms", "median_ms", "ratio", "drops", "time-outs")
	for _, block := range t.blocks {
		for _, pattern := range t.patterns {
			for _, who := range t.contestants {
				r, failure := t.measure(ctx, work, starters[who], pattern, block)
				if failure != nil {
					err = errors.Join(err, fmt.Errorf("%s, %s of %d bytes: %w", who, pattern, block, failure))
					continue
				}
				link, ratio := "-", "-"
				if ms := t.linkMilliseconds(block); ms > 0 {
					link, ratio = fmt.Sprintf("%.2f", ms), fmt.Sprintf("%.2f", r.milliseconds/ms)
				}
				fmt.Printf(row, block, pattern, who, link, fmt.Sprintf("%.2f", r.milliseconds), ratio, r.drops, r.timeouts)
			}
		}
	}
	return err
}
