package coll

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// tryAlgorithms runs trials under every algorithm, and turns through the forms.
func tryAlgorithms(m *member, trialsOf func(k kind) []trial) (err error) {
	turn, each := 0, eachOnOneHost
	if m.world.placement != nil {
		each = eachAcrossHosts
	}
	each(func(k kind, a *algorithm) {
		m.force(k, a)
		for _, c := range trialsOf(k) {
			turn++
			f := form(turn % 3)
			if a.inArena && f == persistentForm {
				f = blockingForm
			}
			c.kind, c.salt, c.plain = k, turn, turn%4 == 0
			if err == nil {
				if err = c.try(m.world, intra(m.rank, m.size), f); err != nil {
					err = fmt.Errorf("%s: %w", a.name, err)
				}
			}
		}
	})
	return err
}

func TestEveryAlgorithmAtEveryRoot(t *testing.T) {
	t.Parallel()
	for size := 1; size <= 17; size++ {
		if scaled() && size > 5 && size != 9 {
			continue
		}
		runJob(t, size, func(m *member) error {
			return tryAlgorithms(m, func(k kind) []trial {
				trials := []trial{{count: 0, element: 1}, {count: 1, element: 1}, {count: 3, element: 2}, {count: 300, element: 1}}
				for root := 1; root < size && k.rooted(); root++ {
					trials = append(trials, trial{count: 1 + root*root%40, element: 1, root: root})
				}
				return trials
			})
		})
	}
}

func TestEveryAlgorithmAroundPowersOfTwo(t *testing.T) {
	t.Parallel()
	sizes := []int{31, 32, 33, 63, 64, 65, 127, 128, 129}
	if scaled() {
		sizes = []int{33}
	}
	for _, size := range sizes {
		runJob(t, size, func(m *member) error {
			return tryAlgorithms(m, func(k kind) []trial {
				if size > 65 && k != bcast && k != allreduce {
					return nil
				}
				return []trial{{count: 3, element: 1, root: size - 2}}
			})
		})
	}
}

func TestEveryAlgorithmInManyPieces(t *testing.T) {
	t.Parallel()
	sizes := []int{2, 3, 6}
	if scaled() {
		sizes = []int{3}
	}
	for _, size := range sizes {
		runJob(t, size, func(m *member) error {
			return tryAlgorithms(m, func(k kind) []trial {
				if scaled() && (!m.forced[k].inArena || k.scatters() || k == exscan || k == allgatherv) {
					return nil
				}
				count := 24001
				if size > 3 || scaled() {
					count /= 3
				}
				if k == bcast || k == allreduce || k == reduce && !scaled() {
					count *= 3
				}
				return []trial{{count: count, element: 3, root: size - 1}}
			})
		})
	}
}

// Rounds that trade the halves of a bank must agree with those that do not, in any order.
func TestTwoRanksMixArenaAlgorithms(t *testing.T) {
	t.Parallel()
	type choice struct {
		kind      kind
		algorithm *algorithm
	}
	var choices []choice
	eachOnOneHost(func(k kind, a *algorithm) {
		if a.inArena {
			choices = append(choices, choice{k, a})
		}
	})
	runJob(t, 2, func(m *member) error {
		random := rand.New(rand.NewPCG(1, 2))
		for salt := range 300 {
			next := choices[random.IntN(len(choices))]
			m.force(next.kind, next.algorithm)
			c := trial{kind: next.kind, count: 1 + random.IntN(1<<random.IntN(15)), element: 1, salt: salt, plain: salt%4 > 0}
			if c.kind.rooted() {
				c.root = random.IntN(2)
			}
			if err := c.try(m.world, intra(m.rank, m.size), form(random.IntN(2))); err != nil {
				return fmt.Errorf("%s: %w", next.algorithm.name, err)
			}
		}
		return nil
	})
}

func TestAttachAndItsFallback(t *testing.T) {
	for _, method := range []string{"auto", "staging"} {
		runJob(t, 5, func(m *member) error {
			for salt := range 8 {
				c := trial{kind: alltoall, count: 700, element: 1, salt: salt, plain: salt < 4}
				if err := c.try(m.world, intra(m.rank, m.size), form(salt%2)); err != nil {
					return err
				}
			}
			return nil
		}, "SLUICE_ALGORITHMS=alltoall=attach", "SLUICE_COPY="+method)
	}
}

func TestElementsTooLargeToCut(t *testing.T) {
	runJob(t, 3, func(m *member) error {
		for k := reduce; k <= exscan; k++ {
			c := trial{kind: k, count: 1, element: scratchLimit/word/2 + 1, root: 1, salt: int(k)}
			if err := c.try(m.world, intra(m.rank, m.size), blockingForm); err != nil {
				return err
			}
		}
		return nil
	}, "SLUICE_ALGORITHMS=reduce=sliced,allreduce=elected,reduce_scatter=pairwise,scan=shared")
}

// With no eager messages, a schedule that relied on buffering would hang or be rescued.
func TestNoScheduleNeedsBuffering(t *testing.T) {
	for seed := range uint64(3) {
		members, err := Jobs.Simulated(5+int(seed), settingsOf(t, "SLUICE_EAGER_LIMIT=0"), seed)
		if err != nil {
			t.Fatal(err)
		}
		runMembers(t, members, func(m *member) error {
			err := tryAlgorithms(m, func(kind) []trial { return []trial{{count: 20, element: 1, root: 3}} })
			if stretched := m.engine.Stats().PeakStretched; err == nil && stretched > 0 {
				return fmt.Errorf("%d bytes were buffered", stretched)
			}
			return err
		})
	}
}

func TestIntercommunicators(t *testing.T) {
	t.Parallel()
	for salt, groups := range [][2]int{{1, 1}, {1, 3}, {5, 2}, {4, 4}} {
		size := groups[0] + groups[1]
		runJob(t, size, func(m *member) error {
			team := m.halves(groups[0])
			for k := range scan {
				for root := range size {
					c := trial{kind: k, count: []int{2, 0, 30, 300}[root%4], element: 1, root: root, salt: salt + root}
					if root == 3 && size == 4 && !scaled() {
						c.count = 70000
					}
					if err := c.try(team, across(m.rank, groups[0], size), form(c.salt%3)); err != nil {
						return err
					}
				}
			}
			return nil
		}, fmt.Sprint("SLUICE_CHECK=", salt%2))
	}
}

// Blocks of one length fill further rounds. A lone long one is better sent as a message, where ranks share cores.
func TestLongBlocksOfAnAlltoallvTakeRoundsOrMessages(t *testing.T) {
	runJob(t, 5, func(m *member) error {
		m.world.crowding = 8
		for _, c := range []struct {
			words  func(from, to int) int
			rounds bool
		}{
			{func(_, _ int) int { return 24000 }, true},
			{func(from, to int) int { return 1 + map[[2]int]int{{3, 1}: 100000}[[2]int{from, to}] }, false},
		} {
			var memory fixture
			s := intra(m.rank, m.size)
			_, ins := memory.blocks(s, func(peer int) int { return c.words(m.rank, peer) })
			_, outs := memory.blocks(s, func(peer int) int { return c.words(peer, m.rank) })
			for peer := range m.size {
				memory.source(ins[peer], m.rank, peer)
				memory.want(outs[peer], peer, m.rank)
			}
			if err := perform(m.world, blockingForm, Alltoallv(ins, outs), memory.reset, memory.verify); err != nil {
				return err
			}
			if rounds := m.world.foreground.moreRounds; (rounds > 0) != c.rounds {
				return fmt.Errorf("the call took %d more rounds", rounds)
			}
		}
		return nil
	}, "SLUICE_ALGORITHMS=alltoall=shared")
}
