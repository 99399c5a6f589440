package coll

import (
	"sync"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Tagged runs the library's own collectives among ranks that have no Team: those that are making a communicator,
// or finalizing. It uses only messages, all under one tag, and keeps no state between calls. Calls that overlap in
// time need different tags. SLUICE_ALGORITHMS and SLUICE_CHECK do not apply.
type Tagged struct {
	Engine  *engine.Engine
	Context engine.Context // its Peers are the ranks that take part
	Tag     int
}

// A taggedCall is one such call, on a team that lasts as long as it does.
type taggedCall struct {
	operation
	ranks  Team
	plans  planCache
	finish func() error
}

var taggedCalls = sync.Pool{New: func() any { return new(taggedCall) }}

// Run is the blocking form.
func (t *Tagged) Run(c Call) error {
	k := t.begin(c, true)
	k.run()
	return k.release()
}

// Start is the nonblocking form. If the call succeeds, finish runs before the request completes, and gives its error.
func (t *Tagged) Start(c Call, finish func() error) (engine.Request, error) {
	k := t.begin(c, false)
	k.finish = finish
	return t.Engine.StartTask(k)
}

func (t *Tagged) begin(c Call, blocking bool) *taggedCall {
	k := taggedCalls.Get().(*taggedCall)
	k.ranks.local = t.Context
	k.team, k.engine, k.tag, k.blocking = &k.ranks, t.Engine, t.Tag, blocking
	// Of the barriers, a tree takes the fewest messages, and so opens the fewest connections.
	var forced *algorithm
	if c.kind == barrier {
		forced = &binomialBarrier
	}
	k.beginByMessages(geometry{rank: int(t.Context.Rank), size: len(t.Context.Peers), crowding: 1}, c, forced, &k.plans)
	return k
}

// Advance implements engine.Task.
func (k *taggedCall) Advance() (engine.Request, engine.Result) {
	if next := k.run(); next != 0 {
		return next, engine.Result{}
	}
	return 0, resultOf(k.release())
}

func (k *taggedCall) release() error {
	if err := k.end(); err != nil {
		return err // and it is not used again, since a receive may still point at its scratch memory
	}
	finish := k.finish
	k.Call, k.ranks.local, k.engine, k.finish = Call{}, engine.Context{}, nil, nil
	taggedCalls.Put(k)
	if finish == nil {
		return nil
	}
	return finish()
}
