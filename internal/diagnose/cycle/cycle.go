// Package cycle decides whether a blocked send is part of a cycle of blocked calls, and how much may then be buffered.
// It is a pure state machine: the sender asks ranks what they wait for, and follows the answers.
//
// A call is stuck if every rank that could end it is. So a rank that computes, and therefore gives no answer,
// frees all who could be freed by it. What makes a rank stuck tells a guess from a proof:
//
//   - For a guess, one stuck call will do, or long polling in vain. Another thread may yet end the cycle, or the polling stop.
//   - For a proof, all of its calls and tasks must be stuck, and no thread be left to make another. That goes for the sender too.
//
// The answers are not from one instant, and a frame in flight may be about to end a call. So a cycle counts only
// when the same calls are still blocked after several more rounds, each of which lets every such frame arrive.
package cycle

import (
	"maps"
	"slices"
)

// confirmations is the longest chain of frames that can end a call with no new call: starved, grant, want, offer.
// A backlog that drains takes any number, so a rank reports no call while its own does.
const confirmations = 4

// shortChain is how far a search goes before it may be taken over. On a short cycle the last rank to arrive finds it soonest.
const shortChain = 8

// Precedes orders ranks for deciding which of them searches. It shuffles them, since in their own order every rank
// of a ring would follow it to the end.
func Precedes(a, b int32) bool { return shuffled(a) < shuffled(b) }

func shuffled(rank int32) uint32 {
	x := uint32(rank) * 0x9e3779b1
	return (x ^ x>>15) * 0x85ebca6b
}

// A Report is a rank's answer.
type Report struct {
	// Calls holds, for each blocked call, the ranks of which any one could end it.
	Calls [][]int32
	// Needs holds all who could end a call or advance a task. It is empty if the rank may go on without any of them.
	Needs []int32
	// Polling says that the rank has lately tested or probed in vain.
	Polling bool
	// Clock is the rank's own time. A later Query with it asks only for calls that were blocked by then.
	Clock uint32
}

// A Query asks a rank for a Report.
type Query struct {
	Rank    int32
	Confirm bool
	Clock   uint32
	// Last asks the rank to leave out Needs if another thread could make a call, which is costly to find out.
	Last bool
	// Far says that the search came by a long chain of ranks that each wait only for the next. Any cycle of the
	// origin's then passes this rank, so it may search in the origin's stead. Otherwise a ring would cost its square.
	Far bool
}

// A Goal is the least that a search must find.
type Goal uint8

// The goals.
const (
	Proof        Goal = iota
	Guess             // a cycle of calls
	PatientGuess      // or one in which a rank that polls is taken to wait for the origin
)

// A Search follows one blocked send from origin to target.
type Search struct {
	origin, target int32
	needs          []int32 // the origin's, as in a Report
	goal           Goal
	round          int
	reports        map[int32]Report
	awaited        map[int32]bool
	closes         bool // some rank waits for the origin
	branches       bool // some rank has several calls, or a call that several could end
	counted        bool // this round's queries are Last
}

// Start begins a search and returns its first queries. needs is as in the origin's own Report.
func Start(origin, target int32, needs []int32, goal Goal) (*Search, []Query) {
	s := &Search{
		origin: origin, target: target, needs: needs, goal: goal,
		reports: map[int32]Report{}, awaited: map[int32]bool{target: true},
	}
	queries := []Query{{Rank: target}}
	if goal == Proof {
		queries = append(queries, s.explore([][]int32{needs})...)
	}
	return s, queries
}

// Receive takes an answer. It returns further queries, or the ranks of the cycle starting with the origin.
func (s *Search) Receive(rank int32, report Report) (queries []Query, cycle []int32) {
	if !s.awaited[rank] {
		return nil, nil
	}
	delete(s.awaited, rank)
	if s.goal == Proof && len(report.Needs) == 0 {
		clear(s.awaited)
		return nil, nil
	}
	if report.Polling && s.goal == PatientGuess {
		report.Calls = [][]int32{{s.origin}}
	}
	if s.round > 0 {
		report.Clock = s.reports[rank].Clock
	}
	s.reports[rank] = report
	if s.round == 0 && s.goal == Proof {
		queries = s.explore([][]int32{report.Needs})
	} else if s.round == 0 {
		queries = s.explore(report.Calls)
	}
	wantsAll := s.round > 0 || s.goal == Proof
	if !s.closes || wantsAll && len(s.awaited) > 0 || !slices.ContainsFunc(s.reports[s.target].Calls, s.allKnown) {
		return queries, nil
	}
	stuck := s.stuck()
	path := s.path(stuck)
	if path == nil {
		return queries, nil
	}
	if s.round++; s.round > confirmations {
		return nil, path
	}
	clear(s.awaited)
	maps.DeleteFunc(s.reports, func(rank int32, _ Report) bool { return !stuck[rank] })
	s.counted = s.round == confirmations && s.closed()
	queries = nil
	for _, rank := range slices.Sorted(maps.Keys(s.reports)) {
		s.awaited[rank] = true
		queries = append(queries, Query{Rank: rank, Confirm: true, Clock: s.reports[rank].Clock, Last: s.counted})
	}
	return queries, nil
}

// Proved reports whether the cycle that was found is a proof, provided that the origin's own needs still hold
// and it has no thread to spare.
func (s *Search) Proved() bool { return s.counted && s.closed() }

// closed reports whether all whom the origin needs, and all whom those need, are known to need somebody.
func (s *Search) closed() bool {
	met := map[int32]bool{s.origin: true}
	for queue := [][]int32{s.needs}; len(queue) > 0; queue = queue[1:] {
		if len(queue[0]) == 0 {
			return false
		}
		for _, rank := range queue[0] {
			if !met[rank] {
				met[rank], queue = true, append(queue, s.reports[rank].Needs)
			}
		}
	}
	return true
}

// Goal returns the search's.
func (s *Search) Goal() Goal { return s.goal }

// Awaits reports whether any query is unanswered.
func (s *Search) Awaits() bool { return len(s.awaited) > 0 }

// Round numbers the rounds. An answer to a query of an earlier one must not be passed to Receive.
func (s *Search) Round() int { return s.round }

func (s *Search) explore(calls [][]int32) (queries []Query) {
	s.branches = s.branches || len(calls) != 1 || len(calls[0]) != 1
	for _, call := range calls {
		for _, rank := range call {
			if _, known := s.reports[rank]; rank == s.origin {
				s.closes = true
			} else if !known && !s.awaited[rank] {
				s.awaited[rank] = true
				queries = append(queries, Query{Rank: rank, Far: !s.branches && len(s.reports) >= shortChain})
			}
		}
	}
	return queries
}

// allKnown is a cheap test that a call must pass to be stuck.
func (s *Search) allKnown(call []int32) bool {
	return !slices.ContainsFunc(call, func(rank int32) bool { return s.awaited[rank] })
}

func allIn(set map[int32]bool, call []int32) bool {
	return !slices.ContainsFunc(call, func(rank int32) bool { return !set[rank] })
}

// stuck returns the largest set of ranks that each have a call which only the set could end.
func (s *Search) stuck() map[int32]bool {
	set := map[int32]bool{s.origin: true}
	for rank := range s.reports {
		set[rank] = true
	}
	for changed := true; changed; {
		changed = false
		for rank, report := range s.reports {
			if set[rank] && !slices.ContainsFunc(report.Calls, func(call []int32) bool { return allIn(set, call) }) {
				set[rank], changed = false, true
			}
		}
	}
	return set
}

// path returns a shortest way through stuck calls from the origin, by the target, back to the origin.
func (s *Search) path(stuck map[int32]bool) []int32 {
	cameFrom := map[int32]int32{s.target: s.origin}
	for queue := []int32{s.target}; len(queue) > 0 && stuck[s.target]; queue = queue[1:] {
		for _, call := range s.reports[queue[0]].Calls {
			if !allIn(stuck, call) {
				continue
			}
			if slices.Contains(call, s.origin) {
				var path []int32
				for rank := queue[0]; rank != s.origin; rank = cameFrom[rank] {
					path = append(path, rank)
				}
				path = append(path, s.origin)
				slices.Reverse(path)
				return path
			}
			for _, rank := range call {
				if _, seen := cameFrom[rank]; !seen {
					cameFrom[rank] = queue[0]
					queue = append(queue, rank)
				}
			}
		}
	}
	return nil
}
