// Package shm carries frames between the ranks of one host through shared memory.
//
// Each rank has one inbox, a ring that every peer may write, and a few lanes, rings with one writer each,
// which its busiest peers borrow. So neither its memory nor the cost of a poll grows with the job.
// A ring for each pair was the simpler design, and lost on both counts.
package shm

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Config is the same on every rank of a host.
type Config struct {
	Ranks                            int
	InboxSize, LaneSize, StagingSize int // powers of two
	Lanes                            int // at most 64
	// Origin is where the rings' counters start. Only a Heap segment takes another value than zero.
	Origin uint32
}

// A Transport is one rank's end. It is both a transport.Transport and a transport.Host.
type Transport struct {
	// Inside this package a rank is its place in the segment. Callers and frames give its number in the job.
	byJobRank []*peer // nil for the ranks of other hosts
	jobRank   int32
	// The frame between Reserve and Publish.
	draft   *slot
	draftTo *peer
	stamp   uint32
	fence   atomic.Uint32
	warmth  warmth
	cells   purse // its own, once it has opened a lane

	current *reader   // where Next looks first
	readers []*reader // the inbox, then the open lanes
	turn    int

	peers  []peer
	armed  [2]bool // by transport.Sleeper
	owing  []int32 // the peers to nudge
	rank   int32
	own    *entry
	config Config
	*Segment
	usage
	lanesOut []*peer
	epoch    uint32 // frames written to inboxes
	grew     func()
	attacher
	holdsP bool
}

// A peer is what a rank keeps about another.
type peer struct {
	out           *writer // inbox, or a lane
	entry         *entry
	rank, jobRank int32

	owing       bool // in Transport.owing
	tailAtNudge uint32
	inbox       writer
	in          *reader // the lane that it writes to this rank
	touched     uint64  // the parts of its inbox that are mapped here
	purse       purse   // its cells, while it has a lane to this rank
	traffic
}

// Options are one rank's own.
type Options struct {
	// Grew is called when Trim has new work.
	Grew func()
	// SpareP says that the scheduler has more Ps than cores, so that a short sleep need not give its own up.
	SpareP bool
	// Places has each rank's place in the segment, or -1. Nil means that the segment holds the whole job.
	Places []int
	// Permit stands in for the kernel, which may refuse any attach, where the ranks share a process. It may be nil.
	Permit func(write bool) error
}

// Open returns the transport of one rank of the segment.
func (s *Segment) Open(jobRank int, options Options) *Transport {
	places := options.Places
	for i := 0; options.Places == nil && i < s.config.Ranks; i++ {
		places = append(places, i)
	}
	rank := places[jobRank]
	t := &Transport{
		Segment: s, config: s.config, rank: int32(rank), jobRank: int32(jobRank), own: &s.entries[rank],
		peers: make([]peer, s.config.Ranks), byJobRank: make([]*peer, len(places)), grew: options.Grew, holdsP: options.SpareP,
	}
	for other, i := range places {
		if i < 0 {
			continue
		}
		p := &t.peers[i]
		p.rank, p.jobRank, p.entry, t.byJobRank[other] = int32(i), int32(other), &s.entries[i], p
		p.inbox = newWriter(s.inbox(i), &p.entry.claimed, s.config.Origin)
		p.out = &p.inbox
	}
	t.current = newReader(s.inbox(rank), s.config.Origin)
	t.readers = []*reader{t.current}
	t.permit = options.Permit
	t.introduce()
	return t
}

// maxPayload is half of the smallest ring, so that a payload fits an empty one wherever its last lap ended.
func (c *Config) maxPayload() int {
	return min(c.InboxSize, c.LaneSize, c.StagingSize, lengthMask+1) / 2
}

// MaxPayload implements transport.Transport.
func (t *Transport) MaxPayload() int { return t.config.maxPayload() }

// Reserve implements transport.Transport.
func (t *Transport) Reserve(to int32, n int, bulk bool) (*transport.Header, []byte) {
	p := t.byJobRank[to]
	w := p.out
	cell, inRing := noCell, n
	if bulk = bulk && w.claimed == nil; n > inlineSize && w.claimed == nil {
		if cell = t.findCell(p, n); cell != noCell {
			inRing = 0
		} else {
			t.prepare(p, bulk)
			t.warmth.note(w, area(bulk), n)
		}
	}
	place, ok := w.claim(inRing, bulk)
	if !ok && t.awaitRoom(p) {
		place, ok = w.claim(inRing, bulk)
	}
	if !ok {
		t.owe(p, transport.Urgent)
		return nil, nil
	}
	s := w.slot(place.slot)
	t.draft, t.draftTo, t.stamp = s, p, stamp(place.slot)
	s.Length, s.Source = uint32(n), t.jobRank
	if w.claimed != nil {
		t.touch(p, place, n)
	}
	if n <= inlineSize {
		return &s.Header, s.Inline[:n]
	}
	if cell != noCell {
		return &s.Header, t.spend(s, p, cell)
	}
	binary.LittleEndian.PutUint32(s.Inline[:], place.data)
	if bulk {
		s.Length |= inStaging
	}
	if w.claimed == nil {
		binary.LittleEndian.PutUint32(s.Inline[4:], uint32(w.extent[area(bulk)]))
	}
	return &s.Header, w.payload(place.data, n, bulk)
}

// Publish implements transport.Transport.
func (t *Transport) Publish(urgency transport.Urgency) {
	s, p := t.draft, t.draftTo
	w := p.out
	level, length := transport.OnAnything, s.Length
	if urgency != transport.Routine {
		s.Length |= isUrgent
		level = transport.OnUrgent
		t.owe(p, urgency)
	}
	// This store hands the slot to the reader, and is the fence before the look at its bell.
	s.Ready.Store(t.stamp)
	if p.entry.bell.ringsAt(level) {
		t.ring(p.rank, level)
	}
	if w.claimed == nil {
		prefetchForWrite(w.slot(w.head + prefetchDistance))
		if length > inlineSize && length <= longestPrefetched {
			w.prefetchPayload(padded(int(length)))
		}
	} else {
		t.considerLane(p)
	}
}

// PublishPart implements transport.Transport. Without the fence the next copy starts while this one drains.
func (t *Transport) PublishPart() {
	p := t.draftTo
	if p.out.claimed != nil {
		t.Publish(transport.Urgent)
		return
	}
	cacheline.Release(&t.draft.Ready, t.stamp)
	if p.entry.bell.ringsAt(transport.OnUrgent) {
		t.ring(p.rank, transport.OnUrgent)
	}
	prefetchForWrite(p.out.slot(p.out.head + 1))
}

// Flush implements transport.Transport.
func (t *Transport) Flush(to int32) {
	p := t.byJobRank[to]
	t.owe(p, transport.Large)
	t.fence.Add(1)
	if p.entry.bell.ringsAt(transport.OnUrgent) {
		t.ring(p.rank, transport.OnUrgent)
	}
}

// Next implements transport.Transport.
func (t *Transport) Next() (*transport.Header, []byte) {
	r := t.current
	s := r.slot(r.tail)
	if s.Ready.Load() != stamp(r.tail) || r.shared {
		if r, s = t.scan(); s == nil {
			return nil, nil
		}
	}
	n := int(s.Length & lengthMask)
	if n <= inlineSize {
		return &s.Header, s.Inline[:n]
	}
	if n > longestPrefetched {
		prefetch(r.slot(r.tail + 1))
	}
	if s.Length&inCell != 0 {
		purse, cell := t.cellOf(s, r.source)
		return &s.Header, purse.bytes(cell, n)
	}
	bulk := s.Length&inStaging != 0
	if !bulk && n <= longestPrefetched {
		r.prefetchPayload()
	}
	if a := area(bulk); !r.mapped[a] && !r.shared {
		r.mapped[a] = true
		t.populate(r.areas[a][:binary.LittleEndian.Uint32(s.Inline[4:])])
	}
	return &s.Header, r.payload(binary.LittleEndian.Uint32(s.Inline[:]), n, bulk)
}

// scan finds the next ring with a frame for the engine, starting at the current one.
func (t *Transport) scan() (*reader, *slot) {
	for tried := 0; tried < len(t.readers); tried++ {
		r := t.current
		s := r.slot(r.tail)
		switch {
		case s.Ready.Load() != stamp(r.tail):
			if r.tail != r.published {
				t.publish(r)
			}
			t.rotate()
		case s.Length&isLaneNotice != 0:
			t.notice(s)
			tried = -1
		default:
			return r, s
		}
	}
	return nil, nil
}

func (t *Transport) rotate() {
	if t.turn++; t.turn >= len(t.readers) {
		t.turn = 0
	}
	t.current = t.readers[t.turn]
}

// Consume implements transport.Transport.
func (t *Transport) Consume() {
	r := t.current
	s := r.slot(r.tail)
	r.tail++
	if s.Length <= inlineSize && r.tail&r.batchMask != 0 && !r.shared {
		return
	}
	if r.shared {
		t.byJobRank[s.Source].framesIn++
	}
	if s.Length&inCell != 0 {
		purse, cell := t.cellOf(s, r.source)
		purse.owned |= cell.bit()
	}
	if due := r.pass(s); due || s.Length&isUrgent != 0 {
		t.publish(r)
	}
	if r.tail&r.batchMask == 0 {
		t.rotate() // so that a flood on one ring starves no other
	}
}

func (t *Transport) publish(r *reader) {
	r.publish()
	if t.own.roomWanted.Load() {
		t.announceRoom()
	}
}
