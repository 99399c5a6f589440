package waitfor

import (
	"maps"
	"slices"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// Peers is how a proof reaches the ranks. Each method returns when all of them have answered, or else false.
type Peers interface {
	// Look returns the state of each rank, with Free if last is set.
	Look(ranks []int32, last bool) ([]State, bool)
	// Flush has each rank exchange a frame with every other of them for which it has ever had one.
	Flush(ranks []int32) bool
}

// Prove returns ranks, self among them, of which none can go on unless one makes a new call. Otherwise it
// returns nil. No step depends on how long anything takes:
//
//  1. It looks at self, and at all that a rank it has seen needs. Each must need somebody.
//  2. It flushes the channels among them. Frames keep their order, so all that were sent before a first look have arrived.
//  3. It looks again. If no mark has changed, those frames ended nothing and caused no others, so none is left in flight.
//
// Every rank that waits long tries this. To keep the cost near linear, a proof gives up on meeting a rank that
// precedes its own. In a deadlock some ranks need only each other, and the first of those succeeds.
func Prove(self int32, peers Peers) []State {
	const batch = 32
	g, marks := Graph{}, map[int32]Mark{}
	var first []State
	for queue := g.discover(SetOf(self)); len(queue) > 0; {
		n := min(len(queue), len(first)+1, batch)
		states, ok := peers.Look(queue[:n], false)
		if queue = queue[n:]; !ok {
			return nil
		}
		for _, s := range states {
			found := g.discover(s.Node.Needs)
			if len(s.Node.Needs) == 0 || slices.ContainsFunc(found, func(rank int32) bool { return Precedes(rank, self) }) {
				return nil
			}
			g[s.Rank], marks[s.Rank], first, queue = s.Node, s.Mark, append(first, s), append(queue, found...)
		}
	}
	// A search will buffer a small send that is on a cycle, or that could be taken to be because a rank polls.
	polling := slices.ContainsFunc(first, func(s State) bool { return s.Polling })
	guessed := func(s State) bool {
		return len(s.BufferedOnGuess) > 0 && polling || g.cycle(s.Rank, s.BufferedOnGuess) != nil
	}
	members := slices.Sorted(maps.Keys(g))
	if slices.ContainsFunc(first, guessed) || !peers.Flush(members) {
		return nil
	}
	last, ok := peers.Look(members, true)
	if !ok || slices.ContainsFunc(last, func(s State) bool { return s.Mark != marks[s.Rank] }) || len(graphOf(last).stuck(wholeRank)) < len(members) {
		return nil
	}
	// With no thread to spare, a search has a proof too, and buffers a message of any size.
	threaded := slices.ContainsFunc(last, func(s State) bool { return s.Free.Doubt == callers.Real })
	if !threaded && slices.ContainsFunc(first, func(s State) bool { return g.cycle(s.Rank, s.BufferedOnProof) != nil }) {
		return nil
	}
	return last
}

// Capped returns the ranks of a proof that would go on if SLUICE_BUDGET_MAX let them buffer a send, and its value at one of them.
func Capped(proof []State) (_ Set, limit string) {
	var capped []int32
	g := graphOf(proof)
	for _, s := range proof {
		if g.cycle(s.Rank, s.Capped) != nil {
			capped, limit = append(capped, s.Rank), s.BudgetMax
		}
	}
	return SetOf(capped...), limit
}

func graphOf(states []State) Graph {
	g := make(Graph, len(states))
	for _, s := range states {
		g[s.Rank] = s.Node
	}
	return g
}
