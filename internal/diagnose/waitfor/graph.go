// Package waitfor is the wait-for graph of a job: which ranks are blocked, and whom each needs. It has no I/O and no clock.
//
// No rank has the whole graph. One that is blocked asks others for their nodes, and follows the edges. The answers are not
// from one instant, and a frame in flight may be about to end a call, so what it finds must be confirmed:
//
//   - A Search finds a cycle through one blocked send, which may then be buffered. It confirms that certain calls stay
//     blocked, whatever else their ranks do.
//   - Prove finds a deadlock, which may end the job. It confirms that the ranks do nothing at all.
//
// Picture and Explain put the graph in words.
package waitfor

import (
	"encoding/binary"
	"maps"
	"slices"
)

// A Node is whom one rank waits for. The zero Node is that of a rank that computes.
type Node struct {
	// Calls holds, for each call that cannot end by itself, the ranks of which any one could end it. No set is empty.
	Calls []Set
	// Needs holds all who could end a call or advance a task. It is empty if the rank may go on without any of them.
	Needs Set
}

// A Graph holds the nodes of some ranks. Any other rank may go on, for all that is known.
type Graph map[int32]Node

// discover gives each new rank of the sets the zero Node, until it answers, and returns those ranks.
func (g Graph) discover(sets ...Set) (found []int32) {
	for rank := range Union(sets...).All() {
		if _, known := g[rank]; !known {
			g[rank], found = Node{}, append(found, rank)
		}
	}
	return found
}

// covers reports whether a set has ranks, and the graph has all of them.
func (g Graph) covers(s Set) bool {
	for rank := range s.All() {
		if _, known := g[rank]; !known {
			return false
		}
	}
	return len(s) > 0
}

// A rule says whether a rank is stuck, provided that all of a graph's are.
type rule func(Graph, Node) bool

// anyCall is the rule of a guess: one stuck call will do, although another thread may yet end the cycle.
func anyCall(g Graph, n Node) bool { return slices.ContainsFunc(n.Calls, g.covers) }

// wholeRank is the rule of a proof: every call and task must be stuck.
func wholeRank(g Graph, n Node) bool { return g.covers(n.Needs) }

// stuck returns the largest part of the graph in which every rank is stuck. It takes out a rank that may go on,
// then those that this one could release, and so on.
func (g Graph) stuck(isStuck rule) Graph {
	part := maps.Clone(g)
	for before := -1; before != len(part); {
		before = len(part)
		maps.DeleteFunc(part, func(_ int32, n Node) bool { return !isStuck(part, n) })
	}
	return part
}

// deadlocked reports whether a rank needs others, as do all whom it needs, and so on.
func (g Graph) deadlocked(rank int32) bool { return g.stuck(wholeRank).covers(SetOf(rank)) }

// cycle returns a shortest cycle that starts with a rank, goes on to one of next, and returns through calls that
// only the graph's ranks could end. It is nil if there is none.
func (g Graph) cycle(rank int32, next Set) (way []int32) {
	cameFrom := map[int32]int32{}
	for queue, calls := []int32{rank}, []Set{next}; ; calls = g[queue[0]].Calls {
		for _, call := range calls {
			if !g.covers(call) {
				continue
			}
			if call.Has(rank) {
				for at := queue[0]; at != rank; at = cameFrom[at] {
					way = append(way, at)
				}
				way = append(way, rank)
				slices.Reverse(way)
				return way
			}
			for other := range call.All() {
				if _, seen := cameFrom[other]; !seen {
					cameFrom[other], queue = queue[0], append(queue, other)
				}
			}
		}
		if queue = queue[1:]; len(queue) == 0 {
			return nil
		}
	}
}

// Precedes orders ranks for deciding which of them follows a long cycle, so that not all do. It shuffles them,
// since in their own order every rank of a ring would follow it to the end.
func Precedes(a, b int32) bool { return shuffled(a) < shuffled(b) }

func shuffled(rank int32) uint32 {
	x := uint32(rank) * 0x9e3779b1
	return (x ^ x>>15) * 0x85ebca6b
}

// Append encodes Needs and then each call, as a count of runs and the runs.
func (n Node) Append(b []byte) []byte {
	var words []int32
	for _, s := range append([]Set{n.Needs}, n.Calls...) {
		words = append(words, int32(len(s)))
		for _, run := range s {
			words = append(words, run[:]...)
		}
	}
	b, _ = binary.Append(b, binary.LittleEndian, words)
	return b
}

// DecodeNode is the inverse of Append for a job of the given size. Anything malformed gives the zero Node.
func DecodeNode(b []byte, size int) Node {
	words := make([]int32, len(b)/4)
	_, _ = binary.Decode(b, binary.LittleEndian, words)
	var sets []Set
	for len(words) > 0 {
		var s Set
		runs := words[0]
		for words = words[1:]; runs > 0; runs, words = runs-1, words[2:] {
			if len(words) < 2 || words[0] < 0 || words[0] > words[1] || int(words[1]) >= size {
				return Node{}
			}
			s = append(s, [2]int32(words))
		}
		sets = append(sets, s)
	}
	if len(sets) == 0 {
		return Node{}
	}
	return Node{Needs: sets[0], Calls: sets[1:]}
}
