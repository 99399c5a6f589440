package coll

import (
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/coll/short"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// persistentUnits follow the world's common area, and hold the rings of its short persistent calls.
const persistentUnits = 1

// giveRings gives a short persistent call rings of its own, in which its starts come in one order whatever else is started.
// All ranks create such calls in one order, and so pick the same memory. Freeing one is local, so that is never used again;
// and a call may outlive its team, so only the world has any. The caller holds mu.
func (t *Team) giveRings(k *task) bool {
	// A v form that proved too long would need the arena.
	if t.persistentRings == nil || !t.short.takes(k.kind, k.bytes, false) || k.bytes == 0 && k.kind != barrier {
		return false
	}
	l := short.PlanFor(t.size, short.Kind(k.kind), k.bytes)
	if l.Bytes() > len(t.persistentRings) {
		return false
	}
	rings := short.New(t.engine, t.local.Peers, t.rank, l, t.persistentRings[:l.Bytes()])
	t.persistentRings = t.persistentRings[l.Bytes():]
	k.arena, k.first = &arena{others: t.arena.others, short: &shortCalls{Ring: rings, team: t}}, &shortPlan
	return true
}

// asContinuation returns a persistent call that has rings as a continuation, which a direct call can start. It returns nil
// if the call needs a task. Peers cannot tell which it is.
func (k *task) asContinuation() *engine.Continuation {
	if k.first != &shortPlan || k.kind == allgatherv || k.in.Layout != nil || k.out.Layout != nil || k.team.runtime.check || k.engine.Observed() {
		return nil
	}
	s := k.arena.short
	s.background = k.shortCall()
	if f, ok := k.op.Func.(interface{ Predefined() op.Loop }); ok {
		s.background.Loop = f.Predefined()
	}
	if k.kind.reduces() && !s.background.Loop.Exists() {
		return nil
	}
	s.continuation = s
	return &s.continuation
}
