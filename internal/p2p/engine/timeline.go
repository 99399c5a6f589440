package engine

import (
	"math/bits"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/trace"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A timeline keeps events until they are fetched, and drops those for which it has no room.
//
// Both ends number a pair's messages, so no frame has to carry a number. Those that use credit arrive in the order in
// which they leave. So do offers that are taken, but the sender learns of those later, and so they are counted apart.
type timeline struct {
	events             []trace.Event
	room               int
	halfFull           chan struct{}
	dropped, droppedAt int64

	left, arrived [][2]uint32
	serials       map[slab.ID]uint32        // of held messages and matched receives
	begun         map[slab.ID]time.Duration // of sends in a backlog
	beginning     time.Duration             // of the send that is being started
	tracks        uint64                    // in use
}

func newTimeline(ranks, room int) *timeline {
	return &timeline{
		room: room, halfFull: make(chan struct{}, 1), left: make([][2]uint32, ranks), arrived: make([][2]uint32, ranks),
		serials: map[slab.ID]uint32{}, begun: map[slab.ID]time.Duration{},
	}
}

// TimelineFills returns a channel that signals when half of the room for events is used.
func (e *Engine) TimelineFills() <-chan struct{} { return e.observer.timeline.halfFull }

// Timeline takes the events of a traced rank, without its host. With last, waits under way count as ending now.
func (e *Engine) Timeline(last bool) (*trace.Batch, error) {
	if err := e.enter(); err != nil {
		return nil, err
	}
	t, now := e.observer.timeline, e.now()
	b := &trace.Batch{
		Rank: e.config.Rank, Size: e.config.Size, Epoch: e.epoch.UnixNano(),
		Events: t.events, Dropped: t.dropped, DroppedAt: t.droppedAt,
	}
	t.events, t.dropped = nil, 0
	stacks := make([]callers.Stack, len(e.observer.sites))
	for _, s := range e.observer.sites {
		stacks[s.index] = s.stack
	}
	for _, w := range e.waiters {
		if last && w.active {
			c := e.causeOf(&goal{requests: w.requests, probing: w.probing, pattern: w.pattern})
			b.Events = append(b.Events, waitEvent(w.since, now-w.since, c, uint32(len(stacks)), uint8(w.slot-1)))
			stacks = append(stacks, w.stack)
		}
	}
	e.unlock()
	for i := range stacks {
		b.Sites = append(b.Sites, stacks[i].Site())
	}
	return b, nil
}

// Clock returns the time that Timeline's events go by, in nanoseconds since 1970.
func (e *Engine) Clock() int64 { return e.epoch.UnixNano() + int64(e.now()) }

func (t *timeline) add(event trace.Event) {
	if len(t.events) == t.room {
		if t.dropped++; t.dropped == 1 {
			t.droppedAt = event.Start
		}
		return
	}
	if t.events = append(t.events, event); len(t.events) == t.room/2 {
		select {
		case t.halfFull <- struct{}{}:
		default:
		}
	}
}

func nextSerial(counts *[2]uint32, form credit.Form) uint32 {
	var offer uint32
	if form&credit.Offer != 0 {
		offer = 1
	}
	counts[offer]++
	return counts[offer]<<1 | offer
}

func (e *Engine) startTraced(c *Context, key match.Key, buf datatype.Buffer, mode Mode) Request {
	t := e.observer.timeline
	t.beginning = e.now()
	q := e.startSend(key, c, buf, mode)
	if e.at(q.Index()).stage == stageQueued {
		t.begun[q.Index()] = t.beginning
	}
	return q
}

// traceSend follows the departure of a message, or its withdrawal when form is zero.
func (e *Engine) traceSend(id slab.ID, r *record, form credit.Form) {
	t := e.observer.timeline
	if t == nil {
		return
	}
	begun, queued := t.begun[id]
	if delete(t.begun, id); !queued {
		begun = t.beginning
	}
	if form != 0 {
		t.message(trace.Send, begun, r, nextSerial(&t.left[r.Source], form))
	}
}

// traceArrival follows a message's frame that was held in a record, or matched with it.
func (e *Engine) traceArrival(id slab.ID, h *transport.Header) {
	if t := e.observer.timeline; t != nil {
		t.serials[id] = nextSerial(&t.arrived[h.Source], credit.Form(h.Flags))
	}
}

// traceMatch follows the match of a held message.
func (e *Engine) traceMatch(receive, message slab.ID) {
	if t := e.observer.timeline; t != nil {
		t.serials[receive] = t.serials[message]
		delete(t.serials, message)
	}
}

func (e *Engine) traceReceive(id slab.ID, r *record) {
	t := e.observer.timeline
	t.message(trace.Receive, e.now(), r, t.serials[id])
	delete(t.serials, id)
}

func (t *timeline) message(kind trace.Kind, at time.Duration, r *record, serial uint32) {
	if r.Context != OwnContextID {
		t.add(trace.Event{Kind: kind, Start: int64(at), Length: r.size, Serial: serial, Peer: r.Source, Tag: r.Tag})
	}
}

// takeTrack returns the first track that no other wait is on. Past the 64th they share one.
func (t *timeline) takeTrack() uint8 {
	if t == nil {
		return 0
	}
	track := bits.TrailingZeros64(^t.tracks)
	t.tracks |= 1 << track
	return uint8(track)
}

func (t *timeline) wait(start, waited time.Duration, c cause, site uint32, track uint8) {
	t.tracks &^= 1 << track
	t.add(waitEvent(start, waited, c, site, track))
}

func waitEvent(start, waited time.Duration, c cause, site uint32, track uint8) trace.Event {
	return trace.Event{Kind: trace.Wait, Start: int64(start), Length: int64(waited), Serial: site, Peer: c.peer, Tag: c.tag, Track: track}
}
