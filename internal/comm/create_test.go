package comm

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/testing/sim"
)

// simulate runs main on each rank of a few jobs, whose messages interleave as their seeds pick.
func simulate(t *testing.T, ranks int, main func(world *Comm) error) {
	t.Helper()
	settings, err := params.FromEnviron(nil)
	if err != nil {
		t.Fatal(err)
	}
	for seed := range uint64(3) {
		members, err := sim.Job(ranks, settings, seed)
		if err != nil {
			t.Fatal(err)
		}
		runRanks(t, fmt.Sprint("seed ", seed), members, main)
	}
}

func runRanks(t *testing.T, name string, members []*job.Member, main func(world *Comm) error) {
	var running sync.WaitGroup
	for rank, member := range members {
		running.Go(func() {
			world, _, err := Predefined(member.Engine)
			if err == nil {
				err = main(world)
			}
			if err != nil {
				member.Abort(1, err.Error())
			}
			if err := errors.Join(err, member.Finalize()); err != nil {
				t.Errorf("%s, rank %d: %v", name, rank, err)
			}
		})
	}
	running.Wait()
}

// reaches checks, by a collective, that the communicator's peers are the group.
func reaches(c *Comm, group *Group) error {
	team, err := c.Team()
	if err != nil {
		return err
	}
	got := make([]int64, c.PeerSize())
	if err := team.Run(new(coll.Allgather(datatype.Values([]int64{int64(c.engine.Rank())}), datatype.Values(got)))); err != nil {
		return err
	}
	if !slices.EqualFunc(got, group.members, func(a int64, b int32) bool { return a == int64(b) }) {
		return fmt.Errorf("reached %v, want %v", got, group.members)
	}
	return c.Free()
}

func TestOverlappingGroupsMeetWithNoParentAtOnce(t *testing.T) {
	simulate(t, 5, func(world *Comm) error {
		lists := [][]int{{0, 1, 2, 3, 4}, {0, 1, 2, 3, 4}, {4, 2, 0}, {2, 3}, {3}, {}}
		errs := make([]error, len(lists))
		var creating sync.WaitGroup
		for i, ranks := range lists {
			creating.Go(func() {
				group := world.Group().pick(ranks)
				c, err := FromGroup(world, group, fmt.Sprint("tag ", min(i, 1)))
				if errs[i] = err; c != nil {
					errs[i] = reaches(c, group)
				} else if err == nil && slices.Contains(ranks, world.Rank()) {
					errs[i] = errors.New("a member got no communicator")
				}
			})
		}
		creating.Wait()
		return errors.Join(errs...)
	})
}

func TestAnIntercommunicatorFromGroups(t *testing.T) {
	simulate(t, 5, func(world *Comm) error {
		local, remote := world.Group().pick([]int{4, 0}), world.Group().pick([]int{1, 3, 2})
		if local.Rank() == Undefined {
			local, remote = remote, local
		}
		inter, err := InterFromGroups(world, local, 1, remote, 1, "pair")
		if err != nil {
			return err
		}
		return reaches(inter, remote)
	})
}

func TestSubgroupsThatShareATagDoNotMix(t *testing.T) {
	simulate(t, 4, func(world *Comm) error {
		for _, ranks := range [][]int{{0, 1}, {2, 1}, {3, 1, 0}, {1, 2, 3, 0}} {
			group := world.Group().pick(ranks)
			c, err := world.CreateGroup(group, 7)
			if c != nil {
				err = reaches(c, group)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func TestASubgroupOfRanksWithDifferentContextIDs(t *testing.T) {
	simulate(t, 5, func(world *Comm) error {
		world.engine.NewContextIDs(spaces * (world.Rank() + 1))
		parent, err := world.Split(0, -world.Rank())
		if err != nil {
			return err
		}
		group := parent.Group().pick([]int{3, 0, 4})
		c, err := parent.CreateGroup(group, 0)
		if c != nil {
			return reaches(c, group)
		}
		return err
	})
}

func TestALiveCommunicatorKeepsItsContextsWhenTheCounterComesRound(t *testing.T) {
	simulate(t, 1, func(world *Comm) error {
		first, err := world.Dup()
		if err != nil {
			return err
		}
		world.engine.NewContextIDs(1<<32 - int(first.context.ID) - spaces - 1)
		second, err := world.Dup()
		if err == nil && second.context.ID != first.context.ID+spaces {
			err = fmt.Errorf("the contexts start at %d and at %d", first.context.ID, second.context.ID)
		}
		return err
	})
}
