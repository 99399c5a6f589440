package conformance_test

import (
	"flag"
	"fmt"
	"os"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/testing/conformance"
	"github.com/sluice-mpi/sluice/internal/testing/sim"
	"github.com/sluice-mpi/sluice/mpi"
)

var programs = flag.Uint64("programs", 30/conformance.Slowdown, "random programs for each variant and transport")

// Each program gets a new job here, and so a new interleaving of the simulated transport.
func TestRandomPrograms(t *testing.T) {
	oneMessage, small := params.Default(), params.Default()
	oneMessage.Budget, small.Budget = credit.EnvelopeCost, 16*params.KiB // the first is less than a user may set
	variants := map[string]params.Settings{"a budget of one message": oneMessage, "a small budget": small}
	for _, variant := range conformance.Variants() {
		settings, err := params.FromEnviron(variant.Settings)
		if err != nil {
			t.Fatal(err)
		}
		variants[variant.Name] = settings
	}
	for name, settings := range variants {
		for _, host := range []string{"local", "simulated", "spread"} {
			t.Run(host+", "+name, func(t *testing.T) {
				t.Parallel()
				for i := range *programs {
					if err := runProgram(host, settings, *seed+i); err != nil {
						t.Fatalf("-seed %d: %v", *seed+i, err)
					}
				}
			})
		}
	}
}

func runProgram(host string, settings params.Settings, seed uint64) error {
	members, err := newJob(host, 2+int(seed%3), settings, seed)
	if err != nil {
		return err
	}
	defer time.AfterFunc(*deadline, func() {
		fmt.Fprintln(os.Stderr, pprof.Lookup("goroutine").WriteTo(os.Stderr, 1))
		members[0].Abort(1, "the program hung")
	}).Stop()
	return inproc.Run(members, func(world *mpi.Comm) error { return conformance.RunProgram(world, seed, seed%5 < 3) })
}

func newJob(host string, ranks int, settings params.Settings, seed uint64) ([]*job.Member, error) {
	switch host {
	case "simulated":
		return sim.Job(ranks, settings, seed)
	case "spread":
		hosts := make([]int, ranks)
		for rank := range hosts {
			hosts[rank] = rank % 2
		}
		return job.Spread(hosts, settings)
	}
	return job.Local(ranks, settings)
}
