package coll

import (
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// The scratch memory of a team's calls in flight has a quota, and a call that does not fit waits its turn.
// Waiting cannot hang, for two different reasons:
//
//   - Nonblocking calls queue in the order that all ranks start them in. So the oldest unfinished one
//     has its share on every rank, whatever each rank thinks the shares are.
//   - Persistent calls have no such order, so one rank queues for all. A call joins the queue only once
//     every rank has started it, and then needs nothing more from the program to finish.

const (
	// mostScratch is what one call may need, and quotaBytes what the calls of one quota may hold.
	mostScratch = 2 * scratchLimit
	quotaBytes  = 2 * mostScratch
	// A persistent call that needs no more than slightScratch takes no turns, which would cost it three barriers.
	slightScratch = 16 << 10
)

// A quota gives out shares of quotaBytes, first come, first served.
type quota struct {
	mu      sync.Mutex
	held    int
	waiting []waiter
}

type waiter struct {
	turn  engine.Request
	share int
}

// take gets o a share, or else gives it a turn to wait for. The share must be given back either way.
func (r *quota) take(o *operation, share int) (err error) {
	r.mu.Lock()
	granted := len(r.waiting) == 0 && r.held+share <= quotaBytes
	if granted {
		r.held += share
	}
	r.mu.Unlock()
	if granted {
		return nil
	}
	if o.turn, err = o.engine.Turn(o.team.everyone()); err != nil {
		return err
	}
	r.mu.Lock()
	r.waiting = append(r.waiting, waiter{o.turn, share})
	r.mu.Unlock()
	r.giveBack(o.team, 0) // there may be room by now
	return nil
}

func (r *quota) giveBack(t *Team, share int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held -= share
	for len(r.waiting) > 0 && r.held+r.waiting[0].share <= quotaBytes {
		r.held += r.waiting[0].share
		t.engine.GiveTurn(r.waiting[0].turn)
		r.waiting = r.waiting[1:]
	}
}

// everyone returns the peer IDs of both groups.
func (t *Team) everyone() []int32 {
	if t.across == nil {
		return t.local.Peers
	}
	return slices.Concat(t.local.Peers, t.across.Peers)
}

// scratchBound returns the most scratch memory that any rank needs to run the call by messages, with a.
// It is the same on every rank.
func (b *builder) scratchBound(a *algorithm) int {
	bytes := min(b.bytes, mostScratch)
	switch {
	case b.inter() && b.kind.reduces(), b.kind == alltoallv && !b.inter():
		return mostScratch // not every rank knows the size
	case b.inter(), b.kind == bcast, a == &linear, a == &ring, bytes == 0:
		return 0
	case a.footprint != nil:
		if a == &hostPairwiseReduce && b.kind.scatters() {
			bytes = min(b.largestShare(), mostScratch)
		}
		bytes = a.footprint(b)*roundUp(bytes, cacheLine) + b.size*b.op.Size // slices end at whole elements
	case a == &pairwiseReduceScatter:
		bytes = b.size * roundUp(min(b.largestShare(), mostScratch), cacheLine)
	case b.kind.reduces():
		bytes = (2*b.levels() + 3) * roundUp(bytes, cacheLine)
	case a == &pairwiseAlltoall:
		bytes = b.size * roundUp(bytes, cacheLine)
	default:
		bytes = 2*b.size*bytes + 3*cacheLine
	}
	return min(bytes, mostScratch)
}

// queueNonblocking takes the share of a call that runs by messages. The caller holds mu.
func (t *Team) queueNonblocking(k *task) error {
	share := min(k.first.scratch, mostScratch)
	if k.first.more {
		share = k.scratchBound(k.first.algorithm)
	}
	if share <= keptScratch {
		return nil
	}
	k.share = share
	return t.nonblocking.take(&k.operation, share)
}

// planPersistent decides, alike on all ranks, whether a call is to take turns. The first ones need not,
// as long as they would fit in a quota all at once. Nor does an Alltoallv: it needs scratch only in
// place, which the other ranks cannot know. The caller holds mu.
func (t *Team) planPersistent(k *task) {
	switch share := k.scratchBound(k.first.algorithm); {
	case share <= slightScratch || k.kind == alltoallv:
	case t.promised+share <= quotaBytes:
		t.promised += share
	default:
		k.share, k.gate = share, k.prelude(Barrier())
		k.barrier = k.gate.running
	}
}

// A phase is one part of a persistent call that takes turns. All but the call itself are barriers.
type phase uint8

const (
	allStarted phase = iota
	turnCome         // the leader enters this one when it has the share
	callRuns
	allFinished
	phases
)

// runInTurn is run for a persistent call that takes turns.
func (k *task) runInTurn() engine.Request {
	t := k.team
	for ; k.phase < phases; k.phase++ {
		o, first := k.gate, k.barrier
		if k.phase == callRuns {
			o, first = &k.operation, &k.first.plan
		}
		if !k.entered {
			if k.entered = true; k.phase == turnCome && t.leads {
				k.keepError(t.persistent.take(o, k.share))
			}
			o.begin(first)
		}
		if next := o.run(); next != 0 {
			return next
		}
		k.keepError(o.end())
		k.entered = false
	}
	if k.phase = allStarted; t.leads {
		t.persistent.giveBack(t, k.share)
	}
	return 0
}
