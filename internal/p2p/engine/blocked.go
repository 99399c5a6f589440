package engine

import (
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/diagnose/cycle"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// This file tells whom a rank waits for: its edges in the wait-for graph, for cycles and deadlocks alike.

// quiet reports whether this rank has nothing in hand that may yet end some rank's call.
func (e *Engine) quiet() bool {
	if e.copying.Head != 0 || e.unlockedCopies > 0 || e.ready.Head|e.setAside.Head != 0 || e.advancing || e.flow.Offering() || !e.transport.Drained() {
		return false
	}
	owed := func(rank int32) bool { return !e.onlyQueries(&e.peers[rank], rank) }
	return !slices.ContainsFunc(e.blocked, owed) && !slices.ContainsFunc(e.flushing, owed)
}

// onlyQueries reports whether all that waits to go to a peer belongs to searches.
func (e *Engine) onlyQueries(p *peer, rank int32) bool {
	for id := p.notes.Head; id != 0; id = e.at(id).Next(match.Order) {
		if kind := e.at(id).note().kind; kind != frameQuery && kind != frameReport {
			return false
		}
	}
	return p.pieces.Head == 0 && !p.served && (!e.flow.Backlogged(rank) || e.flow.Starving(rank))
}

// waitsFor reports the calls that were blocked by the clock's time, and what the rank needs if those are all that it does.
// To be certain of that, it has the program's threads counted.
func (e *Engine) waitsFor(clock uint32, certain bool) (report cycle.Report) {
	var needs []int32
	whole := !e.polling || e.poller != 0
	for _, w := range e.waiters {
		if !w.active {
			continue
		}
		ranks, stuck := e.callBlame(w, clock)
		if stuck {
			report.Calls, needs = append(report.Calls, ranks), compacted(needs, ranks, e.config.Size)
		}
		whole = whole && stuck && len(ranks) > 0 && !w.expires
	}
	// Some of the calls may be those of the library's own goroutines.
	blocked := len(report.Calls) - int(e.workers.Load())
	if !whole || blocked <= 0 {
		return report
	}
	for child := range e.awaitedByTasks {
		// Only a call completes such a request, or a goroutine whose messages are for no call of the program.
		if _, r := e.innermost(child); r != nil && r.kind == kindManual {
			continue
		}
		ranks, stuck := e.blame(child, clock)
		if !stuck {
			return report
		}
		needs = compacted(needs, ranks, e.config.Size)
	}
	if !certain || e.mayCall == nil || !e.mayCall(blocked) {
		report.Needs = slices.Compact(slices.Sorted(slices.Values(needs)))
	}
	return report
}

// callBlame is blame for a call. One that began after the clock's time is not stuck.
func (e *Engine) callBlame(w *waiter, clock uint32) (ranks []int32, stuck bool) {
	if e.after(w.generation, clock) || e.draining(w, clock) {
		return nil, false
	}
	if stuck = true; w.probing {
		ranks, stuck = e.sourcesOf(w.pattern, w.sources), e.flow.FindUnexpected(w.pattern) == 0 && !e.flow.Sighted(w.pattern)
	}
	for _, q := range w.requests {
		more, pending := e.blame(q, clock)
		ranks, stuck = compacted(ranks, more, e.config.Size), stuck && pending
	}
	return ranks, stuck
}

// awaitedByTasks yields the request that each running task waits for. A task that nobody here waits for
// can still release another rank.
func (e *Engine) awaitedByTasks(yield func(Request) bool) {
	for c := 0; e.running > 0 && c < len(e.pins); c++ {
		for i := 0; e.pins[c] != nil && i < pinsInChunk; i++ {
			id := slab.ID(c*pinsInChunk + i)
			if e.pins[c][i].base != nil && e.at(id).kind == kindTask && e.at(id).stage != stageOver && !yield(e.operationOf(id).child) {
				return
			}
		}
	}
}

func (e *Engine) after(generation, clock uint32) bool {
	return generation-clock-1 < e.generation-clock
}

func (e *Engine) sourcesOf(pattern match.Key, all []int32) []int32 {
	if pattern.Source != match.Any {
		return []int32{pattern.Source}
	}
	return slices.Clone(all)
}

// blame returns the ranks that a request waits for, or false if it may finish without any of them acting.
func (e *Engine) blame(q Request, clock uint32) ([]int32, bool) {
	id, r, state := e.resolve(q)
	if state != Pending || e.after(r.generation, clock) {
		return nil, state == Inactive
	}
	switch r.kind {
	case kindSend:
		return []int32{r.Source}, r.stage <= stageSent && r.flags&asked == 0 && r.spare == 0
	case kindReceive, kindMatched:
		if r.stage != stageQueued {
			return nil, false
		}
		if r.Source == match.Any {
			return unsafe.Slice(e.pinOf(id).sources, r.serial), true
		}
		return []int32{r.Source}, true
	case kindWatch:
		o := e.operationOf(id)
		return o.blame, o.word.Load() < o.atLeast
	case kindTask:
		if child := e.operationOf(id).child; child != 0 {
			return e.blame(child, clock)
		}
	default:
	}
	return nil, false
}
