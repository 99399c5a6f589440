package rendezvous

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// By staging, the receiver clears a range of the message, and the sender writes it as Data frames. Between hosts those go
// straight from the sender's buffer and into the receiver's, where the buffers have no gaps.
// A receive's Transfer counts the bytes yet to come. A send's Transfer counts the bytes that went as early data.

// The flags of a Clear frame.
const (
	rangeOnly      = 1 // another method failed for this range; the send is not over when it is staged
	afterEarlyData = 2 // the early data was taken, so go on from its end
)

// LongestFrame is what the receiver copies out while the sender copies the next in. Shorter frames would let it start
// earlier, but each costs a trip between the cores, and that measured slower.
const LongestFrame = 32 << 10

// A part is a range of a send that waits to be staged. It lies in the pool of requests.
type part struct {
	match.Node
	_        uint32
	send     slab.ID
	from, to int64
	endsSend bool
}

func (p *Protocol) startStaging(id slab.ID, r *request.Record, onArrival bool) {
	r.Stage, r.Transfer = request.Staging, uint64(r.Length())
	p.partner(r.Source).staging++
	var flags uint8
	if onArrival && r.Size <= r.Capacity {
		flags, p.partner(r.Source).earlyDataFor = afterEarlyData, id
	}
	if p.out.Router.Remote(r.Source) && !p.out.Congested(r.Source) {
		goruntime.Enter(func() { p.out.Router.Network.Expect(r.Source, r.Length()) })
	}
	p.clear(id, r, 0, r.Length(), flags)
}

func (p *Protocol) clear(id slab.ID, r *request.Record, from, to int64, flags uint8) {
	p.out.Send(r.Source, &outbox.Control{
		Kind: outbox.Clear, Flags: flags, ID: r.Remote, Urgent: true, Body: outbox.Body{Record: id, Offset: from, Size: to},
	})
}

func (p *Protocol) cleared(h *transport.Header, b outbox.Body) {
	r := p.requests.At(h.ID)
	if r.Remote = b.Record; r.Stage == request.Sent {
		r.Stage = request.Staging
	}
	if p.partner(r.Source).takesEarlyData = h.Flags == afterEarlyData; h.Flags == afterEarlyData {
		b.Offset = int64(r.Transfer)
	}
	p.queuePart(h.ID, r, b.Offset, b.Size, h.Flags != rangeOnly)
}

func (p *Protocol) queuePart(send slab.ID, r *request.Record, from, to int64, endsSend bool) {
	id, entry := p.requests.NewEntry()
	next := (*part)(entry)
	next.send, next.from, next.to, next.endsSend = send, from, to, endsSend
	p.partner(r.Source).parts.Push(&p.requests.Pool, match.Order, id, &next.Node)
	p.out.Retry(r.Source, outbox.Staging)
}

// twoWay reports whether a peer on another core of this host is staging bytes for this rank too. Then the two trade
// frame for frame, so that both cores stay busy, and a few cells go round and stay in their caches.
func (p *Protocol) twoWay(id peer.ID, other *partner) bool {
	return other.staging > 0 && !p.crowded && !p.out.Router.Remote(id)
}

// stageInReturn follows a frame of staged bytes. Reading comes before other work, and would otherwise keep this rank from sending.
func (p *Protocol) stageInReturn(to peer.ID) {
	if other := p.partner(to); other.parts.Head != 0 && p.twoWay(to, other) && !p.out.Congested(to) {
		p.Resume(to)
	}
}

// Resume stages up to a chunk for a peer.
func (p *Protocol) Resume(to peer.ID) {
	other := p.partner(to)
	parts, sent, turn, twoWay := &other.parts, int64(0), p.chunk, p.twoWay(to, other)
	if twoWay {
		turn = min(turn, LongestFrame)
	}
	for id := parts.Head; id != 0; id = parts.Head {
		next := (*part)(p.requests.Pool.At(id))
		for r := p.requests.At(next.send); next.from < next.to && sent < turn && (!twoWay || !p.out.Router.Host.Ahead(to)); {
			n := p.stage(next.send, r, outbox.Data, next.from, next.to)
			if n == 0 {
				break
			}
			next.from, sent = next.from+n, sent+n
		}
		if next.from < next.to || p.out.Router.Remote(to) && p.networkHolds(to) {
			p.out.Retry(to, outbox.Staging)
			break
		}
		if next.endsSend {
			p.endSend(next.send)
		}
		parts.Remove(&p.requests.Pool, match.Order, &next.Node)
		p.requests.FreeEntry(id)
	}
	p.out.Unsettled = true
	p.out.Router.Flush(to)
}

// stage sends the start of a range of a send's bytes, and returns how many went.
func (p *Protocol) stage(id slab.ID, r *request.Record, kind uint8, from, to int64) (n int64) {
	if p.sendsInPlace(r) {
		n = p.sendInPlace(r, kind, from, to)
	} else {
		n = min(LongestFrame, to-from, p.chunk, int64(p.out.Router.MaxPayload()))
		h, payload := p.out.Router.Reserve(r.Source, int(n), true)
		if h == nil {
			return 0
		}
		h.Kind, h.ID = kind, r.Remote
		h.SetOffset(from)
		p.out.Pack(payload, p.requests.Buffer(id, r), int(from))
		p.out.Router.PublishPart()
	}
	if n > 0 {
		p.out.Frames++
	}
	return n
}

func (p *Protocol) sendsInPlace(r *request.Record) bool {
	return p.out.Router.Remote(r.Source) && r.Flags&request.Gapped == 0
}

func (p *Protocol) sendInPlace(r *request.Record, kind uint8, from, to int64) int64 {
	h, mode, n := transport.Header{Kind: kind, ID: r.Remote}, transport.Bulk, 0
	if h.SetOffset(from); kind == outbox.EarlyData {
		mode = transport.Early
	}
	goruntime.Enter(func() { n, _ = p.out.Router.Network.Send(r.Source, h, r.Bytes()[from:to], mode) })
	return int64(n)
}

// networkHolds reports whether the network still needs bytes that sendInPlace gave it.
func (p *Protocol) networkHolds(to peer.ID) (borrowed bool) {
	goruntime.Enter(func() { _, borrowed = p.out.Router.Network.Send(to, transport.Header{}, nil, transport.Bulk) })
	return borrowed
}

// The first sends of a burst do not wait idly for the round trip after their envelopes. If the last one to that peer was
// matched on arrival and staged, they send their first bytes at once. That early data needs no credit, because a receiver
// that is not ready for it drops it.
const earlyBytes, mostEarlySends = 32 << 10, 4

// PrepareEarlyData comes before an envelope, and reports whether SendEarlyData is to follow it.
func (p *Protocol) PrepareEarlyData(r *request.Record) bool {
	if known := p.peers.Get(r.Source); known == nil || !known.takesEarlyData || p.Sending >= mostEarlySends {
		return false
	}
	if !p.out.Router.Remote(r.Source) {
		return true
	}
	if !p.sendsInPlace(r) || p.Pulls(r.Source, r.Size) || p.out.Congested(r.Source) {
		return false
	}
	p.out.Router.Cork()
	return true
}

// SendEarlyData sends as much as has room. A network takes only what it may send without the receiver's permission,
// so early data that is dropped has not held up other traffic.
func (p *Protocol) SendEarlyData(id slab.ID, r *request.Record) {
	if p.out.Router.Remote(r.Source) {
		r.Transfer = uint64(p.stage(id, r, outbox.EarlyData, 0, min(r.Size, p.chunk)))
		return
	}
	for end := min(r.Size, earlyBytes); int64(r.Transfer) < end; {
		n := p.stage(id, r, outbox.EarlyData, int64(r.Transfer), end)
		if n == 0 {
			break
		}
		r.Transfer += uint64(n)
	}
	p.out.Router.Flush(r.Source)
}

// EnvelopeArrived comes before anything else is done with one. Early data from now on is not for an earlier receive.
func (p *Protocol) EnvelopeArrived(from peer.ID) {
	if known := p.peers.Get(from); known != nil {
		known.earlyDataFor = 0
	}
}

func (p *Protocol) earlyDataFor(from peer.ID) slab.ID {
	if known := p.peers.Get(from); known != nil {
		return known.earlyDataFor
	}
	return 0
}

// Place returns the n bytes in which the payload of a Data or EarlyData frame belongs, or nil.
func (p *Protocol) Place(h *transport.Header, n int) []byte {
	id := h.ID
	if h.Kind == outbox.EarlyData {
		id = p.earlyDataFor(h.Source)
	}
	if id == 0 || p.requests.At(id).Flags&request.Gapped != 0 {
		return nil
	}
	return p.requests.At(id).Bytes()[h.Offset():][:n]
}

// unstage stores a frame of staged bytes, unless the network has read it into its place.
func (p *Protocol) unstage(id slab.ID, offset int, payload []byte) {
	r := p.requests.At(id)
	if r.Flags&request.Streaming != 0 {
		cacheline.Stream(r.Bytes()[offset:][:len(payload)], payload)
	} else if uint64(uintptr(unsafe.Pointer(unsafe.SliceData(payload)))) != r.Address()+uint64(offset) || r.Flags&request.Gapped != 0 {
		p.out.Unpack(p.requests.Buffer(id, r), payload, offset)
	}
	if r.Stage != request.Staging {
		p.countCopied(id, r, int64(len(payload)))
	} else if r.Transfer -= uint64(len(payload)); r.Transfer == 0 {
		p.endReceive(id, r)
	}
}
