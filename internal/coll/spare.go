package coll

import (
	"slices"
	"sync"
	"time"
)

// A new arena costs as much as some hundred calls, in page faults and in clearing it again. A program that keeps making and
// freeing communicators of the same ranks would pay that each time. So a rank keeps the arena of the last team that was freed
// for a moment. If all ranks of a new team have kept the same one, they carry on in it as if the calls were the old team's.

// A spare is the arena that a rank has kept.
type spare struct {
	mu    sync.Mutex
	team  *Team // which was freed; nil if there is none
	arena *arena
	since time.Time
	keep  time.Duration
}

// A fingerprint tells an arena from the others of the same ranks, and shows whether those have made the same calls in it.
// The zero value is for none.
type fingerprint struct {
	owner, unit, streamWord int32
	counts, shortCalls      uint64
}

func (a *arena) fingerprint() fingerprint {
	if a == nil {
		return fingerprint{}
	}
	f := fingerprint{owner: int32(a.ownerRank) + 1, unit: int32(a.unit), streamWord: int32(a.stream.word), counts: a.expected}
	if a.short != nil {
		f.shortCalls = a.short.Calls()
	}
	return f
}

// exchange keeps the arena of a team, or none, and returns what was kept before.
func (s *spare) exchange(t *Team, a *arena) (*Team, *arena) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, a, s.team, s.arena, s.since = s.team, s.arena, t, a, time.Now()
	return t, a
}

// retire is leave for an arena that none of the team's schedules is using.
func (t *Team) retire(a *arena) {
	if outlived := a.short != nil && a.short.finished.Load()&1 != 0; outlived || t.runtime.spare.keep == 0 || t.placement != nil || t.persistentRings != nil {
		t.leave(a)
		return
	}
	if older, its := t.runtime.spare.exchange(t, a); older != nil {
		older.leave(its)
	}
	t.engine.Busy()
}

// takeSpare returns the spare arena if it is of this team's ranks, and otherwise gives it back to make room.
func (t *Team) takeSpare() *arena {
	older, a := t.runtime.spare.exchange(nil, nil)
	if older == nil || t.placement == nil && slices.Equal(older.near, t.near) {
		return a
	}
	older.leave(a)
	return nil
}

// An arenaRequest is what a rank tells the others when their team asks for an arena.
type arenaRequest struct {
	spare       fingerprint
	reservation reservation
}

// settle returns the team's arena, which may be nil. kept is what takeSpare gave.
func (t *Team) settle(requests []arenaRequest, kept *arena) *arena {
	own := requests[t.nearRank]
	if kept != nil && !slices.ContainsFunc(requests, func(r arenaRequest) bool { return r.spare != own.spare }) {
		t.runtime.units.give(own.reservation[reservedMailbox], 1)
		t.runtime.units.give(own.reservation[reservedCommon], commonUnits(len(t.near)))
		return kept
	}
	if kept != nil {
		t.leave(kept)
	}
	reservations := make([]reservation, len(requests))
	for rank, r := range requests {
		reservations[rank] = r.reservation
	}
	return t.accept(reservations)
}

// trimSpare gives back an arena that nobody has asked for.
func (r *Runtime) trimSpare() {
	s := &r.spare
	s.mu.Lock()
	t, a, stale := s.team, s.arena, s.team != nil && time.Since(s.since) >= s.keep
	if stale {
		s.team, s.arena = nil, nil
	}
	s.mu.Unlock()
	if stale {
		t.leave(a)
	} else if t != nil {
		r.engine.Busy() // asks to be called again
	}
}
