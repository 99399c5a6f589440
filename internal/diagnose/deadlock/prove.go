package deadlock

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/cycle"
)

// Peers is how a proof reaches the ranks. Each method returns when all of them have answered, or else false.
type Peers interface {
	// Look returns the state of each rank, with Free if last is set.
	Look(ranks []int32, last bool) ([]Rank, bool)
	// Flush has each rank exchange a frame with every other of them for which it has ever had one.
	Flush(ranks []int32) bool
}

// Prove returns ranks, self among them, of which none can go on unless one makes a new call. Otherwise it
// returns nil. No step depends on how long anything takes:
//
//  1. It looks at self, and at all that a rank it has seen needs. Each must be stuck.
//  2. It flushes the channels among them. Frames keep their order, so all that were sent before a first look have arrived.
//  3. It looks again. If no mark has changed, those frames ended nothing and caused no others, so none is left in flight.
//
// Every rank that waits long tries this. To keep the cost near linear, a proof gives up on meeting a rank that
// precedes its own. In a deadlock some ranks need only each other, and the first of those succeeds.
func Prove(self int32, peers Peers) []Rank {
	const batch = 32
	first := map[int32]Rank{}
	met := map[int32]bool{self: true}
	for queue := []int32{self}; len(queue) > 0; {
		n := min(len(queue), len(first)+1, batch)
		ranks, ok := peers.Look(queue[:n], false)
		if queue = queue[n:]; !ok {
			return nil
		}
		for _, r := range ranks {
			if first[r.Rank] = r; !r.Stuck {
				return nil
			}
			for next := range r.Needs.All() {
				if cycle.Precedes(next, self) {
					return nil
				}
				if !met[next] {
					met[next], queue = true, append(queue, next)
				}
			}
		}
	}
	members := slices.Sorted(maps.Keys(first))
	if mayBeGuessed(first) || !peers.Flush(members) {
		return nil
	}
	last, ok := peers.Look(members, true)
	if !ok || slices.ContainsFunc(last, func(r Rank) bool { return !r.Stuck || r.Mark != first[r.Rank].Mark }) {
		return nil
	}
	// With no thread to spare, the search for cycles has a proof too, and buffers a message of any size.
	threaded := slices.ContainsFunc(last, func(r Rank) bool { return r.Free.Doubt == callers.Real })
	if !threaded && anyCall(first, func(r Rank, c Call) bool { return route(first, c.BufferedOnProof, r.Rank) != nil }) {
		return nil
	}
	return last
}

// mayBeGuessed reports whether a small standard send lies on a cycle of calls, or could be taken to because a rank polls.
func mayBeGuessed(ranks map[int32]Rank) bool {
	polling := false
	for _, r := range ranks {
		polling = polling || r.Polling
	}
	return anyCall(ranks, func(r Rank, c Call) bool {
		return len(c.BufferedOnGuess) > 0 && (polling || route(ranks, c.BufferedOnGuess, r.Rank) != nil)
	})
}

func anyCall(ranks map[int32]Rank, holds func(Rank, Call) bool) bool {
	for _, r := range ranks {
		if slices.ContainsFunc(r.Calls, func(c Call) bool { return holds(r, c) }) {
			return true
		}
	}
	return false
}

// route returns a shortest way through blocked calls from one of some ranks to another, or nil.
func route(ranks map[int32]Rank, from Set, to int32) []int32 {
	const start = -1
	cameFrom, queue := map[int32]int32{}, slices.Collect(from.All())
	for _, rank := range queue {
		cameFrom[rank] = start
	}
	for ; len(queue) > 0; queue = queue[1:] {
		if _, arrived := cameFrom[to]; arrived {
			var way []int32
			for rank := to; rank != start; rank = cameFrom[rank] {
				way = append(way, rank)
			}
			slices.Reverse(way)
			return way
		}
		for next := range awaited(ranks[queue[0]]).All() {
			if _, seen := cameFrom[next]; !seen {
				cameFrom[next], queue = queue[0], append(queue, next)
			}
		}
	}
	return nil
}

func awaited(r Rank) Set {
	if len(r.Calls) == 1 {
		return r.Calls[0].Needs
	}
	var all []int32
	for _, call := range r.Calls {
		all = slices.AppendSeq(all, call.Needs.All())
	}
	return SetOf(all)
}

// Cycle returns ranks of a proof that each wait for the next, and the last for the first. Where a rank waits
// for several, it prefers one that is in another call, as that is the likelier to be at fault.
func Cycle(proof []Rank) []int32 {
	ranks := byNumber(proof)
	var way []int32
	at := map[int32]int{}
	for r := proof[0]; ; {
		if i, seen := at[r.Rank]; seen {
			return way[i:]
		}
		at[r.Rank], way = len(way), append(way, r.Rank)
		distance := func(rank int32) int {
			switch {
			case rank == r.Rank:
				return 2
			case ranks[rank].Calls[0].Name == r.Calls[0].Name:
				return 1
			}
			return 0
		}
		r = ranks[slices.MinFunc(slices.Collect(awaited(r).All()), func(a, b int32) int { return cmp.Compare(distance(a), distance(b)) })]
	}
}

func byNumber(ranks []Rank) map[int32]Rank {
	m := make(map[int32]Rank, len(ranks))
	for _, r := range ranks {
		m[r.Rank] = r
	}
	return m
}
