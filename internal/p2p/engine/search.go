package engine

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/diagnose/cycle"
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
	guesses  // if a guess would help it as it would the asker
	isLast
)

type searcher struct {
	searchAlarm alarm
	searchDue   time.Duration
	inquiries   map[uint32]*inquiry
	searches    uint32
	turn        int
	drained     departure // the latest
	lastCycle   time.Duration
	mayCall     func(blocked int) bool
}

// WatchCallers gives the engine a way to ask whether the program could make a new call while some are blocked.
// mayCall runs under the lock, so that no call begins or ends meanwhile.
func (e *Engine) WatchCallers(mayCall func(blocked int) bool) {
	e.lock()
	defer e.unlock()
	e.mayCall = mayCall
}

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
			e.inquire(s, now)
		}
	}
}

// inquire starts a search, unless nothing that it could find would let the send be copied.
func (e *Engine) inquire(s suspect, now time.Duration) {
	_, r, _ := e.resolve(s.send)
	e.generation++
	send, goal, needs := e.toCopy(r, now-s.since), cycle.Proof, e.waitsFor(e.generation, false).Needs
	if e.allowance.WorthGuessing(send, now) {
		if goal = cycle.Guess; e.stalled(s, now) {
			goal = cycle.PatientGuess
		}
	} else if len(needs) == 0 || !e.allowance.Fits(send) {
		return
	}
	search, queries := cycle.Start(int32(e.config.Rank), r.Source, needs, goal)
	e.searches++
	e.inquiries[e.searches] = &inquiry{Search: search, suspect: s, clock: e.generation}
	e.ask(e.searches, search, queries)
}

func (e *Engine) inquiring(send Request) bool {
	for _, q := range e.inquiries {
		if q.send == send {
			return true
		}
	}
	return false
}

// ask sends queries, which wake no helper: a rank that computes has nothing to report.
func (e *Engine) ask(serial uint32, s *cycle.Search, queries []cycle.Query) {
	guessing := s.Goal() != cycle.Proof
	for _, q := range queries {
		n := note{kind: frameQuery, id: serial, tag: int32(s.Round()), context: q.Clock}
		switch {
		case q.Last:
			n.flags = confirms | isLast
		case q.Confirm:
			n.flags = confirms
		case q.Far && e.onlySends(guessing):
			if n.flags = yields; guessing {
				n.flags |= guesses
			}
		}
		e.tellPeer(q.Rank, &n)
	}
}

// onlySends reports whether all that blocks this rank is one standard send, which it could copy after a proof or a guess.
func (e *Engine) onlySends(guessing bool) (only bool) {
	for _, w := range e.waiters {
		if !w.active {
			continue
		}
		if only || w.probing || len(w.requests) != 1 || !e.needsMatch(w.requests[0]) {
			return false
		}
		_, r, _ := e.resolve(w.requests[0])
		if send := e.toCopy(r, 0); !e.allowance.Fits(send) || guessing && !e.allowance.WorthGuessing(send, e.now()) {
			return false
		}
		only = true
	}
	return only
}

// takesOver reports whether this rank searches in a peer's stead, and then sees to it that it does.
func (e *Engine) takesOver(peer int32, query *note) bool {
	if query.flags&yields == 0 || !cycle.Precedes(int32(e.config.Rank), peer) || !e.onlySends(query.flags&guesses != 0) {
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
	var report cycle.Report
	if e.quiet() && !e.takesOver(peer, n) {
		clock := e.generation
		if n.flags&confirms != 0 {
			clock = n.context
		}
		report = e.waitsFor(clock, n.flags&isLast != 0)
	}
	encoded := report.Encode(e.transport.MaxPayload())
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

// publishChatter sends a frame of a search. A question that waits for a connection must not make its rank seem
// busy, or the searches of a large cycle would spoil each other for good.
func (e *Engine) publishChatter() {
	e.transport.Publish(transport.Trivial)
	e.frames++
	e.chatter++
}

func (e *Engine) onReport(h *transport.Header, payload []byte) {
	q := e.inquiries[h.ID]
	if q == nil || int(h.Tag) != q.Round() {
		return
	}
	report := cycle.Decode(payload, e.config.Size)
	report.Polling, report.Clock = h.Flags != 0, h.Context
	queries, ranks := q.Receive(h.Source, report)
	q.heard = q.Awaits()
	e.ask(h.ID, q.Search, queries)
	if ranks != nil {
		delete(e.inquiries, h.ID)
		moving := func(w *waiter) bool { return w.active && slices.Contains(w.requests, q.send) && e.draining(w, q.clock) }
		if e.needsMatch(q.send) && e.quiet() && !slices.ContainsFunc(e.waiters, moving) {
			e.stretch(q.suspect, ranks, q.Proved() && len(e.waitsFor(q.clock, true).Needs) > 0)
		}
	}
}
