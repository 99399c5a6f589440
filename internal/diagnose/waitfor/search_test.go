package waitfor

import (
	"slices"
	"testing"
)

// blocked returns the node of a rank with one call, which any of some ranks could end.
func blocked(on ...int32) Node { return Node{Calls: []Set{SetOf(on...)}, Needs: SetOf(on...)} }

// inCalls returns an answer with a call for each list of ranks, beside a thread that computes.
func inCalls(lists ...[]int32) (a Answer) {
	for _, list := range lists {
		a.Calls = append(a.Calls, SetOf(list...))
	}
	return a
}

// search follows rank 0's send to rank 1. A rank for which answer returns false computes, and gives none.
func search(goal Goal, needs []int32, answer func(Query) (Answer, bool)) (cycle []int32, proved bool) {
	s, queue := Start(0, 1, SetOf(needs...), goal)
	for ; cycle == nil && len(queue) > 0; queue = queue[1:] {
		if a, ok := answer(queue[0]); ok {
			var more []Query
			a.Node, a.Round = DecodeNode(a.Append(nil), 10), queue[0].Round
			more, cycle = s.Receive(queue[0].Rank, a)
			queue = append(queue, more...)
		}
	}
	return cycle, cycle != nil && s.Proved()
}

func TestAProofLeavesNoWayOut(t *testing.T) {
	blocked := func(on ...int32) Answer { return Answer{Node: blocked(on...)} }
	twoCalls := Answer{Node: Node{Calls: []Set{SetOf(0), SetOf(2)}, Needs: SetOf(0, 2)}}
	for name, c := range map[string]struct {
		needs    []int32
		ranks    map[int32]Answer
		threaded int32 // this rank has a thread to spare
		proved   bool
	}{
		"head to head":                       {[]int32{1}, map[int32]Answer{1: blocked(0)}, 0, true},
		"a listener beside a busy thread":    {[]int32{1}, map[int32]Answer{1: blocked(0)}, 1, false},
		"a busy thread further on":           {[]int32{1}, map[int32]Answer{1: blocked(2), 2: blocked(0)}, 2, false},
		"the sender polls":                   {nil, map[int32]Answer{1: blocked(0)}, 0, false},
		"the receiver polls":                 {[]int32{1}, map[int32]Answer{1: {Polling: true}}, 0, false},
		"the sender also needs a busy rank":  {[]int32{1, 2}, map[int32]Answer{1: blocked(0)}, 0, false},
		"a second call needs a busy rank":    {[]int32{1}, map[int32]Answer{1: twoCalls}, 0, false},
		"a task needs a busy rank":           {[]int32{1}, map[int32]Answer{1: {Node: Node{Calls: []Set{SetOf(0)}, Needs: SetOf(0, 2)}}}, 0, false},
		"a second call needs a blocked rank": {[]int32{1}, map[int32]Answer{1: twoCalls, 2: blocked(1)}, 0, true},
	} {
		for _, goal := range []Goal{Proof, PatientGuess} {
			cycle, proved := search(goal, c.needs, func(q Query) (Answer, bool) {
				r, ok := c.ranks[q.Rank]
				if q.Last && q.Rank == c.threaded {
					r.Needs = nil
				}
				return r, ok
			})
			if proved && !c.proved || goal == Proof && proved != c.proved || goal != Proof && cycle == nil {
				t.Errorf("%s, goal %d: the cycle is %v, and proved is %t", name, goal, cycle, proved)
			}
		}
	}
}

func TestFindsCyclesAndNothingElse(t *testing.T) {
	type calls = [][]int32
	for name, c := range map[string]struct {
		waits map[int32]calls
		want  []int32
	}{
		"head to head":                  {map[int32]calls{1: {{0}}}, []int32{0, 1}},
		"ring":                          {map[int32]calls{1: {{3}}, 3: {{2}}, 2: {{0}}}, []int32{0, 1, 3, 2}},
		"slow receiver":                 {map[int32]calls{}, nil},
		"third rank computes":           {map[int32]calls{1: {{2}}}, nil},
		"wildcard, one source computes": {map[int32]calls{1: {{0, 1, 2}}}, nil},
		"wildcard, all blocked":         {map[int32]calls{1: {{0, 1, 2}}, 2: {{1}}}, []int32{0, 1}},
		"one of two goroutines":         {map[int32]calls{1: {{2}, {0}}}, []int32{0, 1}},
		"someone else's cycle":          {map[int32]calls{1: {{2}}, 2: {{1}}}, nil},
	} {
		got, _ := search(Guess, nil, func(q Query) (Answer, bool) {
			calls, ok := c.waits[q.Rank]
			return inCalls(calls...), ok
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestACallThatEndsInAnyRoundIsNoCycle(t *testing.T) {
	for ends := uint32(1); ends <= confirmations; ends++ {
		got, _ := search(Guess, nil, func(q Query) (Answer, bool) {
			if q.Round > 0 && q.Clock != 7 {
				t.Errorf("round %d asked %+v", q.Round, q)
			}
			if q.Round >= ends {
				return Answer{}, true
			}
			return Answer{Node: blocked(0), Clock: 7 + q.Round}, true
		})
		if got != nil {
			t.Errorf("the call ended in round %d, yet the cycle is %v", ends, got)
		}
	}
}

func TestPollingCountsOnlyAfterAStall(t *testing.T) {
	for goal, patient := range map[Goal]bool{Guess: false, PatientGuess: true} {
		got, _ := search(goal, nil, func(Query) (Answer, bool) { return Answer{Polling: true}, true })
		if (got != nil) != patient {
			t.Errorf("patient %t: got %v", patient, got)
		}
	}
}

func TestOnlyALongChainMayBeTakenOver(t *testing.T) {
	for _, fork := range []int32{0, 3} {
		var far []int32
		search(Guess, nil, func(q Query) (Answer, bool) {
			if q.Far {
				far = append(far, q.Rank)
			}
			if q.Rank == fork {
				return inCalls([]int32{q.Rank + 1}, []int32{q.Rank - 1}), true
			}
			return inCalls([]int32{(q.Rank + 1) % 10}), true
		})
		if want := map[int32][]int32{0: {shortChain + 1}}[fork]; !slices.Equal(far, want) {
			t.Errorf("with a fork at rank %d, ranks %v may take over; want %v", fork, far, want)
		}
	}
}

func TestASendToItselfIsConfirmedLikeAnyOther(t *testing.T) {
	s, queries := Start(3, 3, SetOf(3), Proof)
	var cycle []int32
	for round := range uint32(confirmations + 1) {
		if len(queries) != 1 || queries[0].Rank != 3 || queries[0].Round != round || cycle != nil {
			t.Fatalf("round %d has queries %+v and cycle %v", round, queries, cycle)
		}
		if more, early := s.Receive(3, Answer{Node: blocked(3), Round: round - 1}); more != nil || early != nil {
			t.Fatalf("round %d took an answer to the one before", round)
		}
		queries, cycle = s.Receive(3, Answer{Node: blocked(3), Round: round})
	}
	if !slices.Equal(cycle, []int32{3}) || !s.Proved() {
		t.Errorf("the cycle is %v, and proved is %t", cycle, s.Proved())
	}
}
