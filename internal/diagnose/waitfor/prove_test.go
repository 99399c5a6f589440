package waitfor

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
)

// A world is ranks whose states change only as a flush delivers what is in flight.
type world struct {
	ranks   []State
	looks   int
	onFlush func()
}

func (w *world) Look(ranks []int32, _ bool) (states []State, ok bool) {
	for _, rank := range ranks {
		states, w.looks = append(states, w.ranks[rank]), w.looks+1
	}
	return states, true
}

func (w *world) Flush([]int32) bool {
	if w.onFlush != nil {
		w.onFlush()
	}
	return true
}

// waiting makes a world in which each rank receives from any of its list. A rank with none computes.
func waiting(lists ...[]int32) *world {
	w := &world{}
	for rank, list := range lists {
		r := State{Rank: int32(rank)}
		if list != nil {
			r.Node, r.Calls = blocked(list...), []Call{{Site: callers.Site{Name: "Recv"}}}
		}
		w.ranks = append(w.ranks, r)
	}
	return w
}

func (w *world) proofs() (all [][]State) {
	for rank := range w.ranks {
		if proof := Prove(int32(rank), w); proof != nil {
			all = append(all, proof)
		}
	}
	return all
}

func TestOnlyAClosedSetIsProved(t *testing.T) {
	for name, c := range map[string]struct {
		*world
		cycle []int32
	}{
		"a pair":                      {waiting([]int32{1}, []int32{0}), []int32{0, 1}},
		"a pair beside a busy rank":   {waiting(nil, []int32{2}, []int32{1}), []int32{1, 2}},
		"a rank and itself":           {waiting([]int32{0}), []int32{0}},
		"a tail before the cycle":     {waiting([]int32{1}, []int32{2}, []int32{1}), []int32{1, 2}},
		"a chain to a busy rank":      {waiting([]int32{1}, []int32{2}, nil), nil},
		"a wildcard with a busy rank": {waiting([]int32{1}, []int32{0, 1, 2}, nil), nil},
	} {
		proofs := c.proofs()
		if (len(proofs) == 0) != (c.cycle == nil) {
			t.Errorf("%s: there are %d proofs", name, len(proofs))
		}
		for _, proof := range proofs {
			if got := slices.Sorted(slices.Values(likeliestCycle(proof))); !slices.Equal(got, c.cycle) {
				t.Errorf("%s: the cycle is %v, want %v", name, got, c.cycle)
			}
		}
	}
}

func TestAFrameInFlightSpoilsTheProof(t *testing.T) {
	w := waiting([]int32{1}, []int32{0})
	w.onFlush = func() { w.ranks[1].Mark.Events++ } // and it is stuck again, in the next call
	if w.proofs() != nil {
		t.Error("ranks that had moved were proved stuck")
	}
}

func TestARankThatMayGoOnAtTheLastLookSpoilsTheProof(t *testing.T) {
	w := waiting([]int32{1}, []int32{0})
	w.onFlush = func() { w.ranks[1].Node.Needs = nil }
	if w.proofs() != nil {
		t.Error("a rank that has found work was proved stuck")
	}
}

func TestOnlyACappedSendOnACycleIsBlamedOnTheCap(t *testing.T) {
	w := waiting([]int32{1}, []int32{2}, []int32{1})
	w.ranks[0].Capped, w.ranks[2].Capped, w.ranks[2].BudgetMax = SetOf(1), SetOf(1), "1MiB"
	if ranks, limit := Capped(w.ranks); ranks.String() != "rank 2" || limit != "1MiB" {
		t.Errorf("got %v at %q", ranks, limit)
	}
}

func TestASendThatWillBeBufferedIsNoDeadlock(t *testing.T) {
	w := waiting([]int32{1}, []int32{0})
	w.ranks[0].BufferedOnGuess = w.ranks[0].Node.Needs
	if w.proofs() != nil {
		t.Error("a standard send on a cycle was proved stuck")
	}
	// Rank 0 sends to a pair that is stuck, and whose task makes it need rank 0.
	w = waiting([]int32{1}, []int32{2}, []int32{1})
	w.ranks[0].BufferedOnGuess, w.ranks[1].Node.Needs = w.ranks[0].Node.Needs, SetOf(0, 2)
	if w.proofs() == nil {
		t.Error("a send that is on no cycle hid a deadlock")
	}
	if w.ranks[2].Polling = true; w.proofs() != nil {
		t.Error("a send that may yet count as stalled was proved stuck")
	}
}

func TestALargeSendIsBufferedOnlyWithNoThreadToSpare(t *testing.T) {
	for doubt := range callers.Real + 1 {
		w := waiting([]int32{1}, []int32{0})
		w.ranks[0].BufferedOnProof, w.ranks[1].Free.Doubt = w.ranks[0].Node.Needs, doubt
		if stuck := w.proofs() != nil; stuck != (doubt == callers.Real) {
			t.Errorf("with doubt %d, stuck is %t", doubt, stuck)
		}
	}
}

func TestALargeJobProvesOnceAndCheaply(t *testing.T) {
	const size = 576
	ring, everyone := make([][]int32, size), make([]int32, size)
	for rank := range int32(size) {
		ring[rank], everyone[rank] = []int32{(rank + 1) % size}, rank
	}
	for _, w := range []*world{waiting(ring...), waiting(slices.Repeat([][]int32{everyone}, size)...)} {
		proofs := w.proofs()
		if len(proofs) != 1 || len(proofs[0]) != size || w.looks > 16*size {
			t.Fatalf("%d proofs took %d looks", len(proofs), w.looks)
		}
		if text := Explain(size, proofs[0], nil); !strings.Contains(text, "ranks 0-575: Recv") || len(text) > 200 {
			t.Errorf("the picture is not short:\n%s", text)
		}
	}
}
