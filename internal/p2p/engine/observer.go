package engine

import (
	"math/bits"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// An observer counts for the report. The express paths know nothing of it: an observed rank pretends that it
// is full of requests, which they test anyway, and its calls then take the general paths by way of this file.
type observer struct {
	timeline *timeline // nil unless a trace is kept

	peers       []report.Peer
	sizes       [64]report.Size
	outstanding [32]int64
	comms       map[uint32]*report.Traffic
	lastContext uint32
	lastComm    *report.Traffic
	sending     int
	inSend      Request // the latest that a call of Send waits for
	starved     int64

	// Finding a wait's call takes microseconds, so short waits are summed, and charged to the one that
	// brings the sum to siteSampling. That samples them in proportion to their time.
	sites     map[callers.Stack]*site
	uncharged time.Duration
	lastSite  *site

	waited, waitedLong, waitedForAll, waitedForCredit time.Duration
	naps                                              int64

	blockedCalls, fetching int
	at, transfer, hidden   time.Duration
	transferEnd            uint64 // the event that the end of the last transfer was
}

type site struct {
	stack  callers.Stack
	index  uint32
	waited time.Duration
}

const siteSampling = time.Millisecond

// Past these, further places and contexts are counted with one of the others.
const mostSites, mostContexts = 1 << 10, 1 << 10

// Observe starts the counters of Tally, and with room for some events those of Timeline. It comes before any request.
func (e *Engine) Observe(events int) {
	e.lock()
	defer e.unlock()
	e.observer = &observer{peers: make([]report.Peer, e.config.Size), comms: map[uint32]*report.Traffic{}, sites: map[callers.Stack]*site{}}
	if events > 0 {
		e.observer.timeline = newTimeline(e.config.Size, events)
	}
	e.mostRecords, e.quickSpins = 0, 0
	e.naming++
}

// Observed reports whether Observe was called.
func (e *Engine) Observed() bool { return e.observer != nil }

func (e *Engine) sendSlowly(c *Context, key match.Key, buf datatype.Buffer, mode Mode) error {
	if err := e.admitSlowly(maxRecords); err != nil {
		return err
	}
	q := e.startObserved(c, key, buf, mode)
	if e.observer != nil {
		e.observer.inSend = q
	}
	_, err := e.wait(q)
	e.leave()
	return err
}

func (e *Engine) isendSlowly(c *Context, key match.Key, buf datatype.Buffer, mode Mode) (Request, error) {
	if err := e.admitSlowly(c.limit()); err != nil {
		return 0, err
	}
	q := e.startObserved(c, key, buf, mode)
	e.leaveWith(buf.Len >= worthWaking)
	return q, nil
}

func (e *Engine) recvSlowly(c *Context, pattern match.Key, buf datatype.Buffer) (Status, error) {
	if err := e.admitSlowly(maxRecords); err != nil {
		return noStatus, err
	}
	status, err := e.wait(e.startReceive(c, pattern, buf))
	e.leave()
	return status, err
}

func (e *Engine) irecvSlowly(c *Context, pattern match.Key, buf datatype.Buffer) (Request, error) {
	if err := e.admitSlowly(c.limit()); err != nil {
		return 0, err
	}
	return e.irecv(c, pattern, buf), nil
}

func (e *Engine) sendrecvSlowly(c *Context, key match.Key, out datatype.Buffer, pattern match.Key, in datatype.Buffer) (Status, error) {
	if err := e.admitSlowly(maxRecords); err != nil {
		return noStatus, err
	}
	send := e.startObserved(c, key, out, Standard)
	status, err := e.wait(e.startReceive(c, pattern, in))
	if _, sendErr := e.wait(send); err == nil {
		err = sendErr
	}
	e.leave()
	return status, err
}

// class returns the least power of two that is at least n.
func class(n int64) int { return bits.Len64(uint64(max(n, 1) - 1)) }

func (e *Engine) startObserved(c *Context, key match.Key, buf datatype.Buffer, mode Mode) Request {
	o := e.observer
	if o == nil {
		return e.startSend(key, c, buf, mode)
	}
	if o.sending++; c.ID != OwnContextID {
		size := o.count(c.ID, key.Source, int64(buf.Len))
		o.outstanding[class(int64(o.sending))]++
		if buf.Len > e.eagerLimit {
			size.Rendezvous++
		} else if form, _ := e.flow.Account(key.Source).Admit(buf.Len); form != credit.Eager && (!e.flow.Backlogged(key.Source) || e.flow.Starving(key.Source)) {
			o.starved++
		}
	}
	if o.timeline != nil {
		return e.startTraced(c, key, buf, mode)
	}
	return e.startSend(key, c, buf, mode)
}

func (o *observer) count(context uint32, peer int32, bytes int64) *report.Size {
	message, size := report.Traffic{Messages: 1, Bytes: bytes}, &o.sizes[class(bytes)]
	o.peers[peer].Add(message)
	size.Add(message)
	if o.lastComm == nil || o.lastContext != context {
		if len(o.comms) >= mostContexts && o.comms[context] == nil {
			context = OwnContextID
		}
		if o.comms[context] == nil {
			o.comms[context] = &report.Traffic{}
		}
		o.lastContext, o.lastComm = context, o.comms[context]
	}
	o.lastComm.Add(message)
	return size
}

// CountShared counts bytes that reach a rank of a context through shared memory as a message. The rank must be Observed.
func (e *Engine) CountShared(c *Context, rank, bytes int) {
	e.lock()
	defer e.unlock()
	e.observer.count(c.ID, c.Peers[rank], int64(bytes))
}

// concluded follows the end of a request's work.
func (e *Engine) concluded(id slab.ID, r *record) {
	o := e.observer
	if r.kind == kindSend {
		o.sending--
	} else if o.fetching != e.fetching {
		e.integrate()
		o.transferEnd = e.events + 1
	}
	if o.timeline != nil && r.kind == kindReceive && r.flags&cancelled == 0 {
		e.traceReceive(id, r)
	}
}

// integrate brings the times of transfers up to date, and returns the time. It comes before each change to the
// number of blocked calls, and after each to that of transfers.
func (e *Engine) integrate() time.Duration {
	o, now := e.observer, e.now()
	if o.fetching > 0 {
		if o.transfer += now - o.at; o.blockedCalls == 0 {
			o.hidden += now - o.at
		}
	}
	o.at, o.fetching = now, e.fetching
	return now
}

// A cause is what a wait is for, as it begins.
type cause struct {
	peer, tag int32 // the peer is negative for no rank in particular
	credit    bool
	blocked   *report.Size
}

func (e *Engine) causeOf(g *goal) cause {
	if g.probing {
		return cause{peer: g.pattern.Source, tag: g.pattern.Tag}
	}
	c := cause{peer: match.Any}
	if len(g.requests) != 1 {
		return c
	}
	_, r := e.innermost(g.requests[0])
	if r == nil || r.kind > kindMatched {
		return c
	}
	if r.Context != OwnContextID {
		c.peer, c.tag = r.Source, r.Tag
	}
	switch {
	case r.kind != kindSend || r.flags&synchronous != 0:
	case r.size <= int64(e.eagerLimit):
		c.credit = r.stage != stageQueued || e.flow.Starving(r.Source)
	case g.requests[0] == e.observer.inSend:
		c.blocked = &e.observer.sizes[class(r.size)]
	}
	return c
}

// ender returns the peer of a message that has ended a wait for any of several, or a negative number.
func (e *Engine) ender(g *goal) int32 {
	if g.probing {
		key, _, _ := e.look(g.pattern)
		return key.Source
	}
	for _, q := range g.requests {
		if _, r, state := e.resolve(q); state == Finished && r != nil && r.kind <= kindMatched && r.Context != OwnContextID && r.flags&cancelled == 0 {
			return r.Source
		}
	}
	return match.Any
}

func (e *Engine) blockObserved(g *goal) error {
	if e.reached(g) {
		return e.err
	}
	o, c := e.observer, e.causeOf(g)
	start := e.integrate()
	transferred, track := o.transfer, o.timeline.takeTrack()
	o.blockedCalls++
	g.observed = true
	err := e.block(g)
	if e.events != o.transferEnd || g.slot != 0 { // or else the clock was read just now
		e.integrate()
	}
	waited := o.at - start
	o.blockedCalls--
	if c.peer < 0 && err == nil {
		c.peer = e.ender(g)
	}
	o.charge(c, waited, waited-(o.transfer-transferred))
	if g.slot != 0 && waited < report.LongWait {
		o.naps++
	}
	if o.timeline != nil {
		o.findSite().waited += waited
		o.timeline.wait(start, waited, c, o.lastSite.index, track)
	} else if waited >= siteSampling {
		o.findSite().waited += waited
	} else if o.uncharged += waited; o.uncharged >= siteSampling || o.lastSite == nil {
		o.findSite().waited += o.uncharged
		o.uncharged = 0
	}
	return err
}

// charge counts a wait, of which the part with no transfer under way is the peer's lateness.
func (o *observer) charge(c cause, waited, late time.Duration) {
	o.waited += waited
	if c.peer >= 0 {
		o.peers[c.peer].Waited += late.Seconds()
	} else {
		o.waitedForAll += late
	}
	if c.credit {
		o.waitedForCredit += waited
	}
	if late >= report.LongWait {
		if o.waitedLong += late; c.blocked != nil {
			c.blocked.Blocked += late.Seconds()
		}
	}
}

func (o *observer) findSite() *site {
	var stack callers.Stack
	stack.Capture()
	if found := o.sites[stack]; found != nil {
		o.lastSite = found
	} else if len(o.sites) < mostSites {
		o.lastSite = &site{stack: stack, index: uint32(len(o.sites))}
		o.sites[stack] = o.lastSite
	}
	return o.lastSite
}
