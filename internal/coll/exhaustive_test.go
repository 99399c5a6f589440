//go:build exhaustive

package coll

import "testing"

func TestSchedulesWithAStepForEachPairOfRanks(t *testing.T) {
	eachOnOneHost(func(k kind, a *algorithm) {
		if !quadratic(k, a) {
			return
		}
		// Each algorithm goes to 4,096 ranks with one kind. A reduce-scatter in an arena has a step for each pair
		// in every round, and its rounds grow with the ranks too.
		size := 1025
		if k == allgather || k == alltoall || k == allreduce || k == scan || k == reduceScatterBlock && !a.inArena {
			size = 4096
		}
		t.Run(k.String()+"/"+a.name, func(t *testing.T) {
			t.Parallel()
			c := trial{kind: k, count: 1, element: 1, root: size / 3}
			if err := checkSchedules(c, a, size, 0); err != nil {
				t.Error(err)
			}
		})
	})
}

func TestSchedulesWithAStepForEachPairOfHosts(t *testing.T) {
	eachAcrossHosts(func(k kind, a *algorithm) {
		if !a.spansHosts {
			return
		}
		placements := [][]int{evenBlocks(85, 48), roundRobin(128, 32)}
		if quadratic(k, a) {
			placements = [][]int{evenBlocks(21, 48), roundRobin(64, 16)}
		}
		t.Run(k.String()+"/"+a.name, func(t *testing.T) {
			t.Parallel()
			for _, hosts := range placements {
				c := trial{kind: k, count: 1, element: 1, root: len(hosts) / 3}
				if ran, err := dryRunOn(hosts).check(c, a, len(hosts), 0); err != nil || ran != a {
					t.Errorf("%d ranks: ran %v: %v", len(hosts), ran, err)
				}
			}
		})
	})
}
