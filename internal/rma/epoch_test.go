package rma

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/comm"
)

// Every rank draws the same graph for each round. No barrier parts the rounds, so ranks run ahead of each other.
func TestPostAndStartFollowChangingGroups(t *testing.T) {
	const rounds = 24
	everywhere(t, 2*ranks, func(_ *comm.Comm, w *Window, part []int64) {
		random := rand.New(rand.NewPCG(3, 0))
		for round := range int64(rounds) {
			var origins, targets []int
			for edge := range ranks * ranks {
				if random.IntN(3) != 0 {
					continue
				}
				if edge/ranks == w.rank {
					targets = append(targets, edge%ranks)
				}
				if edge%ranks == w.rank {
					origins = append(origins, edge/ranks)
				}
			}
			clear(part)
			part[ranks] = round
			check(w.Post(must(w.group.Incl(origins))))
			check(w.Start(must(w.group.Incl(targets)), false))
			seen := make([]int64, len(targets))
			for i, rank := range targets {
				must(w.Put(words([]int64{round + 1}), run(rank, w.rank, 1), false))
				must(w.Get(words(seen[i:][:1]), run(rank, ranks, 1), false))
			}
			check(w.Complete())
			require(slices.Equal(seen, slices.Repeat([]int64{round}, len(seen))), "round %d read %v", round, seen)
			if round%2 == 0 {
				check(w.Wait())
			}
			for round%2 == 1 && !must(w.Test()) {
			}
			for rank, got := range part[:ranks] {
				require(got == (round+1)*int64(flag(slices.Contains(origins, rank))), "round %d left %v for the origins %v", round, part, origins)
			}
		}
	})
}

// Each rank has a goroutine for each target, so its locks, flushes and waits overlap.
func TestGoroutinesLockTargetsSideBySide(t *testing.T) {
	const turns = 8
	everywhere(t, 2, func(world *comm.Comm, w *Window, part []int64) {
		var all sync.WaitGroup
		for rank := range ranks {
			all.Go(func() {
				count := make([]int64, 1)
				for range turns {
					check(w.Lock(rank, true, false))
					must(w.Get(words(count), run(rank, 0, 1), false))
					check(w.FlushAll(true))
					count[0]++
					must(w.Put(words(count), run(rank, 0, 1), false))
					check(w.FlushAll(false))
					check(w.Unlock(rank))
				}
			})
		}
		all.Wait()
		barrier(world)
		require(part[0] == ranks*turns, "the count is %d", part[0])
	})
}

// FlushAll may decide to flush a target just before another goroutine unlocks it and asks for it again.
// The lock's holder may in turn be waiting for the goroutine that flushes.
func TestAFlushDoesNotWaitForALock(t *testing.T) {
	fourHosts.run(t, func(world *comm.Comm) {
		w, _ := open(world, Allocated, 1)
		if w.rank == 1 {
			check(w.Lock(1, true, false))
		}
		barrier(world)
		var locker sync.WaitGroup
		if w.rank == 0 {
			locker.Go(func() { check(w.Lock(1, true, false)) })
			for asked := false; !asked; runtime.Gosched() {
				check(w.dispatcher.port.Enter())
				asked = w.channelTo(1).awaited.len > 0
				w.dispatcher.port.Leave(false)
			}
			check(w.startSync(1, flushFrame, noEpoch))
			check(w.startSync(1, localFlush, noEpoch))
			check(w.awaitSyncs(1))
		}
		barrier(world)
		if locker.Wait(); w.rank <= 1 {
			check(w.Unlock(1))
		}
		check(w.Free())
	})
}
