package eager

import (
	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Through a lane, an eager message may go in parts: frames of the kind outbox.Part, and then one of outbox.LastPart. Each
// has the whole envelope. The receiver copies one part out while the sender copies the next in.
//
// Invariants:
//
//  1. The sender writes all parts under one hold of its lock, and knows beforehand that they have room. So no other frame of
//     its own comes between them, and the receiver needs to remember only one unfinished message for each peer.
//  2. A message is matched as soon as one of its parts meets a receive. It joins the unexpected queue only when it is whole.
//  3. Its credit is released, or held, with its last part.

// firstPart is how much the receiver has to wait for. Copying out takes about twice as long as copying in, so each further
// part can be as long as all before it. Few parts are best, since each costs a cache line's trip between the cores.
const firstPart = 8 << 10

// ShortestSplit is the shortest message that is cut up for a receiver that waits.
const ShortestSplit = firstPart + firstPart/2

// shouldSplit reports whether the frame of n bytes that is reserved in shared memory is better sent in parts.
// On a crowded host its reader is unlikely to have a core.
func (p *Protocol) shouldSplit(n int) bool {
	return n >= ShortestSplit && !p.crowded && p.out.Router.Host.ShouldSplit()
}

// split fills the reserved frame from the start of a buffer and sends it in parts, but for the last, which stays reserved.
func (p *Protocol) split(buf datatype.Buffer, payload []byte) {
	from := 0
	for to := firstPart; to+firstPart/2 <= len(payload); from, to = to, 2*to {
		p.out.Pack(payload[from:to], buf, from)
		p.out.Router.Host.Split(to - from)
	}
	p.out.Pack(payload[from:], buf, from)
}

// writeParts writes the message of a request, for which the lane has room.
func (p *Protocol) writeParts(e *Envelope, buf datatype.Buffer) {
	host := p.out.Router.Host
	for from := 0; ; host.PublishEarly() {
		h, payload := host.ReservePart(e.Source, min(host.LongestPart(), buf.Len-from))
		h.Kind, h.Flags, h.Context, h.Tag, h.Rank = outbox.Part, 0, e.Context, e.Tag, e.Rank
		if from == 0 && p.shouldSplit(len(payload)) {
			p.split(buf, payload)
		} else {
			p.out.Pack(payload, buf, from)
		}
		if from += len(payload); from == buf.Len {
			h.Kind = outbox.LastPart
			p.out.Publish(transport.Routine)
			return
		}
	}
}

// An arrival is a message of which some parts have come.
type arrival struct {
	size    int     // so far
	receive slab.ID // once it is matched
	stored  chain   // its bytes, while it has no buffer
}

// arrivePart is Arrive for a part.
func (p *Protocol) arrivePart(h *transport.Header, payload []byte) {
	from := p.partner(h.Source)
	a := &from.arrival
	if a.receive == 0 {
		if a.receive = p.Flow.Arrive(keyOf(h), 0); a.receive != 0 {
			r := p.requests.At(a.receive)
			r.Key, r.Rank, r.Stage = keyOf(h), h.Rank, request.Staging
		}
	}
	id, offset := a.receive, a.size
	if a.size += len(payload); id == 0 || p.requests.At(id).Kind == request.Matched {
		p.extend(&a.stored, offset, payload)
		if cacheline.Own(payload); h.Kind == outbox.LastPart {
			p.keepArrival(h, from)
		}
		return
	}
	r := p.requests.At(id)
	if a.stored.first != 0 {
		p.unpackChain(id, r, a.stored.first, offset)
		p.freeChain(a.stored.first, offset)
		a.stored = chain{}
	}
	if int64(offset) < r.Capacity {
		p.out.Unpack(p.requests.Buffer(id, r), payload, offset)
	}
	if h.Kind == outbox.LastPart {
		if p.requests.Observer != nil {
			p.observeArrival(id, h)
		}
		p.Flow.Release(h.Source, credit.Cost(a.size))
		r.Size, *a = int64(a.size), arrival{}
		p.requests.Conclude(id, r)
	}
}

// keepArrival follows the last part of a message that has found no buffer.
func (p *Protocol) keepArrival(h *transport.Header, from *partner) {
	a, message := from.arrival, p.storeFrame(h, nil)
	m := p.unexpectedAt(message)
	m.size, *m.where(), from.arrival = int64(a.size), uint64(a.stored.first), arrival{}
	if a.size > p.longestStored {
		p.setInvited(h.Source, from, false)
	}
	if a.receive != 0 {
		p.Flow.Release(h.Source, credit.Cost(a.size))
		p.setAside(a.receive, p.requests.At(a.receive), message)
	} else {
		p.Flow.AddUnexpected(message, credit.Cost(a.size))
		p.reprobe()
	}
}
