package waits

import (
	"encoding/binary"
	"slices"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

const (
	// A send is searched from when it has been blocked this long, and again each time that doubles.
	firstSearch, slowestSearch = time.Millisecond, time.Second
	mostSearches               = 8
	// A search goes through all of a rank's blocked calls, so firstSearch is longer by itself for each so many.
	callsPerDelay = 16
)

type searcher struct {
	searches    active.Channel
	searchAlarm progress.Alarm
	searchDue   time.Duration
	inquiries   map[uint32]*inquiry
	lastSerial  uint32
	turn        int
}

// A suspect is a send that has been waited for since some time.
type suspect struct {
	send  request.Handle
	since time.Duration
}

// An inquiry is a search that this rank has started.
type inquiry struct {
	*waitfor.Search
	suspect
	heard bool   // since the alarm last rang
	clock uint32 // when it began
}

// A searchMessage is a waitfor.Query, or an Answer if a node follows it.
type searchMessage struct {
	Serial, Round, Clock uint32
	Last, Polling        bool
	Yields               bool // the rank that is asked may take the search over
	Guesses              bool // if a guess would help it as it would the asker
}

// firstDelay is short after a recent cycle, since a program that had one is likely to repeat it.
func (t *Tracker) firstDelay(now time.Duration) time.Duration {
	if now < t.core.ListAtOnceUntil {
		return 0
	}
	return t.shortestPause()
}

func (t *Tracker) shortestPause() time.Duration {
	return t.core.Scaled(firstSearch) * time.Duration(1+t.core.Parked()/callsPerDelay)
}

// searchSoon says that a call has just been found waiting for a standard send.
func (t *Tracker) searchSoon(now time.Duration) { t.searchBy(now, t.firstDelay(now)) }

func (t *Tracker) searchBy(now, delay time.Duration) {
	if t.searchDue == 0 || now+delay < t.searchDue {
		t.searchDue = now + delay
		t.searchAlarm.Set(delay)
	}
}

// suspects returns one send of each blocked call, a different one each time.
func (t *Tracker) suspects() (all []suspect) {
	t.turn++
	for w := range t.core.Waiters {
		for i := range w.Requests {
			if q := w.Requests[(i+t.turn)%len(w.Requests)]; t.requests.NeedsMatch(q) {
				all = append(all, suspect{t.underlying(q), w.Since})
				break
			}
		}
	}
	if t.testedAnew && t.requests.NeedsMatch(t.tested.send) {
		all = append(all, t.tested)
	}
	t.testedAnew = false
	return all
}

// search starts the searches that are due.
func (t *Tracker) search() {
	if t.core.Enter() != nil {
		return
	}
	defer t.core.LeaveInBackground()
	now := goruntime.Now()
	t.searchDue = 0
	// One that is getting answers goes on. Any other has met a rank that is not blocked.
	kept := map[uint32]*inquiry{}
	for serial, q := range t.inquiries {
		if q.heard && t.requests.NeedsMatch(q.send) {
			q.heard, kept[serial] = false, q
		}
	}
	t.inquiries = kept
	all, clock := t.suspects(), t.readClock()
	needs := sync.OnceValue(func() waitfor.Set { return t.searchNode(clock, false).Needs })
	for i := range all {
		s := all[(i+t.turn)%len(all)]
		age := now - s.since
		t.searchBy(now, min(max(age, t.shortestPause()), slowestSearch))
		if age >= t.firstDelay(now) && len(t.inquiries) < mostSearches && !t.inquiring(s.send) {
			t.inquire(s, now, clock, needs())
		}
	}
}

// inquire starts a search, unless nothing that it could find would let the send be copied.
func (t *Tracker) inquire(s suspect, now time.Duration, clock uint32, needs waitfor.Set) {
	r := t.recordOf(s.send)
	send, goal := t.toCopy(r, now-s.since), waitfor.Proof
	if t.allowance.WorthGuessing(send, now) {
		if goal = waitfor.Guess; t.stalled(s, now) {
			goal = waitfor.PatientGuess
		}
	} else if len(needs) == 0 || !t.allowance.Fits(send) {
		return
	}
	search, queries := waitfor.Start(t.rank, r.Source, needs, goal)
	t.lastSerial++
	t.inquiries[t.lastSerial] = &inquiry{Search: search, suspect: s, clock: clock}
	t.ask(t.lastSerial, search, queries)
}

func (t *Tracker) inquiring(send request.Handle) bool {
	for _, q := range t.inquiries {
		if q.send == send {
			return true
		}
	}
	return false
}

// ask wakes no helper: a rank that computes has nothing to report.
func (t *Tracker) ask(serial uint32, s *waitfor.Search, queries []waitfor.Query) {
	guessing := s.Goal != waitfor.Proof
	for _, q := range queries {
		m := searchMessage{Serial: serial, Round: q.Round, Clock: q.Clock, Last: q.Last, Yields: q.Far && t.onlySends(guessing), Guesses: guessing}
		t.searches.Send(q.Rank, &active.Message{Bytes: m.encode()})
	}
}

func (m searchMessage) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, m)
	return b
}

func (t *Tracker) onSearchMessage(from int32, message []byte) {
	var m searchMessage
	if n, _ := binary.Decode(message, binary.LittleEndian, &m); n == len(message) {
		t.answer(from, m)
	} else if q := t.inquiries[m.Serial]; q != nil {
		node := waitfor.DecodeNode(message[n:], t.core.Config.Size)
		queries, cycle := q.Receive(from, waitfor.Answer{Node: node, Round: m.Round, Clock: m.Clock, Polling: m.Polling})
		q.heard = q.Awaits()
		if t.ask(m.Serial, q.Search, queries); cycle != nil {
			delete(t.inquiries, m.Serial)
			t.conclude(q, cycle)
		}
	}
}

// searchNode is node, with Needs only if the program itself is blocked. With countThreads, all of its threads must be.
func (t *Tracker) searchNode(clock uint32, countThreads bool) waitfor.Node {
	n := t.node(clock)
	// Some of the calls may be those of the library's own goroutines.
	blocked := len(n.Calls) - int(t.core.Workers.Load())
	if blocked <= 0 || countThreads && len(n.Needs) > 0 && t.config.MayCall(blocked) {
		n.Needs = nil
	}
	return n
}

// onlySends reports whether all that blocks this rank is one standard send, which it could copy after a proof or a guess.
func (t *Tracker) onlySends(guessing bool) (only bool) {
	for w := range t.core.Waiters {
		if only || w.Probing || len(w.Requests) != 1 || !t.requests.NeedsMatch(w.Requests[0]) {
			return false
		}
		if send := t.toCopy(t.recordOf(w.Requests[0]), 0); !t.allowance.Fits(send) || guessing && !t.allowance.WorthGuessing(send, goruntime.Now()) {
			return false
		}
		only = true
	}
	return only
}

// takesOver reports whether this rank searches in a peer's stead, and then sees to it that it does.
func (t *Tracker) takesOver(asker int32, query searchMessage) bool {
	if !query.Yields || !waitfor.Precedes(t.rank, asker) || !t.onlySends(query.Guesses) {
		return false
	}
	for _, q := range t.inquiries {
		if q.Awaits() {
			return true
		}
	}
	t.searchSoon(goruntime.Now())
	return true
}

func (t *Tracker) answer(asker int32, query searchMessage) {
	m := searchMessage{Serial: query.Serial, Round: query.Round, Clock: t.readClock(), Polling: t.onlyPolls(asker, goruntime.Now())}
	if query.Round == 0 {
		query.Clock = m.Clock
	}
	var n waitfor.Node
	if t.core.Quiet() && !t.takesOver(asker, query) {
		n = t.searchNode(query.Clock, query.Last)
	}
	t.searches.Send(asker, &active.Message{Bytes: n.Append(m.encode())})
}

// conclude acts on a cycle, if this rank too has stayed blocked since the search began.
func (t *Tracker) conclude(q *inquiry, cycle []int32) {
	for w := range t.core.Waiters {
		if slices.Contains(w.Requests, q.send) && t.draining(w, q.clock) {
			return
		}
	}
	if t.requests.NeedsMatch(q.send) && t.core.Quiet() {
		t.allow(q.suspect, cycle, q.Proved() && len(t.searchNode(q.clock, true).Needs) > 0)
	}
}
