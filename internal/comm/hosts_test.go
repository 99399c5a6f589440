package comm

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch/job"
)

func TestCommunicatorsAcrossHosts(t *testing.T) {
	hosts := []int{1, 0, 1, 2, 0, 1, 1}
	settings, err := params.FromEnviron(nil)
	if err != nil {
		t.Fatal(err)
	}
	members, err := job.Spread(hosts, settings)
	if err != nil {
		t.Fatal(err)
	}
	runRanks(t, "three hosts", members, func(world *Comm) error { return splitAcrossHosts(world, hosts) })
}

func splitAcrossHosts(world *Comm, hosts []int) error {
	me := world.Rank()
	var near, alike []int
	for rank, host := range slices.Backward(hosts) {
		if host == hosts[me] {
			near = append(near, rank)
		}
		if rank%2 == me%2 {
			alike = append(alike, rank)
		}
	}
	byHost, err := world.SplitByHost(-me)
	if err != nil {
		return err
	}
	byParity, err := world.Split(me%2, -me)
	if err != nil {
		return err
	}
	if !world.SpansHosts() || byHost.SpansHosts() || !byParity.SpansHosts() {
		return fmt.Errorf("spanning hosts: %v, %v and %v", world.SpansHosts(), byHost.SpansHosts(), byParity.SpansHosts())
	}
	return cmp.Or(reaches(byHost, world.Group().pick(near)), reaches(byParity, world.Group().pick(alike)))
}
