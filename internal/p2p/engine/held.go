package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A block is a link in the payload of a held message. Blocks of one size cannot fragment, so the memory
// in use is what credit counts.
type block struct {
	next  slab.ID
	_     uint32
	bytes [credit.BlockPayload]byte
}

// An origin names a message by its sender and the sender's record.
type origin struct {
	peer int32
	id   slab.ID
}

func (e *Engine) blockAt(id slab.ID) *block { return (*block)(e.blocks.At(id)) }

// store copies a message's frame into a record.
func (e *Engine) store(h *transport.Header, bytes []byte) slab.ID {
	id, m := e.newRecord(kindInternal, stageOver, payload)
	m.Key, m.rank, m.remote = match.Key{Context: h.Context, Source: h.Source, Tag: h.Tag}, h.Rank, h.ID
	m.size = int64(len(bytes))
	switch {
	case h.Kind == frameEnvelope:
		b := readBody(bytes)
		m.flags, m.size, m.address = synchronous, b.size, b.address
	case len(bytes) <= credit.Inline:
		copy(m.inline()[:], bytes)
	default:
		var first slab.ID
		for link, left := &first, bytes; len(left) > 0; {
			next, p := e.blocks.Get()
			b := (*block)(p)
			*link, link = next, &b.next
			left = left[copy(b.bytes[:], left):]
		}
		cacheline.Own(bytes)
		m.address = uint64(first)
	}
	if h.Flags&wantsAck != 0 {
		m.flags |= synchronous
	}
	if e.byOrigin != nil {
		e.fileByOrigin(id, m)
	}
	if e.observer != nil {
		e.traceArrival(id, h)
	}
	return id
}

// unhold takes a message out of the queue, and frees its credit.
func (e *Engine) unhold(message slab.ID) {
	cost := int64(credit.EnvelopeCost)
	if m := e.at(message); m.flags&payload != 0 {
		cost = credit.Cost(int(m.size))
	}
	e.flow.TakeUnexpected(message, cost)
}

// deliverHeld gives a receive a stored message, and frees that.
func (e *Engine) deliverHeld(id slab.ID, r *record, message slab.ID) {
	if e.observer != nil {
		e.traceMatch(id, message)
	}
	m := e.at(message)
	r.Key, r.rank, r.remote, r.size = m.Key, m.rank, m.remote, m.size
	eager, senderWaits, address := m.flags&payload != 0, m.flags&synchronous != 0, m.address
	switch buf := e.buffer(id, r); {
	case !eager:
	case m.size <= credit.Inline:
		buf.Unpack(m.inline()[:m.size], 0)
	default:
		for at, next := 0, slab.ID(address); at < int(r.length()); at += credit.BlockPayload {
			b := e.blockAt(next)
			buf.Unpack(b.bytes[:min(credit.BlockPayload, int(m.size)-at)], at)
			next = b.next
		}
	}
	e.discard(message, m)
	if eager {
		e.delivered(id, r, senderWaits)
	} else {
		e.fetch(id, r, &body{address: address}, false)
	}
}

func (e *Engine) discard(message slab.ID, m *record) {
	if m.flags&payload != 0 && m.size > credit.Inline {
		for left, next := m.size, slab.ID(m.address); left > 0; left -= credit.BlockPayload {
			id := next
			next = e.blockAt(id).next
			e.blocks.Put(id, e.blocks.At(id))
		}
	}
	if e.byOrigin != nil && m.flags&synchronous != 0 {
		delete(e.byOrigin, origin{m.Source, m.remote})
	}
	e.records.Put(message, e.records.At(message))
}

func (e *Engine) fileByOrigin(id slab.ID, m *record) {
	if m.flags&synchronous != 0 {
		e.byOrigin[origin{m.Source, m.remote}] = id
	}
}

// findByOrigin returns the stored message of a send that waits for its match, or zero.
func (e *Engine) findByOrigin(o origin) slab.ID {
	if e.byOrigin == nil {
		e.byOrigin = map[origin]slab.ID{}
		e.Grew()
		for _, id := range []slab.ID{e.flow.OldestUnexpected(), e.claimed.Head} {
			for ; id != 0; id = e.at(id).Next(match.Order) {
				e.fileByOrigin(id, e.at(id))
			}
		}
	}
	return e.byOrigin[o]
}

// onRetract drops a cancelled message. One that is matched already ends as usual, so it needs no answer.
func (e *Engine) onRetract(o origin) {
	if message := e.findByOrigin(o); message != 0 && e.at(message).stage != stageClaimed {
		e.unhold(message)
		e.discard(message, e.at(message))
		e.tellPeer(o.peer, &note{kind: frameRetracted, id: o.id})
	}
}

func (e *Engine) onMove(o origin, address uint64) {
	if message := e.findByOrigin(o); message != 0 {
		e.at(message).address = address
		e.tellPeer(o.peer, &note{kind: frameMoved, id: o.id})
	}
}
