package waitfor

import (
	"maps"
	"slices"
)

// A cycle counts only if the same calls are still blocked after this many more rounds of queries, each of which lets the
// frames in flight arrive. It is the longest chain of frames that can end a call with no new call: a sender starves, is
// given credit, is asked for a message, and offers it. A backlog that drains takes any number, so a rank reports no
// call while its own does.
const confirmations = 4

// shortChain is how far a search goes before it may be taken over. On a short cycle the last rank to arrive finds it soonest.
const shortChain = 8

// A Query asks a rank for its node.
type Query struct {
	Rank int32
	// Round is zero for a first look. Later ones ask only for the calls that were blocked at the Clock of its answer.
	Round, Clock uint32
	// Last asks the rank to leave out Needs if another thread could make a call, which is costly to find out.
	Last bool
	// Far says that the search came by a long chain of ranks that each wait only for the next. Any cycle of the
	// origin's then passes this rank, so it may search in the origin's stead. Otherwise a ring would cost its square.
	Far bool
}

// An Answer has the Round of its query, and the Clock of the rank that gives it. A rank that computes gives none.
type Answer struct {
	Node
	Round, Clock uint32
	// Polling says that the rank tests or probes in vain, and has long received nothing from the origin.
	Polling bool
}

// A Goal is the least that a search must find.
type Goal uint8

// The goals.
const (
	Proof        Goal = iota // a cycle of ranks that can do nothing else
	Guess                    // a cycle of calls
	PatientGuess             // or one in which a rank that polls is taken to wait for the origin
)

// A Search follows one blocked send from origin to target.
type Search struct {
	Goal Goal

	origin, target int32
	graph          Graph
	round          uint32
	awaited        map[int32]bool
	clocks         map[int32]uint32 // of the first answers
	closes         bool             // some rank waits for the origin
	branches       bool             // some rank has several calls, or a call that several could end
	counted        bool             // this round's queries are Last
}

// Start begins a search and returns its first queries. needs is that of the origin's node.
func Start(origin, target int32, needs Set, goal Goal) (*Search, []Query) {
	s := &Search{Goal: goal, origin: origin, target: target, awaited: map[int32]bool{target: true}, clocks: map[int32]uint32{}}
	s.graph = Graph{origin: {Calls: []Set{SetOf(target)}, Needs: needs}}
	s.graph[target] = Node{} // a rank that sends to itself is asked like any other
	queries := []Query{{Rank: target}}
	if goal == Proof {
		queries = append(queries, s.follow(needs)...)
	}
	return s, queries
}

// Receive takes an answer. It returns further queries, or the ranks of the cycle starting with the origin.
func (s *Search) Receive(rank int32, a Answer) (queries []Query, cycle []int32) {
	if a.Round != s.round || !s.awaited[rank] {
		return nil, nil
	}
	delete(s.awaited, rank)
	edges := a.Calls
	switch {
	case s.Goal == Proof && len(a.Needs) == 0:
		clear(s.awaited)
		return nil, nil
	case s.Goal == Proof:
		edges = []Set{a.Needs}
	case s.Goal == PatientGuess && a.Polling:
		a.Calls = []Set{SetOf(s.origin)}
		edges = a.Calls
	}
	if s.graph[rank] = a.Node; s.round == 0 {
		s.clocks[rank] = a.Clock
		queries = s.follow(edges...)
	}
	// A guess does not wait for every first answer: a rank that computes gives none, and the cycle may not need it.
	wantsAll := s.round > 0 || s.Goal == Proof
	if !s.closes || wantsAll && s.Awaits() || !slices.ContainsFunc(s.graph[s.target].Calls, s.answered) {
		return queries, nil
	}
	stuck := s.graph.stuck(anyCall)
	if cycle = stuck.cycle(s.origin, SetOf(s.target)); cycle == nil || s.round == confirmations {
		return queries, cycle
	}
	return s.confirm(stuck), nil
}

// follow returns the queries for the ranks that have not been asked.
func (s *Search) follow(edges ...Set) (queries []Query) {
	s.closes = s.closes || slices.ContainsFunc(edges, func(e Set) bool { return e.Has(s.origin) })
	s.branches = s.branches || len(edges) != 1 || !edges[0].single()
	for _, rank := range s.graph.discover(edges...) {
		s.awaited[rank] = true
		queries = append(queries, Query{Rank: rank, Far: !s.branches && len(s.clocks) >= shortChain})
	}
	return queries
}

// answered is a cheap test that a call must pass to be stuck.
func (s *Search) answered(call Set) bool {
	for rank := range call.All() {
		if s.awaited[rank] {
			return false
		}
	}
	return true
}

// confirm begins the next round, among the ranks that are still stuck.
func (s *Search) confirm(stuck Graph) (queries []Query) {
	s.round++
	s.graph, s.counted = stuck, s.round == confirmations && stuck.deadlocked(s.origin)
	clear(s.awaited)
	for _, rank := range slices.Sorted(maps.Keys(stuck)) {
		if rank != s.origin || rank == s.target {
			s.awaited[rank] = true
			queries = append(queries, Query{Rank: rank, Round: s.round, Clock: s.clocks[rank], Last: s.counted})
		}
	}
	return queries
}

// Proved reports whether the cycle that was found is a proof, provided that the origin's own needs still hold
// and it has no thread to spare.
func (s *Search) Proved() bool { return s.counted && s.graph.deadlocked(s.origin) }

// Awaits reports whether any query is unanswered.
func (s *Search) Awaits() bool { return len(s.awaited) > 0 }
