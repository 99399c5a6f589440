// Package active is the table of active messages: frames that go to a handler, and not to a receive.
//
// They are never matched and need no credit, so each handler bounds what it keeps of them. A receive that is always
// posted would do too, but would slow the matching of the program's own messages.
//
// Invariants:
//
//  1. Between two ranks, an active message stays behind the control frames that were sent before it.
//  2. A handler gets every frame of its ID, in order, even those that came before it was registered.
//
// The caller holds the engine's lock, and all needs the runtime but Receive and a Port.
package active

import (
	"math/bits"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/rendezvous"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// An ID names a handler, and means the same at every rank.
type ID uint8

// The handlers. Those from Search on are for diagnosis. Their messages can end no call, so they do not make a rank
// count as busy: otherwise the searches of a large cycle would spoil each other for good.
const (
	Window  ID = iota // one-sided operations between hosts
	Counter           // shared counters, and pings
	Warning           // on its way to rank 0
	Search            // for a cycle of blocked calls
	Monitor           // a rank's state, report and trace
	handlers
)

// Diagnosis is the set of the outbox's Senders that stands for the handlers from Search on.
const Diagnosis = outbox.FirstHandler<<handlers - outbox.FirstHandler<<Search

// A Handler is called under the engine's lock, by whichever caller is inside the library or by the helper.
type Handler interface {
	// Receive takes a frame, which is valid until it returns. That of windows is called outside the runtime too.
	Receive(h *transport.Header, payload []byte)
	// Resume follows Retry, or a Reserve that found no room.
	Resume(to peer.ID)
}

// A Table is one rank's handlers.
type Table struct {
	// DiagnosisFrames says how many of the outbox's Frames were sent for diagnosis.
	DiagnosisFrames uint64

	out       *outbox.Outbox
	handlers  [handlers]Handler
	early     [handlers][]frame
	contacted peer.Map[struct{}]
}

type frame struct {
	header  transport.Header
	payload []byte
}

// Init prepares a table.
func (t *Table) Init(out *outbox.Outbox) { t.out = out }

// Register gives an ID its handler.
func (t *Table) Register(id ID, handler Handler) {
	early := t.early[id]
	t.handlers[id], t.early[id] = handler, nil
	for i := range early {
		handler.Receive(&early[i].header, early[i].payload)
	}
}

// Handler returns what was registered, or nil.
func (t *Table) Handler(id ID) Handler { return t.handlers[id] }

// Receive takes a frame of a kind from outbox.Active on.
func (t *Table) Receive(h *transport.Header, payload []byte) {
	id := ID(h.Kind - outbox.Active)
	if id == Window && t.handlers[Window] != nil {
		t.handlers[Window].Receive(h, payload)
		return
	}
	goruntime.Enter(func() {
		if t.handlers[id] != nil {
			t.handlers[id].Receive(h, payload)
		} else {
			t.early[id] = append(t.early[id], frame{*h, slices.Clone(payload)})
		}
	})
}

// Resume calls the handlers among the senders that the outbox returned.
func (t *Table) Resume(to peer.ID, who outbox.Senders) {
	for set := uint8(who / outbox.FirstHandler); set != 0; set &= set - 1 {
		t.handlers[bits.TrailingZeros8(set)].Resume(to)
	}
}

// Contacted reports whether the handler of windows has ever sent a frame to a peer.
func (t *Table) Contacted(to peer.ID) bool { return t.contacted.Get(to) != nil }

// A Port is how one handler sends.
type Port struct {
	table *Table
	id    ID
}

// Port returns the one through which the handler of an ID sends.
func (t *Table) Port(id ID) Port { return Port{t, id} }

// MaxPayload returns the longest payload that Reserve accepts.
func (p Port) MaxPayload() int { return min(p.table.out.Router.MaxPayload(), rendezvous.LongestFrame) }

// Reserve returns a frame to fill in, all but its Kind and Source, or nil when there is no room. Publish must follow.
func (p Port) Reserve(to peer.ID, n int) (h *transport.Header, payload []byte) {
	const shortestBulk = 8 << 10
	if out := p.table.out; !out.Congested(to) {
		h, payload = out.Router.Reserve(to, n, n >= shortestBulk && p.id == Window)
	}
	if h == nil {
		p.Retry(to)
		return nil, nil
	}
	if h.Kind = outbox.Active + uint8(p.id); p.id == Window && !p.table.Contacted(to) {
		goruntime.Enter(func() { p.table.contacted.Add(to, &struct{}{}) })
	}
	return h, payload
}

// Pack fills the reserved frame's payload from a buffer.
func (p Port) Pack(payload []byte, from datatype.Buffer, offset int) {
	p.table.out.Pack(payload, from, offset)
}

// Unpack copies the payload of the frame that has arrived into a buffer.
func (p Port) Unpack(into datatype.Buffer, payload []byte) { p.table.out.Unpack(into, payload, 0) }

// Publish sends the reserved frame. An urgent one is read even by a rank that computes.
func (p Port) Publish(urgent bool) {
	urgency := outbox.UrgentIf(urgent)
	if p.id >= Search {
		urgency |= transport.Trivial
		p.table.DiagnosisFrames++
	}
	p.table.out.Publish(urgency)
}

// Retry has the handler's Resume called soon.
func (p Port) Retry(to peer.ID) { p.table.out.Retry(to, outbox.FirstHandler<<p.id) }
