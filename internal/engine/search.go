package engine

import (
	"slices"
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/cycle"
	"github.com/sluice-mpi/sluice/internal/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

const (
	// A send is searched from when it has been blocked this long, and again each time that doubles.
	firstSearch, slowestSearch = time.Millisecond, time.Second
	mostSearches               = 8
)

// The flags of a query.
const (
	confirms = 1 << iota
	yields   // the rank that is asked may take the search over
)

// A suspect is a send that has been waited for since some time.
type suspect struct {
	send  Request
	since time.Duration
}

type inquiry struct {
	*cycle.Search
	suspect
	heard bool   // since the alarm last rang
	clock uint32 // the generation when it began
}

// A departure is a send's leaving its backlog: the generation of the send, and that of the rank then.
type departure struct{ send, clock uint32 }

// draining reports whether a send from before a call has left its backlog since the clock's time. A backlog
// can move for any number of rounds with no new call, and may yet end this one. Later sends do not count,
// or another goroutine's traffic could hide a cycle for ever.
func (e *Engine) draining(w *waiter, clock uint32) bool {
	return e.after(e.drained.clock, clock-1) && !e.after(e.drained.send, w.generation)
}

// needsMatch reports whether a request is a standard send that waits for its receiver to act.
func (e *Engine) needsMatch(q Request) bool {
	_, r, state := e.resolve(q)
	return state == Pending && r.kind == kindSend && r.flags&(synchronous|asked) == 0 && r.stage <= stageSent
}

// underlying returns the handle of a pending request's present operation, which a persistent one's is not.
func (e *Engine) underlying(q Request) Request {
	if id, r, _ := e.resolve(q); r != nil {
		return Request(r.generation)<<32 | Request(id)
	}
	return 0
}

// firstDelay is short after a recent cycle, since a program that had one is likely to repeat it.
func (e *Engine) firstDelay(now time.Duration) time.Duration {
	if e.lastCycle != 0 && now-e.lastCycle < slowestSearch {
		return 0
	}
	return e.scaled(firstSearch)
}

// suspect says that a call has just been found waiting for a standard send.
func (e *Engine) suspect(now time.Duration) { e.searchBy(now, e.firstDelay(now)) }

func (e *Engine) searchBy(now, delay time.Duration) {
	if e.searchDue == 0 || now+delay < e.searchDue {
		e.searchDue = now + delay
		e.searchAlarm.set(delay)
	}
}

// suspects returns one send of each blocked call, a different one each time.
func (e *Engine) suspects() (all []suspect) {
	e.turn++
	for _, w := range e.waiters {
		for i := 0; w.active && i < len(w.requests); i++ {
			if q := w.requests[(i+e.turn)%len(w.requests)]; e.needsMatch(q) {
				all = append(all, suspect{e.underlying(q), w.since})
				break
			}
		}
	}
	if e.polledAnew && e.needsMatch(e.polled.send) {
		all = append(all, e.polled)
	}
	e.polledAnew = false
	return all
}

// search starts the searches that are due.
func (e *Engine) search() {
	if e.enter() != nil {
		return
	}
	defer e.leaveBackground()
	now := e.now()
	e.searchDue = 0
	// One that is getting answers goes on. Any other has met a rank that is not blocked.
	kept := map[uint32]*inquiry{}
	for serial, q := range e.inquiries {
		if q.heard && e.needsMatch(q.send) {
			q.heard, kept[serial] = false, q
		}
	}
	e.inquiries = kept
	all := e.suspects()
	for i := range all {
		s := all[(i+e.turn)%len(all)]
		age := now - s.since
		e.searchBy(now, min(max(age, e.scaled(firstSearch)), slowestSearch))
		if age >= e.firstDelay(now) && len(e.inquiries) < mostSearches && !e.inquiring(s.send) {
			_, r, _ := e.resolve(s.send)
			search, query := cycle.Start(int32(e.config.Rank), r.Source, e.stalled(s, now))
			e.searches++
			e.generation++
			e.inquiries[e.searches] = &inquiry{Search: search, suspect: s, clock: e.generation}
			e.ask(e.searches, search, query)
		}
	}
}

func (e *Engine) inquiring(send Request) bool {
	for _, q := range e.inquiries {
		if q.send == send {
			return true
		}
	}
	return false
}

// ask sends a query, which wakes no helper: a rank that computes has nothing to report.
func (e *Engine) ask(serial uint32, s *cycle.Search, q cycle.Query) {
	n := note{kind: frameQuery, id: serial, tag: int32(s.Round()), context: q.Clock}
	if q.Confirm {
		n.flags = confirms
	} else if q.Far && e.onlySends() {
		n.flags = yields
	}
	e.tellPeer(q.Rank, &n)
}

// onlySends reports whether all that blocks this rank is one standard send, which it could copy.
func (e *Engine) onlySends() (only bool) {
	for _, w := range e.waiters {
		if !w.active {
			continue
		}
		if only || w.probing || len(w.requests) != 1 || !e.needsMatch(w.requests[0]) {
			return false
		}
		if _, r, _ := e.resolve(w.requests[0]); !e.mayCopy(r) {
			return false
		}
		only = true
	}
	return only
}

// takesOver reports whether this rank searches in a peer's stead, and then sees to it that it does.
func (e *Engine) takesOver(peer int32, query *note) bool {
	if query.flags != yields || !cycle.Precedes(int32(e.config.Rank), peer) || !e.onlySends() {
		return false
	}
	for _, q := range e.inquiries {
		if q.Awaits() {
			return true
		}
	}
	e.suspect(e.now())
	return true
}

// emitReport answers a query, which is the note, with what holds at the moment that there is room.
func (e *Engine) emitReport(peer int32, n *note) bool {
	e.generation++
	var calls [][]int32
	if e.quiet() && !e.takesOver(peer, n) {
		clock := e.generation
		if n.flags == confirms {
			clock = n.context
		}
		calls = e.blockedCalls(clock)
	}
	encoded := cycle.Encode(calls, e.transport.MaxPayload())
	h, payload := e.transport.Reserve(peer, len(encoded), false)
	if h == nil {
		return false
	}
	h.Kind, h.Flags, h.ID, h.Tag, h.Context = frameReport, 0, n.id, n.tag, e.generation
	if e.onlyPolls(peer) {
		h.Flags = 1
	}
	copy(payload, encoded)
	e.publishChatter()
	return true
}

// publishChatter sends a frame of a search.
func (e *Engine) publishChatter() {
	e.markTrivial()
	e.transport.Publish(transport.Routine)
	e.frames++
	e.chatter++
}

// quiet reports whether this rank has nothing in hand that may yet end some rank's call.
func (e *Engine) quiet() bool {
	if e.copying.Head != 0 || e.unlockedCopies > 0 || e.ready.Head != 0 || e.advancing || e.flow.Offering() || !e.networkDrained() {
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

// blockedCalls returns, for each call that was blocked by the clock's time, the ranks that could end it.
func (e *Engine) blockedCalls(clock uint32) (calls [][]int32) {
	for _, w := range e.waiters {
		if !w.active || e.after(w.generation, clock) || e.draining(w, clock) {
			continue
		}
		ranks, stuck := []int32(nil), true
		if w.probing {
			ranks, stuck = e.sourcesOf(w.pattern, w.sources), e.flow.Find(w.pattern) == 0 && !e.flow.Sighted(w.pattern)
		}
		for _, q := range w.requests {
			more, pending := e.blame(q, clock)
			ranks, stuck = compacted(ranks, more, e.config.Size), stuck && pending
		}
		if stuck {
			calls = append(calls, ranks)
		}
	}
	return calls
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

func (e *Engine) onReport(h *transport.Header, payload []byte) {
	q := e.inquiries[h.ID]
	if q == nil || int(h.Tag) != q.Round() {
		return
	}
	report := cycle.Report{Calls: cycle.Decode(payload, e.config.Size), Polling: h.Flags != 0, Clock: h.Context}
	queries, ranks := q.Receive(h.Source, report)
	q.heard = q.Awaits()
	for _, query := range queries {
		e.ask(h.ID, q.Search, query)
	}
	if ranks != nil {
		delete(e.inquiries, h.ID)
		moving := func(w *waiter) bool { return w.active && slices.Contains(w.requests, q.send) && e.draining(w, q.clock) }
		if e.needsMatch(q.send) && e.quiet() && !slices.ContainsFunc(e.waiters, moving) {
			e.stretch(q.suspect, ranks)
		}
	}
}
