package coll

import (
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// The executor's steps on an arena.

// postLength leaves the call's size beside the counter, and checkLength looks at it once the round is complete.
// So ranks that disagree get an error, as they would from a message, at no cost in cache lines.
// Only ranks that have data for others post it: the root of a Bcast, and all but the root of a Reduce.
// On a team that spans hosts the root may be elsewhere, so all do.
func (o *operation) postLength() {
	o.postedLength = o.bytes > 0
	isRoot := o.root == o.rank
	if !o.postedLength || o.placement == nil && (o.kind == bcast && !isRoot || o.kind == reduce && isRoot) {
		return
	}
	if length := &o.arena.lengths[o.arena.front]; length.Load() != uint32(o.bytes) {
		length.Store(uint32(o.bytes))
	}
}

func (o *operation) checkLength() {
	if !o.postedLength || !o.arena.settled {
		return
	}
	if theirs := o.arena.lengths[o.arena.front^1].Load(); theirs != uint32(o.bytes) {
		o.keepError(fault.New(classOf(int(theirs), o.bytes), "%v: this rank has %d bytes, and another %d; SLUICE_CHECK=1 names the ranks", o.kind, o.bytes, theirs))
	}
}

func classOf(sent, expected int) fault.Class {
	if sent > expected {
		return fault.Truncate
	}
	return fault.Mismatch
}

func (o *operation) checkBlockLength(s *step) {
	if sent := int(binary.NativeEndian.Uint64(o.resolve(&s.src).Contiguous())); sent != s.count {
		o.keepError(fault.New(classOf(sent, s.count), "%v: rank %d sent %d bytes where this rank expects %d", o.kind, s.peer, sent, s.count))
	}
}

// join arrives in a round that is complete after extra more counts, and says whether this rank is last.
func (o *operation) join(extra uint64) bool {
	a := o.arena
	a.enter(uint64(len(a.others)+1) + extra)
	return a.counter.Add(1) == a.expected-extra
}

// complete is for the rank whose count has completed a round. It wakes the others.
func (o *operation) complete() {
	o.arena.settled = true
	o.engine.Wake(o.arena.others...)
}

func (o *operation) awaitRound() (next engine.Request) {
	a := o.arena
	next, a.settled = o.reach(&a.counter, a.expected, a.others)
	return next
}

// reach waits for a word of the arena, or returns a request that does. With neither, the operation has failed.
func (o *operation) reach(word *atomic.Uint64, atLeast uint64, blame []int32) (next engine.Request, reached bool) {
	var err error
	switch {
	case o.watch != 0:
	case word.Load() >= atLeast:
		return 0, true
	case o.blocking:
		err = o.engine.WaitIn(o.team.local.ID, word, atLeast, blame)
	default:
		if o.watch, err = o.engine.WatchIn(o.team.local.ID, word, atLeast, blame); err == nil {
			return o.watch, false
		}
	}
	if o.watch != 0 && !o.collect(o.watch) {
		return o.watch, false
	}
	if o.watch, reached = 0, err == nil && word.Load() >= atLeast; !reached {
		o.fail(err) // if that is nil, the job is ending, and collect has the reason
	}
	return 0, reached
}

// attachable returns the address of the input, or 0 if this rank cannot take part in attach.
func (o *operation) attachable() uint64 {
	a := o.arena
	if !a.attachKnown {
		denied := func(id int32) bool { return !o.engine.CanAttach(int(id)) }
		a.attachKnown, a.canAttach = true, !slices.ContainsFunc(a.others, denied)
	}
	if !a.canAttach || o.inPlace || o.in.Layout != nil || o.out.Layout != nil {
		return 0
	}
	return max(addressOf(o.in), 1) // in a Scatter only the root has an input
}

func (o *operation) confirm(addresses []byte) {
	for address := range slices.Chunk(addresses, addressBytes) {
		if binary.NativeEndian.Uint64(address) == 0 {
			o.build(&o.later, o.choose(nil, o.running.algorithm), cursor{})
			o.begin(&o.later)
			return
		}
	}
}
