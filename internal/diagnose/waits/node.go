package waits

import (
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// This file makes the rank's node of the wait-for graph. Each function that says whom something needs returns
// the ranks of which any one could end it, or none if it may end without them.
//
// The table's clock orders what happens at this rank. Whatever began after a given reading may end, for all that is
// known: so a search that gives its first reading again learns whether the very same calls are still blocked.

// readClock returns a reading that is later than all that has happened.
func (t *Tracker) readClock() uint32 {
	t.requests.Clock++
	return t.requests.Clock
}

func (t *Tracker) after(generation, clock uint32) bool {
	return generation-clock-1 < t.requests.Clock-clock
}

// node returns whom the rank has waited for since a reading of the clock.
func (t *Tracker) node(clock uint32) (n waitfor.Node) {
	// A receive under way will release its sender, which may not have heard of the match. No frame need be in flight
	// meanwhile: the bytes may be pulled by RDMA, or wait for a copy counter.
	whole := (!t.core.Polling() || t.core.PollerListed()) && t.core.Rendezvous.Receiving == 0
	for w := range t.core.Waiters {
		ranks := t.callNeeds(w, clock)
		if len(ranks) > 0 {
			n.Calls = append(n.Calls, ranks)
		}
		whole = whole && len(ranks) > 0 && !w.Expires
	}
	if !whole || len(n.Calls) == 0 {
		return n
	}
	// A task that no call waits for can still release another rank.
	var tasks []waitfor.Set
	for awaited := range t.core.Tasks.Awaited {
		if t.isManual(awaited) {
			continue
		}
		ranks := t.needs(awaited, clock)
		if len(ranks) == 0 {
			return n
		}
		tasks = append(tasks, ranks)
	}
	n.Needs = waitfor.Union(append(tasks, n.Calls...)...)
	return n
}

// isManual reports whether a request is completed only by a call, or by a goroutine whose messages are for no call of the program.
func (t *Tracker) isManual(q request.Handle) bool {
	_, r := t.requests.Innermost(q)
	return r != nil && r.Kind == request.Manual
}

func (t *Tracker) callNeeds(w *progress.Waiter, clock uint32) (ranks waitfor.Set) {
	if t.after(w.Generation, clock) || t.draining(w, clock) {
		return nil
	}
	if flow := t.core.Eager.Flow; w.Probing && flow.FindUnexpected(w.Pattern) == 0 && !flow.HasProbeResult(w.Pattern) {
		return t.sourcesOf(w.Pattern)
	}
	for _, q := range w.Requests {
		if more := t.needs(q, clock); len(more) > 0 {
			ranks = waitfor.Union(ranks, more)
		} else if _, _, state := t.requests.Resolve(q); state != request.Inactive {
			return nil
		}
	}
	return ranks
}

// draining reports whether a send from before a call has left its backlog since a reading of the clock. A backlog
// can move for any number of rounds with no new call, and may yet end this one. Later sends do not count,
// or another goroutine's traffic could hide a cycle for ever.
func (t *Tracker) draining(w *progress.Waiter, clock uint32) bool {
	latest := t.core.Eager.Dequeued
	return t.after(latest.Clock, clock-1) && !t.after(latest.Send, w.Generation)
}

func (t *Tracker) needs(q request.Handle, clock uint32) waitfor.Set {
	id, r, state := t.requests.Resolve(q)
	switch {
	case state != request.Pending || t.after(r.Generation, clock):
	case r.Kind == request.Send && r.Stage <= request.Sent && r.Flags&(request.Cancelling|request.Buffered) == 0:
		return waitfor.SetOf(r.Source)
	case (r.Kind == request.Receive || r.Kind == request.Matched) && r.Stage == request.Queued:
		return t.sourcesOf(r.Key)
	case r.Kind == request.Task:
		return t.needs(t.requests.Operation(id).Awaited, clock)
	case r.Kind == request.Watch:
		if peers, since := r.Blame(); !r.Holds() && !t.after(since, clock) {
			return waitfor.SetOf(peers...)
		}
	}
	return nil
}

// sourcesOf returns the ranks whose messages may match a pattern. For a communicator that was freed, that is all.
func (t *Tracker) sourcesOf(pattern match.Key) waitfor.Set {
	if pattern.Source != match.Any {
		return waitfor.SetOf(pattern.Source)
	}
	if ranks := t.config.Engine.ContextInfo(pattern.Context).Peers; ranks != nil {
		return waitfor.SetOf(ranks...)
	}
	return waitfor.Set{{0, int32(t.core.Config.Size - 1)}}
}

// underlying returns the handle of a pending request's present operation, which a persistent one's is not.
func (t *Tracker) underlying(q request.Handle) request.Handle {
	id, _, _ := t.requests.Resolve(q)
	return t.requests.HandleOf(id)
}

// recordOf is for a pending request.
func (t *Tracker) recordOf(q request.Handle) *request.Record {
	_, r, _ := t.requests.Resolve(q)
	return r
}
