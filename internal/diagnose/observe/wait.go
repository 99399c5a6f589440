package observe

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// waiting says where the time of blocked calls went.
type waiting struct {
	totals
	waits []wait // under way, or unused

	// Finding a wait's call takes microseconds, so short waits are summed, and charged to the one that
	// brings the sum to siteSampling. That samples them in proportion to their time.
	sites     map[callers.Stack]*site
	uncharged time.Duration
	lastSite  *site
	naps      int64

	blockedCalls, receiving int
	at, transfer, hidden    time.Duration
	transferEnd             uint64 // the event that the end of the last transfer was
}

type totals struct {
	peers                                             peer.Map[report.Peer]
	waited, waitedLong, waitedForAll, waitedForCredit time.Duration
}

func (t *totals) peer(id peer.ID) *report.Peer {
	if p := t.peers.Get(id); p != nil {
		return p
	}
	return t.peers.Add(id, &report.Peer{Rank: int(id)})
}

type site struct {
	stack  callers.Stack
	index  uint32
	waited time.Duration
}

const siteSampling = time.Millisecond

type wait struct {
	cause
	underWay           bool
	probing            bool
	pattern            match.Key
	start, transferred time.Duration
}

// A cause is what a wait is for, as it begins.
type cause struct {
	peer, tag int32 // the peer is negative for no rank in particular
	credit    bool
	blocked   *report.Size
}

// integrate brings the times of transfers up to date, and returns the time. It comes before each change to the
// number of blocked calls, and after each to that of transfers.
func (o *Observer) integrate() time.Duration {
	now := o.now()
	if o.receiving > 0 {
		if o.transfer += now - o.at; o.blockedCalls == 0 {
			o.hidden += now - o.at
		}
	}
	o.at, o.receiving = now, o.core.Rendezvous.Receiving
	return now
}

func (o *Observer) causeOf(requests []request.Handle, probing bool, pattern match.Key) cause {
	if probing {
		return cause{peer: pattern.Source, tag: pattern.Tag}
	}
	c := cause{peer: match.Any}
	if len(requests) != 1 {
		return c
	}
	_, r := o.core.Requests.Innermost(requests[0])
	if r == nil || r.Kind > request.Matched {
		return c
	}
	if r.Context != engine.OwnContextID {
		c.peer, c.tag = r.Source, r.Tag
	}
	switch {
	case r.Kind != request.Send || r.Flags&request.Synchronous != 0:
	case r.Size <= int64(o.core.Eager.Limit):
		c.credit = r.Stage != request.Queued || o.core.Eager.Flow.Starving(r.Source)
	case r.Flags&request.Blocking != 0:
		c.blocked = &o.sizes[class(r.Size)]
	}
	return c
}

// BeginWait implements request.Observer. A wait's number is also its track in the trace.
func (o *Observer) BeginWait(only request.Handle, probing bool, pattern match.Key) int {
	number := slices.IndexFunc(o.waits, func(w wait) bool { return !w.underWay })
	if number < 0 {
		number, o.waits = len(o.waits), append(o.waits, wait{})
	}
	start := o.integrate()
	o.waits[number] = wait{o.causeOf([]request.Handle{only}, probing, pattern), true, probing, pattern, start, o.transfer}
	o.blockedCalls++
	return number
}

// EndWait implements request.Observer.
func (o *Observer) EndWait(number int, ender request.Handle, listed bool) {
	w := &o.waits[number]
	if o.core.Requests.Events != o.transferEnd || listed { // or else the clock was read just now
		o.integrate()
	}
	waited := o.at - w.start
	o.blockedCalls--
	if w.underWay = false; w.peer < 0 && o.core.Err == nil {
		w.peer = o.peerThatEnded(w, ender)
	}
	o.charge(w.cause, waited, waited-(o.transfer-w.transferred))
	if listed && waited < report.LongWait {
		o.naps++
	}
	if o.timeline != nil {
		o.findSite().waited += waited
		o.timeline.add(waitEvent(w.start, waited, w.cause, o.lastSite.index, number))
	} else if waited >= siteSampling {
		o.findSite().waited += waited
	} else if o.uncharged += waited; o.uncharged >= siteSampling || o.lastSite == nil {
		o.findSite().waited += o.uncharged
		o.uncharged = 0
	}
}

// peerThatEnded returns that of the message that has ended a wait for any of several, or a negative number.
func (o *Observer) peerThatEnded(w *wait, ender request.Handle) int32 {
	if w.probing {
		key, _, _ := o.core.Eager.Probe(w.pattern)
		return key.Source
	}
	if _, r, _ := o.core.Requests.Resolve(ender); r != nil && r.Kind <= request.Matched && r.Context != engine.OwnContextID && r.Flags&request.Cancelled == 0 {
		return r.Source
	}
	return match.Any
}

// charge counts a wait, of which the part with no transfer under way is the peer's lateness.
func (t *totals) charge(c cause, waited, late time.Duration) {
	t.waited += waited
	if c.peer >= 0 {
		t.peer(c.peer).Waited += late.Seconds()
	} else {
		t.waitedForAll += late
	}
	if c.credit {
		t.waitedForCredit += waited
	}
	if late >= report.LongWait {
		if t.waitedLong += late; c.blocked != nil {
			c.blocked.Blocked += late.Seconds()
		}
	}
}

func (w *waiting) findSite() *site {
	var stack callers.Stack
	stack.Capture()
	if found := w.sites[stack]; found != nil {
		w.lastSite = found
	} else if len(w.sites) < mostSites {
		w.lastSite = &site{stack: stack, index: uint32(len(w.sites))}
		w.sites[stack] = w.lastSite
	}
	return w.lastSite
}
