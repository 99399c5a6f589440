package waits

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/diagnose/cycle"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// This file tells whom a rank waits for: its edges in the wait-for graph, for cycles and deadlocks alike.

// waitsFor reports the calls that were blocked by the clock's time, and what the rank needs if those are all that it does.
// To be certain of that, it has the program's threads counted.
func (t *Tracker) waitsFor(clock uint32, certain bool) (report cycle.Report) {
	var needs []int32
	whole := !t.core.Polling() || t.core.PollerListed()
	for w := range t.core.Waiters {
		ranks, stuck := t.callBlame(w, clock)
		if stuck {
			report.Calls, needs = append(report.Calls, ranks), t.union(needs, ranks)
		}
		whole = whole && stuck && len(ranks) > 0 && !w.Expires
	}
	// Some of the calls may be those of the library's own goroutines.
	blocked := len(report.Calls) - int(t.core.Workers.Load())
	if !whole || blocked <= 0 {
		return report
	}
	for awaited := range t.core.Tasks.Awaited {
		// Only a call completes such a request, or a goroutine whose messages are for no call of the program.
		if _, r := t.requests.Innermost(awaited); r != nil && r.Kind == request.Manual {
			continue
		}
		ranks, stuck := t.blame(awaited, clock)
		if !stuck {
			return report
		}
		needs = t.union(needs, ranks)
	}
	if !certain || !t.config.MayCall(blocked) {
		report.Needs = slices.Compact(slices.Sorted(slices.Values(needs)))
	}
	return report
}

// callBlame is blame for a call. One that began after the clock's time is not stuck.
func (t *Tracker) callBlame(w *progress.Waiter, clock uint32) (ranks []int32, stuck bool) {
	if t.after(w.Generation, clock) || t.draining(w, clock) {
		return nil, false
	}
	if stuck = true; w.Probing {
		ranks, stuck = t.probeBlame(w.Pattern)
	}
	for _, q := range w.Requests {
		more, pending := t.blame(q, clock)
		ranks, stuck = t.union(ranks, more), stuck && pending
	}
	return ranks, stuck
}

func (t *Tracker) probeBlame(pattern match.Key) (ranks []int32, stuck bool) {
	flow := t.core.Eager.Flow
	return slices.Clone(t.sourcesOf(pattern)), flow.FindUnexpected(pattern) == 0 && !flow.HasProbeResult(pattern)
}

// draining reports whether a send from before a call has left its backlog since the clock's time. A backlog
// can move for any number of rounds with no new call, and may yet end this one. Later sends do not count,
// or another goroutine's traffic could hide a cycle for ever.
func (t *Tracker) draining(w *progress.Waiter, clock uint32) bool {
	latest := t.core.Eager.Dequeued
	return t.after(latest.Clock, clock-1) && !t.after(latest.Send, w.Generation)
}

func (t *Tracker) after(generation, clock uint32) bool {
	return generation-clock-1 < t.requests.Clock-clock
}

// sourcesOf returns the ranks whose messages may match a pattern. For a communicator that was freed, that is all.
func (t *Tracker) sourcesOf(pattern match.Key) []int32 {
	if pattern.Source != match.Any {
		return []int32{pattern.Source}
	}
	ranks := t.config.Engine.ContextInfo(pattern.Context).Peers
	if ranks == nil {
		for rank := range int32(t.core.Config.Size) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// blame returns the ranks that a request waits for, or false if it may finish without any of them acting.
func (t *Tracker) blame(q request.Handle, clock uint32) ([]int32, bool) {
	id, r, state := t.requests.Resolve(q)
	if state != request.Pending || t.after(r.Generation, clock) {
		return nil, state == request.Inactive
	}
	switch r.Kind {
	case request.Send:
		return []int32{r.Source}, r.Stage <= request.Sent && r.Flags&(request.Cancelling|request.Buffered) == 0
	case request.Receive, request.Matched:
		if r.Stage == request.Queued {
			return t.sourcesOf(r.Key), true
		}
	case request.Watch:
		o := t.requests.Operation(id)
		return o.Blame, o.Word.Load() < o.AtLeast
	case request.Task:
		if awaited := t.requests.Operation(id).Awaited; awaited != 0 {
			return t.blame(awaited, clock)
		}
	default:
	}
	return nil, false
}

// union appends to a list of ranks, and keeps it from outgrowing the job.
func (t *Tracker) union(ranks, more []int32) []int32 {
	if ranks = append(ranks, more...); len(ranks) > 2*t.core.Config.Size {
		slices.Sort(ranks)
		return slices.Compact(ranks)
	}
	return ranks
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
