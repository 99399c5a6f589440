package coll

import (
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/coll/short"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// shortAlgorithm is a short call as a schedule, in which it can wait its turn, be checked, and be a task.
var shortAlgorithm = algorithm{name: "short", inArena: true}

var shortPlan = cachedPlan{plan: plan{algorithm: &shortAlgorithm, steps: []step{{action: doShort}}}}

// firstPlan returns the first segment of a call that the program has made. The caller holds Team.mu.
func (o *operation) firstPlan() *cachedPlan {
	if s := o.team.short; s != nil && o.bank > 0 {
		if s.takes(o.kind, o.bytes, o.blocking) {
			return &shortPlan
		}
		if o.kind == alltoallv && o.blocking {
			s.skips = max(0, s.skips-1)
		}
	}
	return o.remembered(o.team.runtime.forced[o.kind])
}

func (o *operation) shortCall() short.Call {
	c := short.Call{Kind: short.Kind(o.kind), Root: o.root, Bytes: o.bytes, Combiner: o.op.Func, ElementSize: o.op.Size}
	c.In.Buffer, c.In.Parts, c.Out.Buffer, c.Out.Parts = o.in, o.ins, o.out, o.outs
	if o.op.Shape != nil {
		c.Combiner = rearranging{o}
	}
	if o.kind.scatters() {
		for rank := range o.rank {
			c.Skip += o.share(rank)
		}
	}
	return c
}

// rearranging is the Combiner of packed elements for an Op that has a Shape.
type rearranging struct{ *operation }

func (o rearranging) Combine(left, right unsafe.Pointer, count int) {
	n := count * o.op.Size
	o.combine(datatype.Buffer{Base: left, Len: n}, datatype.Buffer{Base: right, Len: n})
}

// runShort is the step doShort.
func (o *operation) runShort() engine.Request {
	s, c := o.arena.short, o.shortCall()
	if o.blocking && s.retried {
		s.retried = false
		o.endShort(s, short.TooLong)
		return 0
	}
	for o.err == nil {
		if o.watch != 0 {
			if !o.collect(o.watch) {
				return o.watch
			}
			o.watch = 0
			continue
		}
		next := engine.Condition{Word: &s.finished, AtLeast: s.started, Blame: o.arena.others}
		if !s.busy() {
			wait, outcome := s.Advance(&c)
			if wait.Word == nil {
				o.endShort(s, outcome)
				return 0
			}
			if o.blocking && o.engine.SpinFor(wait.Word, wait.AtLeast) {
				continue
			}
			next = s.Announce(wait)
		}
		o.watch, o.err = o.engine.WatchIn(o.team.local.ID, next.Word, next.AtLeast, next.Blame)
	}
	if o.blocking {
		s.abandon()
	}
	return 0
}

func (o *operation) endShort(s *shortCalls, outcome short.Outcome) {
	switch outcome {
	case short.Disagreed:
		o.keepError(s.disagreement(o.kind))
	case short.TooLong:
		if forced := o.afterShort(s); o.blocking {
			o.begin(&o.remembered(forced).plan)
		} else {
			o.build(&o.later, o.choose(forced, nil), cursor{})
			o.begin(&o.later)
		}
	default:
	}
	if o.kind != alltoallv {
		return
	}
	if o.blocking {
		s.noteAlltoallv(outcome)
	}
	if o.engine.Observed() && o.running.algorithm.inArena {
		o.countBlocks(o.running.algorithm)
	}
}

// afterShort returns the algorithm for what a call that proved too long has left to do, or nil if any will serve.
func (o *operation) afterShort(s *shortCalls) *algorithm {
	if o.kind != gatherv || o.size == 2 { // every rank has come here
		return nil
	}
	if o.root == o.rank {
		o.outs = slices.Clone(o.outs)
		for rank, unsent := range s.Unsent {
			if !unsent {
				o.outs[rank] = datatype.Buffer{}
			}
		}
	}
	return &linear // it involves only the ranks that have a block
}
