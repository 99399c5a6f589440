package observe

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/trace"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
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

	left, arrived counts
	serials       map[slab.ID]uint32        // of unexpected messages and matched receives
	begun         map[slab.ID]time.Duration // of sends that have not left
}

func newTimeline(room int) *timeline {
	return &timeline{
		room: room, halfFull: make(chan struct{}, 1), left: counts{}, arrived: counts{},
		serials: map[slab.ID]uint32{}, begun: map[slab.ID]time.Duration{},
	}
}

// TimelineFills returns a channel that signals when half of the room for events is used.
func (o *Observer) TimelineFills() <-chan struct{} { return o.timeline.halfFull }

// Timeline takes the events of a traced rank, without its host. With last, waits under way count as ending now.
func (o *Observer) Timeline(last bool) (*trace.Batch, error) {
	if err := o.core.Enter(); err != nil {
		return nil, err
	}
	t, now := o.timeline, o.now()
	b := &trace.Batch{
		Rank: o.engine.Rank(), Size: o.engine.Size(), Epoch: o.epoch.UnixNano(),
		Events: t.events, Dropped: t.dropped, DroppedAt: t.droppedAt,
	}
	t.events, t.dropped = nil, 0
	stacks := make([]callers.Stack, len(o.sites))
	for _, s := range o.sites {
		stacks[s.index] = s.stack
	}
	for w := range o.core.Waiters {
		if since := w.Since - o.started; last {
			b.Events = append(b.Events, waitEvent(since, now-since, o.causeOf(w.Requests, w.Probing, w.Pattern), uint32(len(stacks)), int(w.Number-1)))
			stacks = append(stacks, o.tracker.Stack(w))
		}
	}
	o.core.Unlock()
	for i := range stacks {
		b.Sites = append(b.Sites, stacks[i].Site())
	}
	return b, nil
}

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

// counts holds, for each peer, the number of its messages that used credit and of those that were offered.
type counts map[peer.ID][2]uint32

func (c counts) nextSerial(with peer.ID, form credit.Form) uint32 {
	var offer uint32
	if form&credit.Offer != 0 {
		offer = 1
	}
	both := c[with]
	both[offer]++
	c[with] = both
	return both[offer]<<1 | offer
}

// Left implements request.Observer.
func (o *Observer) Left(id slab.ID, r *request.Record, form credit.Form) {
	if t := o.timeline; t != nil {
		if form != 0 {
			t.message(trace.Send, t.begun[id], r, t.left.nextSerial(r.Source, form))
		}
		delete(t.begun, id)
	}
}

// Arrived implements request.Observer.
func (o *Observer) Arrived(id slab.ID, h *transport.Header) {
	if t := o.timeline; t != nil {
		t.serials[id] = t.arrived.nextSerial(h.Source, credit.Form(h.Flags))
	}
}

// Matched implements request.Observer.
func (o *Observer) Matched(receive, message slab.ID) {
	if t := o.timeline; t != nil {
		t.serials[receive] = t.serials[message]
		delete(t.serials, message)
	}
}

func (t *timeline) received(id slab.ID, r *request.Record, now time.Duration) {
	t.message(trace.Receive, now, r, t.serials[id])
	delete(t.serials, id)
}

func (t *timeline) message(kind trace.Kind, at time.Duration, r *request.Record, serial uint32) {
	if r.Context != engine.OwnContextID {
		t.add(trace.Event{Kind: kind, Start: int64(at), Length: r.Size, Serial: serial, Peer: r.Source, Tag: r.Tag})
	}
}

// Waits that overlap lie on different tracks. Past the 64th they share one.
func waitEvent(start, waited time.Duration, c cause, site uint32, track int) trace.Event {
	return trace.Event{Kind: trace.Wait, Start: int64(start), Length: int64(waited), Serial: site, Peer: c.peer, Tag: c.tag, Track: uint8(min(track, 64))}
}
