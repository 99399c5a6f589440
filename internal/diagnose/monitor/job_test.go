package monitor_test

import (
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/testing/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// An environment makes a job. The tests call for proofs themselves, so the watchdog is off.
type environment func(ranks int, s params.Settings) ([]*job.Member, error)

var environments = map[string]environment{
	"local":     job.Local,
	"simulated": func(ranks int, s params.Settings) ([]*job.Member, error) { return sim.Job(ranks, s, 7) },
	"two hosts": func(ranks int, s params.Settings) ([]*job.Member, error) {
		hosts := make([]int, ranks)
		for rank := range hosts {
			hosts[rank] = rank % 2
		}
		return job.Spread(hosts, s)
	},
}

func (e environment) start(t *testing.T, ranks int, lines ...string) []*job.Member {
	t.Helper()
	settings, err := params.FromEnviron(append([]string{"SLUICE_DEADLOCK=off"}, lines...))
	if err != nil {
		t.Fatal(err)
	}
	members, err := e(ranks, settings)
	if err != nil {
		t.Fatal(err)
	}
	return members
}

func second[T any](_ T, err error) error { return err }
