package rma

import (
	"slices"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

func TestOutstandingRequestsLeaveTheQueuesShort(t *testing.T) {
	const n = 10_000
	for _, s := range []setup{oneHost, twoHosts} {
		s.run(t, func(world *comm.Comm) {
			w, part := open(world, Dynamic, n)
			check(w.LockAll(false))
			if w.rank == 0 {
				one, old, sum, requests := []int64{1}, make([]int64, n), onWords(op.Sum), make([]engine.Request, n)
				for i := range requests {
					requests[i] = must(w.GetAccumulate(words(one), words(old[i:][:1]), run(1, 0, 1), sum, true))
				}
				for i, q := range slices.Backward(requests) {
					must(world.Engine().Wait(q))
					require(old[i] == int64(i), "request %d fetched %d", i, old[i])
				}
				check(w.dispatcher.port.Enter())
				queued, awaited := len(w.channelTo(1).queue.ring), len(w.channelTo(1).awaited.ring)
				w.dispatcher.port.Leave(false)
				require(queued <= 2*maxQueued && awaited <= maxAwaited, "there was room for %d and %d", queued, awaited)
			}
			check(w.UnlockAll())
			barrier(world)
			require(w.rank != 1 || part[0] == n, "the sum is %d", part[0])
			check(w.Free())
		})
	}
}

// The target reads nothing for a while, so most windows have a put that lacks room.
func TestAFullRingCostsOneWindowAVisit(t *testing.T) {
	const n = 200
	var stopped, visited sync.WaitGroup
	stopped.Add(1)
	visited.Add(1)
	setup{settings: tinyRings, make: onHosts(0, 0)}.run(t, func(world *comm.Comm) {
		windows, parts := make([]*Window, n), make([][]int64, n)
		for i := range windows {
			windows[i], parts[i] = open(world, Created, 1)
			check(windows[i].Fence(false))
		}
		d := windows[0].dispatcher
		if world.Rank() == 1 {
			check(d.port.Enter())
			stopped.Done()
			visited.Wait()
			d.port.Leave(false)
		} else {
			stopped.Wait()
			for i, w := range windows {
				must(w.Put(words([]int64{int64(i)}), run(1, 0, 1), false))
			}
			check(d.port.Enter())
			queue := d.stalled[1]
			before, second := queue.len, queue.ring[(queue.head+1)%len(queue.ring)]
			d.Resume(1)
			moved := queue.len == before && *queue.front() == second
			d.port.Leave(false)
			visited.Done()
			require(moved && before > n/2, "of %d channels, another number than one was visited", before)
		}
		for i, w := range windows {
			check(w.Fence(true))
			require(w.rank == 0 || parts[i][0] == int64(i), "window %d has %d", i, parts[i][0])
			check(w.Free())
		}
	})
}

func TestOnlyAFloodOfLongCopiesBypassesTheCache(t *testing.T) {
	const piece = cachedBytes/8/4 + 1
	setup{make: onHosts(0)}.run(t, func(world *comm.Comm) {
		w, part := open(world, Allocated, 4*piece)
		data := make([]int64, len(part))
		check(w.LockAll(false))
		for round, pieces := range []int{4, 4, 1, 1} {
			for i := range data {
				data[i] = int64(i + round)
			}
			for i := range pieces {
				must(w.Put(words(data[i*piece:][:piece]), run(0, i*piece, piece), false))
			}
			require(w.floods(0) == (round < 3), "round %d is misjudged", round)
			check(w.Flush(0, false))
			require(slices.Equal(part[:pieces*piece], data[:pieces*piece]), "round %d left other bytes", round)
		}
		check(w.UnlockAll())
		check(w.Free())
	})
}
