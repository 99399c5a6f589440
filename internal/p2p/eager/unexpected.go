package eager

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// An unexpected message came before any receive that matches it. It lies in the pool of requests.
type unexpected struct {
	match.Node
	_           uint32
	whole       bool // it came with its payload
	senderWaits bool
	probed      bool // a matched probe has it
	rank        int32
	remote      slab.ID // the sender's record
	size        int64
	// A short payload. Or else where the bytes are: the first block of a longer payload, or the sender's address.
	inline [credit.Inline]byte
}

var _ [unsafe.Sizeof(request.Record{})]byte = [unsafe.Sizeof(unexpected{})]byte{}

func (m *unexpected) where() *uint64 { return (*uint64)(unsafe.Pointer(&m.inline)) }

// A block is a link in a longer payload. Blocks of one size cannot fragment, so the memory in use is what credit counts.
type block struct {
	next  slab.ID
	_     uint32
	bytes [credit.BlockPayload]byte
}

// An origin names a message by its sender and the sender's record.
type origin struct {
	sender peer.ID
	id     slab.ID
}

type unexpectedStore struct {
	memory   *slab.Memory
	blocks   slab.Pool
	probed   match.List
	byOrigin map[origin]slab.ID // of the messages whose senders wait; built only when a sender asks for one
}

func (p *Protocol) unexpectedAt(id slab.ID) *unexpected { return (*unexpected)(p.requests.Pool.At(id)) }

func (p *Protocol) blockAt(id slab.ID) *block { return (*block)(p.blocks.At(id)) }

// A chain is the blocks of a payload.
type chain struct{ first, last slab.ID }

// extend adds bytes to a chain that has size of them.
func (p *Protocol) extend(c *chain, size int, bytes []byte) {
	link := &c.first
	if size > 0 {
		b := p.blockAt(c.last)
		link, bytes = &b.next, bytes[copy(b.bytes[(size-1)%credit.BlockPayload+1:], bytes):]
	}
	for len(bytes) > 0 {
		next, b := p.blocks.Get()
		*link, link, c.last = next, &(*block)(b).next, next
		bytes = bytes[copy((*block)(b).bytes[:], bytes):]
	}
}

// unpackChain gives a receive as much of a chain of size bytes as fits.
func (p *Protocol) unpackChain(id slab.ID, r *request.Record, next slab.ID, size int) {
	for at := 0; at < min(size, int(r.Capacity)); at += credit.BlockPayload {
		b := p.blockAt(next)
		p.unpackStored(id, r, b.bytes[:min(credit.BlockPayload, size-at)], at)
		next = b.next
	}
}

func (p *Protocol) freeChain(next slab.ID, size int) {
	for ; size > 0; size -= credit.BlockPayload {
		id := next
		next = p.blockAt(id).next
		p.blocks.Put(id, p.blocks.At(id))
	}
}

// storeFrame copies a message's frame out of the transport.
func (p *Protocol) storeFrame(h *transport.Header, payload []byte) slab.ID {
	message := p.store(h, payload)
	if len(payload) > credit.Inline {
		cacheline.Own(payload)
	}
	if p.requests.Observer != nil {
		p.observeArrival(message, h)
	}
	return message
}

// store makes the entry of a message, with a copy of its payload.
func (p *Protocol) store(h *transport.Header, payload []byte) slab.ID {
	id, entry := p.requests.NewEntry()
	m := (*unexpected)(entry)
	m.Key, m.rank, m.remote, m.size = keyOf(h), h.Rank, h.ID, int64(len(payload))
	m.whole, m.senderWaits, m.probed = true, h.Flags&wantsAnswer != 0, false
	switch {
	case h.Kind == outbox.Envelope:
		b := outbox.ReadBody(payload)
		m.whole, m.senderWaits, m.size, *m.where() = false, true, b.Size, b.Address
		p.rendezvous.EnvelopeArrived(h.Source)
	case len(payload) <= credit.Inline:
		copy(m.inline[:], payload)
	default:
		var c chain
		p.extend(&c, 0, payload)
		*m.where() = uint64(c.first)
	}
	if m.senderWaits && p.byOrigin != nil {
		goruntime.Enter(func() { p.byOrigin[m.origin()] = id })
	}
	return id
}

func (m *unexpected) origin() origin { return origin{m.Source, m.remote} }

// takeUnexpected takes a message out of the queue, and frees its credit.
func (p *Protocol) takeUnexpected(message slab.ID) {
	cost := int64(credit.EnvelopeCost)
	if m := p.unexpectedAt(message); m.whole {
		cost = credit.Cost(int(m.size))
	}
	p.Flow.TakeUnexpected(message, cost)
}

// deliverUnexpected gives a receive a stored message, and frees that.
func (p *Protocol) deliverUnexpected(id slab.ID, r *request.Record, message slab.ID) {
	if o := p.requests.Observer; o != nil {
		goruntime.Enter(func() { o.Matched(id, message) })
	}
	m := p.unexpectedAt(message)
	r.Key, r.Rank, r.Remote, r.Size = m.Key, m.rank, m.remote, m.size
	switch {
	case !m.whole:
		envelope := outbox.Body{Address: *m.where()}
		p.discard(message, m)
		p.rendezvous.Fetch(id, r, &envelope, false)
		return
	case m.size <= credit.Inline:
		p.unpackStored(id, r, m.inline[:m.size], 0)
	default:
		p.unpackChain(id, r, slab.ID(*m.where()), int(m.size))
	}
	if m.senderWaits {
		p.rendezvous.TellDone(r)
	}
	p.discard(message, m)
	p.requests.Conclude(id, r)
}

func (p *Protocol) unpackStored(id slab.ID, r *request.Record, bytes []byte, offset int) {
	if r.Flags&request.Gapped != 0 {
		p.requests.Buffer(id, r).Unpack(bytes, offset)
	} else {
		copy(r.Bytes()[offset:], bytes)
	}
}

func (p *Protocol) discard(message slab.ID, m *unexpected) {
	if m.whole && m.size > credit.Inline {
		p.freeChain(slab.ID(*m.where()), int(m.size))
	}
	if m.senderWaits && p.byOrigin != nil {
		goruntime.Enter(func() { delete(p.byOrigin, m.origin()) })
	}
	p.requests.FreeEntry(message)
}

// findByOrigin returns the stored message of a send that waits for its match, or zero.
func (p *Protocol) findByOrigin(o origin) slab.ID {
	if p.byOrigin == nil {
		p.byOrigin = map[origin]slab.ID{}
		p.memory.Grew() // so that Trim drops the map, which slows every such message
		for _, id := range []slab.ID{p.Flow.OldestUnexpected(), p.probed.Head} {
			for ; id != 0; id = p.unexpectedAt(id).Next(match.Order) {
				if m := p.unexpectedAt(id); m.senderWaits {
					p.byOrigin[m.origin()] = id
				}
			}
		}
	}
	return p.byOrigin[o]
}

// cancelled handles a Cancel frame: it drops the message. One that is matched already ends as usual, so it needs no answer.
func (p *Protocol) cancelled(o origin) {
	if message := p.findByOrigin(o); message != 0 && !p.unexpectedAt(message).probed {
		p.takeUnexpected(message)
		p.discard(message, p.unexpectedAt(message))
		p.out.Send(o.sender, &outbox.Control{Kind: outbox.Cancelled, ID: o.id})
	}
}

// moved handles a Move frame: an unmatched message is to be fetched from its sender's copy.
func (p *Protocol) moved(o origin, address uint64) {
	if message := p.findByOrigin(o); message != 0 {
		*p.unexpectedAt(message).where() = address
		p.out.Send(o.sender, &outbox.Control{Kind: outbox.Moved, ID: o.id})
	}
}

// Unexpected yields the envelope and size of each message in the unexpected queue, the oldest first. It needs the runtime.
func (p *Protocol) Unexpected(yield func(match.Key, int64) bool) {
	for id := p.Flow.OldestUnexpected(); id != 0; id = p.unexpectedAt(id).Next(match.Order) {
		if m := p.unexpectedAt(id); !yield(m.Key, m.size) {
			return
		}
	}
}
