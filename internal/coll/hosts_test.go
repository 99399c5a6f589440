package coll

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// inBlocks returns the host of each rank, when the hosts are filled in turn with so many.
func inBlocks(counts ...int) (hosts []int) {
	for host, count := range counts {
		hosts = append(hosts, slices.Repeat([]int{host}, count)...)
	}
	return hosts
}

func evenBlocks(hosts, each int) []int { return inBlocks(slices.Repeat([]int{each}, hosts)...) }

func roundRobin(hosts, each int) []int { return slices.Repeat(evenBlocks(hosts, 1), each) }

// scattered puts ranks on hosts at random, on at least two.
func scattered(hosts, size int) []int {
	dice, list := rand.New(rand.NewPCG(uint64(hosts), uint64(size))), []int{1, 0}
	for len(list) < size {
		list = append(list, dice.IntN(hosts))
	}
	return list
}

func runSpread(t *testing.T, hosts []int, main func(m *member) error, environ ...string) {
	t.Helper()
	members, err := Jobs.Spread(hosts, settingsOf(t, environ...))
	if err != nil {
		t.Fatal(err)
	}
	runMembers(t, members, func(m *member) error {
		if err := main(m); err != nil {
			return fmt.Errorf("hosts %v: %w", hosts, err)
		}
		return nil
	})
}

func dryRunOn(hosts []int) *dryRun {
	return &dryRun{hosts: newPlacement(len(hosts), func(rank int) int { return hosts[rank] })}
}

func TestEveryAlgorithmOnEveryPlacement(t *testing.T) {
	t.Parallel()
	placements := [][]int{
		inBlocks(3, 1, 5), roundRobin(3, 2), scattered(6, 13), evenBlocks(2, 4), evenBlocks(2, 1), evenBlocks(5, 1), roundRobin(4, 2),
	}
	if scaled() {
		placements = placements[:2]
	}
	for _, hosts := range placements {
		runSpread(t, hosts, func(m *member) error {
			return tryAlgorithms(m, func(k kind) []trial {
				trials := []trial{{count: 0, element: 1}, {count: 1, element: 1}, {count: 3, element: 2}, {count: 300, element: 1}, {count: 40, element: 1}}
				for root := 1; root < m.size && k.rooted(); root++ {
					trials = append(trials, trial{count: 1 + root*root%40, element: 1, root: root})
				}
				return trials
			})
		})
	}
}

func TestHostAlgorithmsInManyPieces(t *testing.T) {
	t.Parallel()
	runSpread(t, []int{0, 0, 1, 2, 1}, func(m *member) error {
		return tryAlgorithms(m, func(k kind) []trial {
			if !m.forced[k].spansHosts || scaled() && k != bcast && k != allreduce {
				return nil
			}
			count := 9001
			if k == bcast || k == reduce || k == allreduce {
				count = 17001
			}
			c := trial{count: count, element: 3, root: 4}
			return []trial{c, c} // so at least one without the arena
		})
	})
}

// The operands of the first host overflow a row of its arena, and make three subtrees.
func TestFullHostReducesInSeveralRounds(t *testing.T) {
	t.Parallel()
	runSpread(t, inBlocks(41, 2), func(m *member) error {
		for _, k := range []kind{reduce, allreduce} {
			if err := (trial{kind: k, count: 2500, element: 3, root: 5, salt: int(k)}).try(m.world, intra(m.rank, m.size), blockingForm); err != nil {
				return err
			}
		}
		return nil
	}, "SLUICE_ALGORITHMS=reduce=host-binomial,allreduce=host-pairwise")
}

func TestHostAlgorithmsNeedNoBuffering(t *testing.T) {
	runSpread(t, scattered(3, 7), func(m *member) error {
		err := tryAlgorithms(m, func(kind) []trial { return []trial{{count: 20, element: 1, root: 3}} })
		if stretched := m.engine.Stats().PeakStretched; err == nil && stretched > 0 {
			return fmt.Errorf("%d bytes were buffered", stretched)
		}
		return err
	}, "SLUICE_EAGER_LIMIT=0")
}

func TestCallsInFlightAcrossHosts(t *testing.T) {
	t.Parallel()
	for seed, setting := range []string{"", allShared, "SLUICE_CHECK=1"} {
		runSpread(t, []int{0, 1, 1, 0, 2, 1}, func(m *member) error {
			failures := make([]error, 3)
			var all sync.WaitGroup
			for i, team := range []*Team{m.world, m.dup(), m.dup()} {
				all.Go(func() { failures[i] = mix(m, team, uint64(seed*10+i), 40) })
			}
			all.Wait()
			return errors.Join(failures...)
		}, setting)
	}
}

// One host has no room for an arena, and the team has the job's ranks in another order.
func TestHostsNeedNotAllHaveAnArena(t *testing.T) {
	hosts := []int{0, 1, 0, 1, 2, 2, 2}
	runSpread(t, hosts, func(m *member) error {
		if m.rank == 1 {
			m.units.taken = unitMask(0, regionUnits)
		}
		peers := jobRanks(0, m.size)
		slices.Reverse(peers)
		rank := m.size - 1 - m.rank
		team, dice := m.Team(engine.Context{ID: m.context().ID, Rank: int32(rank), Peers: peers}), rand.New(rand.NewPCG(6, 7))
		for range 8 * m.arenaAfter {
			if err := randomTrial(dice, m.size).try(team, intra(rank, m.size), blockingForm); err != nil {
				return err
			}
		}
		if has := team.arena != nil; has != (hosts[m.rank] != 1) {
			return fmt.Errorf("an arena: %v", has)
		}
		return nil
	})
}

func TestBarrierAcrossHostsWaitsForEveryRank(t *testing.T) {
	var mu sync.Mutex
	var arrivals [60]int
	runSpread(t, inBlocks(3, 1, 2), func(m *member) error {
		for i := range arrivals {
			mu.Lock()
			arrivals[i]++
			mu.Unlock()
			err := perform(m.world, form(i%2), Barrier(), func() {}, func() error {
				mu.Lock()
				defer mu.Unlock()
				if arrivals[i] < m.size {
					return fmt.Errorf("barrier %d ended with %d ranks in it", i, arrivals[i])
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}, "SLUICE_ALGORITHMS=barrier=host-dissemination")
}

func TestIntercommunicatorsAcrossHosts(t *testing.T) {
	runSpread(t, roundRobin(3, 3), func(m *member) error {
		team := m.halves(4)
		for k := range scan {
			for root := range 3 {
				c := trial{kind: k, count: []int{2, 0, 300}[root], element: 1, root: 3 * root, salt: root}
				if err := c.try(team, across(m.rank, 4, m.size), form((int(k)+root)%3)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func TestSchedulesAcrossHostsMatchAndFinish(t *testing.T) {
	t.Parallel()
	placements := [][]int{evenBlocks(2, 1), inBlocks(1, 30), evenBlocks(7, 6), roundRobin(5, 7), scattered(11, 40), evenBlocks(4, 16), evenBlocks(70, 1)}
	if scaled() {
		placements = placements[:4]
	}
	eachAcrossHosts(func(k kind, a *algorithm) {
		for salt, hosts := range placements {
			size := len(hosts)
			for _, count := range []int{1, 5, 1 << 18 / size, 1 << 18} {
				if count > 5 && (!a.spansHosts || size > 40) || count == 1<<18 && k != bcast && k != reduce && k != allreduce {
					continue
				}
				c := trial{kind: k, count: count, element: 1 + salt%3, root: (salt*5 + count) % size, salt: salt + count}
				if ran, err := dryRunOn(hosts).check(c, a, size, 0); err != nil || ran != a && ran != &nothing {
					t.Errorf("%v %s, hosts %v, %+v: ran %v: %v", k, a.name, hosts, c, ran, err)
				}
			}
		}
	})
}

func TestSchedulesOfIntercommunicatorsAcrossHosts(t *testing.T) {
	t.Parallel()
	for k := range scan {
		for salt, hosts := range [][]int{evenBlocks(2, 3), roundRobin(3, 5), scattered(4, 70)} {
			size, first := len(hosts), 3
			for _, count := range []int{0, 1, 1 << 22 / size / size} {
				d, c := dryRunOn(hosts), trial{kind: k, count: count, element: 1, root: salt * 3, salt: salt}
				if _, err := d.check(c, nil, size, first); err != nil {
					t.Errorf("%v, hosts %v, %+v: %v", k, hosts, c, err)
				}
				for host, got := range d.entering {
					if most := map[kind]int{bcast: 1, allgather: size}[k] * count * word; most > 0 && got.bytes > most {
						t.Errorf("%v, hosts %v: %d bytes enter host %d, want at most %d", k, hosts, got.bytes, host, most)
					}
				}
			}
		}
	}
}

// Nothing is forced here, so this covers the cost model too.
func TestDataEntersEachHostOnce(t *testing.T) {
	t.Parallel()
	for _, hosts := range [][]int{evenBlocks(4, 8), evenBlocks(5, 6), roundRobin(4, 8), roundRobin(3, 5), inBlocks(9, 2, 16, 5), scattered(5, 29)} {
		size, p := len(hosts), dryRunOn(hosts).hosts
		for _, k := range []kind{barrier, bcast, gather, scatter, allgather, alltoall, reduce, allreduce, reduceScatterBlock} {
			for _, count := range []int{1, 1 << 14} {
				d, c := dryRunOn(hosts), trial{kind: k, count: count, element: 1, root: size / 3, plain: true}
				ran, err := d.check(c, nil, size, 0)
				if err != nil {
					t.Fatal(err)
				}
				for host, got := range d.entering {
					most := mostEntering(p, k, host, count*word)
					if count == 1 && got.messages > most.messages || (count > 1 || k == bcast) && got.bytes > most.bytes {
						t.Errorf("%v of %d words by %s, hosts %v: %+v enter host %d, want at most %+v", k, count, ran.name, hosts, got, host, most)
					}
				}
			}
		}
	}
}

// mostEntering returns the messages that may enter a host in a short call, and the bytes in a long one.
func mostEntering(p *placement, k kind, host, bytes int) traffic {
	size, here := len(p.host), len(p.ranksOn(host))
	// A value for each subtree must reach whoever computes the nodes above it, and then the result.
	values := 2 * (p.widths[0] + 1)
	switch k {
	case barrier:
		return traffic{p.hostLevels(), 0}
	case bcast:
		return traffic{1, bytes}
	case scatter:
		return traffic{1, here * bytes}
	case gather:
		return traffic{p.hosts - 1, (size - here) * bytes}
	case allgather:
		return traffic{p.hostLevels(), (size - 1) * bytes}
	case alltoall:
		return traffic{p.hosts - 1, here * (size - here) * bytes}
	case reduceScatterBlock:
		return traffic{p.hosts - 1, values * size * bytes}
	default:
		return traffic{2 * (p.hosts - 1), values * bytes}
	}
}

func TestReductionSendsOneValueForEachSubtree(t *testing.T) {
	const bytes = 840 * word // whole slices on each placement
	for _, c := range []struct {
		hosts    []int
		subtrees int
	}{{evenBlocks(4, 8), 4}, {evenBlocks(3, 4), 3}, {evenBlocks(2, 6), 4}, {roundRobin(4, 3), 12}, {inBlocks(1, 6), 4}} {
		d := dryRunOn(c.hosts)
		if _, err := d.check(trial{kind: allreduce, count: bytes / word, element: 1}, &hostPairwiseReduce, len(c.hosts), 0); err != nil {
			t.Fatal(err)
		}
		hosts, got := d.hosts.hosts, 0
		for _, in := range d.entering {
			got += in.bytes
		}
		if want := (c.subtrees + hosts) * (hosts - 1) * bytes / hosts; got != want {
			t.Errorf("hosts %v: %d bytes crossed, want %d", c.hosts, got, want)
		}
	}
}

// With one rank on each host, some algorithms cost the same but for rounding, which differs between amd64 and arm64.
func TestRoundingDoesNotChooseTheAlgorithm(t *testing.T) {
	for _, size := range []int{8, 12, 32} {
		for count := 64; count <= 8<<10; count += 64 {
			var b builder
			b.geometry = geometry{size: size, crowding: 1, placement: newPlacement(size, func(rank int) int { return rank })}
			b.Call = trial{kind: allgather, count: count, element: 1, plain: true}.stage(intra(0, size), &fixture{shapesOnly: true})
			if err := b.prepare(&b.geometry); err != nil {
				t.Fatal(err)
			}
			chosen := b.choose(nil, nil)
			for _, a := range algorithms[allgather][:slices.Index(algorithms[allgather], chosen)] {
				if b.price(a) < b.price(chosen)*(1+1e-12) {
					t.Fatalf("%d bytes on %d hosts: %s at %v ns displaced %s at %v", b.bytes, size, chosen.name, b.price(chosen), a.name, b.price(a))
				}
			}
		}
	}
}
