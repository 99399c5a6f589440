package network

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

// A read by RDMA brings bytes toward this rank as a segment does, so it takes room in the same window. To the
// pacer, the reads from a peer are one more source, whose sender is this rank itself.

// Memory is what Streams with RDMA can do besides.
type Memory interface {
	Register(bytes []byte) transport.Registration
	// Fetch starts to read, and returns how much. If that is nothing, a Writable event says when to try again.
	Fetch(id peer.ID, into []byte, from transport.Handle) int
	// Fetched follows an event. It returns the length of the oldest Fetch if that is over, and otherwise zero.
	Fetched(id peer.ID) int
}

type puller struct {
	source  *pace.Source
	sender  pace.Sender
	pulls   []pull
	next    int // the first of them that has bytes to ask for
	unasked int
	started []time.Duration // when each read that is under way did

	arrived, want pace.Position
}

type pull struct {
	into           []byte
	from           transport.Handle
	frame          transport.Header
	asked, fetched int
}

// rdma is a Transport whose streams have Memory.
type rdma struct {
	*Transport
	Memory
}

// Pull implements transport.RDMA.
func (t rdma) Pull(id peer.ID, into []byte, from transport.Handle, frame transport.Header) {
	defer t.showWork()
	l, now := t.linkTo(id), t.now()
	if l.puller == nil {
		l.puller = &puller{source: t.addSource(id), sender: pace.NewSender(t.allowance(t.config.Self))}
		l.puller.source.Unswitched = l.source.Unswitched
	}
	p := l.puller
	if len(p.pulls) == 0 {
		p.sender.Lapse(now)
		p.arrived, _ = p.sender.Send(0, 0)
	}
	frame.Source = id
	p.pulls, p.unasked = append(p.pulls, pull{into: into, from: from, frame: frame}), p.unasked+len(into)
	_, p.want = p.sender.Send(0, p.unasked)
	t.countPulled(l, 0)
}

func (t *Transport) countPulled(l *link, n int) {
	p := l.puller
	p.arrived += pace.Position(n)
	t.pacer.Arrive(p.source, n, p.arrived, p.want, t.now())
	t.keepFlushing()
	t.fetch(l)
}

// fetch starts the reads that are granted.
func (t *Transport) fetch(l *link) {
	p := l.puller
	p.sender.Raise(p.source.Announce(), t.now())
	for p.unasked > 0 && p.sender.Room() > 0 {
		q := &p.pulls[p.next]
		from := transport.Handle{Address: q.from.Address + uint64(q.asked), Key: q.from.Key}
		now := t.now()
		n := t.streams.(Memory).Fetch(l.peer, q.into[q.asked:min(len(q.into), q.asked+p.sender.Room())], from)
		if n == 0 {
			return
		}
		if q.asked, p.unasked = q.asked+n, p.unasked-n; q.asked == len(q.into) {
			p.next++
		}
		_, p.want = p.sender.Send(n, p.unasked)
		p.started = append(p.started, now)
	}
}

// fetched counts a read that is over, and reports whether that completes a frame.
func (t *Transport) fetched(l *link) bool {
	n := t.streams.(Memory).Fetched(l.peer)
	if n == 0 {
		return false
	}
	t.state.EmptyPolls = 0
	t.wakeSleeper()
	p := l.puller
	q := &p.pulls[0]
	if q.fetched += n; q.fetched == len(q.into) {
		t.frame, t.payload, t.arrived = q.frame, q.into, true
		p.pulls, p.next = slices.Delete(p.pulls, 0, 1), p.next-1
	}
	over, started := t.sinceSilence(), p.started[0]
	p.started = slices.Delete(p.started, 0, 1)
	t.countPulled(l, n)
	t.pacer.Timed(p.source, pace.Interval{Least: over.Least - started, Most: over.Most - started}, n, over.Most)
	return t.arrived
}
