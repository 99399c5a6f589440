package coll

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A tag is a call's number in its team, above two flags.
const (
	remoteTag     = 1 // the message is from the other group
	persistentTag = 2 // the number counts persistent calls
	tagStep       = 4
)

// paceCalls is how far a rank that only sends can run ahead: once in so many calls, its sends wait
// for their receives. So a slow root's unexpected queue stays short.
const paceCalls = 64

// A Team runs the collectives of one communicator. Making one is local and cheap. Its contexts
// must carry no other traffic; their slices are kept and never changed.
type Team struct {
	runtime *Runtime
	engine  *engine.Engine
	local   engine.Context
	across  *engine.Context // nil on an intracommunicator
	leads   bool            // this rank is the one that queues the team's persistent calls

	freed atomic.Bool

	// mu gives calls their order. It covers the fields below, and is held throughout a blocking call.
	mu spinlock.Mutex
	geometry
	near               []int32 // the peer IDs of the members that can share an arena with this rank, if any
	nearRank           int     // this rank's place among them
	calls, persistents int
	blockingCalls      int
	nextAttempt        int // the blocking call at which to ask for an arena
	arena              *arena
	short              *shortCalls // nil unless all ranks share the arena, or there is just one
	foreground         *foreground
	persistentRings    []byte // what is left for short persistent calls; nil unless this is the world
	promised           int    // scratch memory of the persistent calls that take no turns

	nonblocking, persistent quota

	// Calls in shared memory use the arena one at a time, in order.
	queueMu sync.Mutex
	last    atomic.Pointer[operation] // the newest that is unfinished; written under queueMu
	toLeave *arena                    // to be left once the queue is empty
}

// locate finds out, at the first call, where the ranks are. Crowding counts only on one host, since
// elsewhere the ranks could see different values and choose different algorithms.
func (t *Team) locate() {
	t.placement, t.crowding = t.runtime.placementOf(t.local.Peers), 1
	t.near, t.nearRank = t.local.Peers, t.rank
	if p := t.placement; p != nil {
		t.near, t.nearRank = nil, p.localIndex(t.rank)
		for _, rank := range p.ranksOn(p.hostOf(t.rank)) {
			t.near = append(t.near, t.local.Peers[rank])
		}
	}
	if t.inter() {
		here := t.engine.Host(t.engine.Rank())
		t.groupsSpanHosts = slices.ContainsFunc(t.everyone(), func(id int32) bool { return t.engine.Host(int(id)) != here })
	}
	if t.size == 1 && !t.inter() {
		t.short = t.newShortCalls(nil)
	}
	if len(t.near) == 1 || len(t.near) > mostMembers || t.inter() {
		t.near = nil
	} else if t.placement == nil {
		t.crowding = max(1, t.engine.Crowding())
	}
}

func (t *Team) adopt(a *arena, mailboxUnits int) {
	t.arena, t.bank, t.mailbox, t.nextAttempt = a, bankBytes(len(t.near)), mailboxUnits*unitBytes, 0
	if a.mailboxUnits = mailboxUnits; a.short != nil {
		a.short.team = t
	} else if t.placement == nil {
		a.short = t.newShortCalls(a)
	}
	t.short = a.short
}

// admit checks a call and gives it to o, with the next tag. The caller holds mu.
func (t *Team) admit(o *operation, c *Call, counter *int) error {
	if t.freed.Load() {
		return fault.New(fault.Comm, "%v: the communicator has been freed", c.kind)
	}
	if t.crowding == 0 {
		t.locate()
	}
	o.geometry, o.Call = t.geometry, *c
	if err := o.prepare(&o.geometry); err != nil {
		return err
	}
	*counter++
	o.tag, o.mode = *counter*tagStep&engine.MaxTag, modeOf(*counter)
	return nil
}

func modeOf(number int) engine.Mode {
	if number%paceCalls == 0 {
		return engine.Synchronous
	}
	return engine.Standard
}

// Run is the blocking form. c does not escape: call := coll.Bcast(buf, root); team.Run(&call).
func (t *Team) Run(c *Call) error {
	t.mu.Lock()
	defer t.unlock()
	f := t.ownForeground()
	defer func() { f.Call = Call{} }() // lets go of the caller's memory
	if err := t.admit(&f.operation, c, &t.calls); err != nil {
		return err
	}
	if t.runtime.check {
		if _, err := newCheck(&f.operation, blockingForm).run(); err != nil {
			return err
		}
	}
	if t.blockingCalls++; t.blockingCalls == t.nextAttempt && t.near != nil {
		if err := t.seekArena(&f.operation); err != nil {
			return err
		}
	}
	p := &f.firstPlan().plan
	if f.arena = t.arena; p.algorithm.inArena && t.last.Load() != nil {
		if err := t.enqueue(&f.operation); err != nil {
			return err
		}
	}
	if t.engine.Observed() {
		f.countShared(p)
	}
	f.begin(p)
	f.run()
	return f.end()
}

// seekArena asks the ranks of this host for room in their collective regions, ahead of the call in o. A team that
// makes few calls never asks, which leaves the room to busy ones. One that is refused doubles its wait before it asks again.
func (t *Team) seekArena(o *operation) error {
	t.nextAttempt *= 2
	kept, requests := t.takeSpare(), make([]arenaRequest, len(t.near))
	requests[t.nearRank] = arenaRequest{kept.fingerprint(), t.runtime.units.reserve(t.engine, commonUnits(len(t.near)))}
	prelude := o.preludeAmong(geometry{rank: t.nearRank, size: len(t.near), crowding: t.crowding}, t.nearGroup(), Allgather(InPlace(), datatype.Values(requests)))
	prelude.run()
	if err := prelude.end(); err != nil {
		return err
	}
	if a := t.settle(requests, kept); a != nil {
		t.adopt(a, 1)
		o.geometry = t.geometry
	}
	return nil
}

// prelude returns an operation that runs c by messages, before o and under its tag. Every schedule
// receives all that it is sent, and messages keep their order, so the two cannot be confused.
func (o *operation) prelude(c Call) *operation { return o.preludeAmong(o.geometry, group{}, c) }

// nearGroup returns the team's ranks on this host.
func (t *Team) nearGroup() group {
	if p := t.placement; p != nil {
		return group{ranks: p.ranksOn(p.hostOf(t.rank))}
	}
	return group{}
}

// preludeAmong is prelude for some of the ranks, whose geometry is g.
func (o *operation) preludeAmong(g geometry, members group, c Call) *operation {
	p := &operation{team: o.team, engine: o.engine, blocking: o.blocking, tag: o.tag}
	p.group = members
	p.beginByMessages(g, c, nil, new(planCache))
	return p
}

// beginByMessages begins a call that the library itself has made, with an algorithm that needs no arena.
func (o *operation) beginByMessages(g geometry, c Call, forced *algorithm, plans *planCache) {
	o.geometry, o.Call = g, c
	o.bank = 0
	if err := o.prepare(&o.geometry); err != nil {
		panic(err)
	}
	o.begin(&plans.planFor(&o.builder, forced).plan)
}

// enqueue puts a call in shared memory behind the unfinished ones. The caller holds mu.
func (t *Team) enqueue(o *operation) (err error) {
	t.queueMu.Lock()
	defer t.queueMu.Unlock()
	if last := t.last.Load(); last != nil {
		if o.turn, err = t.engine.Turn(o.arena.others); err != nil {
			return err
		}
		last.successor = o
	}
	t.last.Store(o)
	o.queued = true
	return nil
}

func (t *Team) dequeue(o *operation) {
	t.queueMu.Lock()
	successor, toLeave := o.successor, t.toLeave
	o.successor, o.queued = nil, false
	if successor == nil {
		t.last.Store(nil)
	}
	t.queueMu.Unlock()
	if successor != nil {
		t.engine.GiveTurn(successor.turn)
	} else if toLeave != nil {
		t.leave(toLeave)
	}
}

// Free is local. Started calls go on, persistent ones can still be started, and new ones are fault.Comm.
func (t *Team) Free() {
	t.freed.Store(true)
	t.releaseIfFreed()
}

// unlock releases mu, and finishes a Free that came meanwhile.
func (t *Team) unlock() {
	t.mu.Unlock()
	t.releaseIfFreed()
}

// releaseIfFreed reads freed with a full barrier. A load could pass the store that has just unlocked mu, and Free would then
// find mu held by a caller that has left without seeing freed.
func (t *Team) releaseIfFreed() {
	if t.freed.CompareAndSwap(true, true) {
		goruntime.Enter(t.release)
	}
}

func (t *Team) release() {
	if !t.mu.TryLock() {
		// Whoever holds mu calls this again from unlock. That may be a direct call, which the collector does not see.
		if t.runtime.outliving.Store(t, nil); !t.mu.TryLock() {
			return
		}
	}
	defer t.runtime.outliving.Delete(t)
	defer t.mu.Unlock()
	a := t.arena
	if t.short != nil {
		t.short.outlive()
	}
	t.recycleForeground()
	t.arena, t.short = nil, nil
	t.queueMu.Lock()
	idle := t.last.Load() == nil
	if a != nil && !idle {
		t.toLeave = a
	}
	t.queueMu.Unlock()
	if a != nil && idle {
		t.retire(a)
	}
}
