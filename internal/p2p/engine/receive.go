package engine

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Recv returns when a matching message is in the buffer.
func (e *Engine) Recv(c *Context, buf datatype.Buffer, source, tag int) (Status, error) {
	if !c.plain(source, tag) && c.voids(source, tag) {
		return nullStatus, e.checkAlone(c, source, tag, true)
	}
	if e.lock(); e.unusual() {
		return e.recvSlowly(c, c.pattern(source, tag), buf)
	}
	status, err := e.receive(c, c.pattern(source, tag), buf)
	e.leave()
	return status, err
}

func (e *Engine) receive(c *Context, pattern match.Key, buf datatype.Buffer) (Status, error) {
	if status, ok := e.receiveDirectly(pattern, buf); ok {
		return status, nil
	}
	return e.wait(e.startReceive(c, pattern, buf))
}

// Irecv starts a receive.
func (e *Engine) Irecv(c *Context, buf datatype.Buffer, source, tag int) (Request, error) {
	if !c.plain(source, tag) && c.voids(source, tag) {
		return e.startNull(c, source, tag, kindReceive)
	}
	if e.lock(); e.unusual() {
		return e.irecvSlowly(c, c.pattern(source, tag), buf)
	}
	pattern := c.pattern(source, tag)
	if buf.Len < worthWaking && source >= 0 && e.flow.Calm() {
		// This is startReceive with nothing to search, and no call.
		id, p := e.records.Get()
		r := (*record)(p)
		if e.unpinnable(id) {
			e.growPins(id)
		}
		pin := e.pinOf(id)
		pin.base, pin.layout = buf.Base, buf.Layout
		r.kind, r.stage, r.flags, r.spare, r.notify = kindReceive, stageQueued, pinned, 0, 0
		r.Key, r.capacity, r.skip = pattern, int64(buf.Len), int64(buf.Skip)
		e.flow.Posted().Add(id, &r.Node)
		e.pending++
		q := e.handle(id, r)
		e.leave()
		return q, nil
	}
	return e.irecv(c, pattern, buf), nil
}

// irecv is the rest of Irecv, and gives up the lock.
func (e *Engine) irecv(c *Context, pattern match.Key, buf datatype.Buffer) Request {
	e.unattended = e.computes && buf.Len >= worthWaking
	q := e.startReceive(c, pattern, buf)
	e.unattended = false
	e.leaveWith(buf.Len >= worthWaking)
	return q
}

// voids reports whether a receive has nothing to do, because it is wrong or from ProcNull.
func (c *Context) voids(source, tag int) bool {
	return source == ProcNull || c.Check(source, tag, true) != nil
}

func (e *Engine) startReceive(c *Context, pattern match.Key, buf datatype.Buffer) Request {
	id, r := e.newRecord(kindReceive, stageQueued, 0)
	e.setBuffer(id, r, buf)
	q := e.handle(id, r)
	e.pending++
	if message := e.flow.FindUnexpected(pattern); message != 0 {
		e.unhold(message)
		e.deliverHeld(id, r, message)
	} else {
		e.post(id, r, c, pattern)
	}
	return q
}

func (e *Engine) post(id slab.ID, r *record, c *Context, pattern match.Key) {
	r.Key = pattern
	if pattern.Source == match.Any {
		e.pin(id, r).sources, r.serial = unsafe.SliceData(c.Peers), uint32(len(c.Peers))
	}
	e.flow.Post(id, &r.Node)
}

// arrive matches a message's frame with a receive, or holds it.
func (e *Engine) arrive(h *transport.Header, payload []byte) {
	key := match.Key{Context: h.Context, Source: h.Source, Tag: h.Tag}
	b, cost := body{size: int64(len(payload))}, credit.Cost(len(payload))
	if h.Kind == frameEnvelope {
		b, e.peers[key.Source].led = readBody(payload), 0
	}
	var id slab.ID
	if form := credit.Form(h.Flags); form&credit.Offer != 0 {
		if id = e.flow.Offered(credit.Sighting{Key: key, Rank: h.Rank, Size: b.size}, form); id == 0 {
			return
		}
	} else if id = e.flow.Arrive(key); id == 0 {
		e.flow.AddUnexpected(e.store(h, payload), cost)
		e.wakeProbes()
		return
	} else {
		e.flow.Release(key.Source, cost)
	}
	r := e.at(id)
	if r.kind == kindMatched {
		e.claim(r, e.store(h, payload))
		return
	}
	if e.observer != nil {
		e.traceArrival(id, h)
	}
	r.Key, r.rank, r.remote, r.size = key, h.Rank, h.ID, b.size
	if h.Kind == frameEnvelope {
		e.fetch(id, r, &b, h.Flags&uint8(credit.Offer) == 0)
		return
	}
	unpack(e.buffer(id, r), payload, 0)
	e.delivered(id, r, h.Flags&wantsAck != 0)
}

// delivered ends a receive that needs nothing more from its sender.
func (e *Engine) delivered(id slab.ID, r *record, senderWaits bool) {
	if senderWaits {
		e.tellPeer(r.Source, &note{kind: frameDone, id: r.remote})
	}
	e.conclude(id, r)
}
