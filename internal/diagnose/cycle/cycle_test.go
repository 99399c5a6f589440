package cycle

import (
	"slices"
	"testing"
)

// run guesses from rank 0's send to rank 1. A rank with no entry computes, and gives no answer.
func run(patient bool, report func(q Query, round int) (Report, bool)) []int32 {
	cycle, _ := search(map[bool]Goal{false: Guess, true: PatientGuess}[patient], nil, report)
	return cycle
}

func search(goal Goal, needs []int32, report func(q Query, round int) (Report, bool)) (cycle []int32, proved bool) {
	type asked struct {
		Query
		round int
	}
	var queue []asked
	s, queries := Start(0, 1, needs, goal)
	for ; cycle == nil; queue = queue[1:] {
		for _, q := range queries {
			queue = append(queue, asked{q, s.Round()})
		}
		if queries = nil; len(queue) == 0 {
			return nil, false
		}
		if r, ok := report(queue[0].Query, queue[0].round); ok && queue[0].round == s.Round() {
			decoded := Decode(r.Encode(100), 10)
			r.Calls, r.Needs = decoded.Calls, decoded.Needs
			queries, cycle = s.Receive(queue[0].Rank, r)
		}
	}
	return cycle, s.Proved()
}

func TestAProofLeavesNoWayOut(t *testing.T) {
	blocked := func(on ...int32) Report { return Report{Calls: [][]int32{on}, Needs: on} }
	twoCalls := Report{Calls: [][]int32{{0}, {2}}, Needs: []int32{0, 2}}
	for name, c := range map[string]struct {
		needs    []int32
		ranks    map[int32]Report
		threaded int32 // this rank has a thread to spare
		proved   bool
	}{
		"head to head":                       {[]int32{1}, map[int32]Report{1: blocked(0)}, 0, true},
		"a listener beside a busy thread":    {[]int32{1}, map[int32]Report{1: blocked(0)}, 1, false},
		"a busy thread further on":           {[]int32{1}, map[int32]Report{1: blocked(2), 2: blocked(0)}, 2, false},
		"the sender polls":                   {nil, map[int32]Report{1: blocked(0)}, 0, false},
		"the receiver polls":                 {[]int32{1}, map[int32]Report{1: {Polling: true}}, 0, false},
		"the sender also needs a busy rank":  {[]int32{1, 2}, map[int32]Report{1: blocked(0)}, 0, false},
		"a second call needs a busy rank":    {[]int32{1}, map[int32]Report{1: twoCalls}, 0, false},
		"a task needs a busy rank":           {[]int32{1}, map[int32]Report{1: {Calls: [][]int32{{0}}, Needs: []int32{0, 2}}}, 0, false},
		"a second call needs a blocked rank": {[]int32{1}, map[int32]Report{1: twoCalls, 2: blocked(1)}, 0, true},
	} {
		for _, goal := range []Goal{Proof, PatientGuess} {
			cycle, proved := search(goal, c.needs, func(q Query, _ int) (Report, bool) {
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
		got := run(false, func(q Query, _ int) (Report, bool) {
			calls, ok := c.waits[q.Rank]
			return Report{Calls: calls}, ok
		})
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestACallThatEndsInAnyRoundIsNoCycle(t *testing.T) {
	for ends := 1; ends <= confirmations; ends++ {
		got := run(false, func(q Query, round int) (Report, bool) {
			if round > 0 && (!q.Confirm || q.Clock != 7) {
				t.Errorf("round %d asked %+v", round, q)
			}
			if round >= ends {
				return Report{}, true
			}
			return Report{Calls: [][]int32{{0}}, Clock: 7 + uint32(round)}, true
		})
		if got != nil {
			t.Errorf("the call ended in round %d, yet the cycle is %v", ends, got)
		}
	}
}

func TestPollingCountsOnlyAfterAStall(t *testing.T) {
	for _, patient := range []bool{false, true} {
		got := run(patient, func(Query, int) (Report, bool) { return Report{Polling: true}, true })
		if (got != nil) != patient {
			t.Errorf("patient %t: got %v", patient, got)
		}
	}
}

func TestOnlyALongChainMayBeTakenOver(t *testing.T) {
	for _, fork := range []int32{0, 3} {
		var far []int32
		run(false, func(q Query, _ int) (Report, bool) {
			if q.Far {
				far = append(far, q.Rank)
			}
			if q.Rank == fork {
				return Report{Calls: [][]int32{{q.Rank + 1}, {q.Rank - 1}}}, true
			}
			return Report{Calls: [][]int32{{(q.Rank + 1) % 10}}}, true
		})
		if want := map[int32][]int32{0: {shortChain + 1}}[fork]; !slices.Equal(far, want) {
			t.Errorf("with a fork at rank %d, ranks %v may take over; want %v", fork, far, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Report{Calls: [][]int32{{5, 1, 2, 3}, {}, {9}}, Needs: []int32{4}}.Encode(100))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := Decode(b, 10)
		if again := Decode(r.Encode(1<<30), 10); !slices.EqualFunc(r.Calls, again.Calls, slices.Equal) || !slices.Equal(r.Needs, again.Needs) {
			t.Errorf("%v came back as %v", r, again)
		}
	})
}
