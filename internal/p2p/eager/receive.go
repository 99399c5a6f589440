package eager

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Receive starts a receive. It takes the oldest unexpected message that the pattern matches, or else is posted.
func (p *Protocol) Receive(pattern match.Key, buf datatype.Buffer) (request.Handle, *request.Record) {
	q, r := p.requests.New(request.Receive, 0)
	id := q.Index()
	p.requests.SetBuffer(id, r, buf)
	p.requests.Start(r)
	if message := p.Flow.FindUnexpected(pattern); message != 0 {
		p.takeUnexpected(message)
		p.deliverUnexpected(id, r, message)
	} else {
		r.Key = pattern
		p.Flow.Post(id, &r.Node)
	}
	return q, r
}

// ReceiveFrame gives a frame to a receive that has no request, if the frame is a whole message that matches and fits.
// The flow must be Empty.
func (p *Protocol) ReceiveFrame(pattern match.Key, buf datatype.Buffer, h *transport.Header, payload []byte) bool {
	if !h.Plain() || len(payload) > buf.Len || !pattern.Matches(keyOf(h)) {
		return false
	}
	p.out.Unpack(buf, payload, 0)
	p.Flow.Release(h.Source, credit.Cost(len(payload)))
	return true
}

// FillOldest is ReceiveFrame for the receive from Flow.OldestPosted, which must be plain. It concludes that.
func (p *Protocol) FillOldest(r *request.Record, h *transport.Header, payload []byte) bool {
	if !h.Plain() || int64(len(payload)) > r.Capacity || !r.Matches(keyOf(h)) {
		return false
	}
	p.out.Unpack(datatype.Buffer{Base: r.Base(), Len: int(r.Capacity)}, payload, 0)
	r.Seq = 0
	r.ConcludePlain()
	p.requests.CountConcluded(1)
	p.Flow.ArrivedInOrder(r.Next(match.Order), h.Source, credit.Cost(len(payload)))
	return true
}

// Arrive takes a frame of a kind up to outbox.Envelope. Its message goes to the oldest posted receive that matches,
// or else into the unexpected queue.
func (p *Protocol) Arrive(h *transport.Header, payload []byte) {
	if h.Kind == outbox.Part || h.Kind == outbox.LastPart {
		p.arrivePart(h, payload)
		return
	}
	var id slab.ID
	if h.Flags&uint8(credit.Offer|credit.Preview) != 0 {
		if id = p.offered(h, payload); id == 0 {
			return
		}
	} else if id = p.Flow.Arrive(keyOf(h), credit.Cost(len(payload))); id == 0 {
		p.Flow.AddUnexpected(p.storeFrame(h, payload), credit.Cost(len(payload)))
		p.reprobe()
		return
	}
	r := p.requests.At(id)
	if r.Kind == request.Matched {
		p.setAside(id, r, p.storeFrame(h, payload))
		return
	}
	if p.requests.Observer != nil {
		p.observeArrival(id, h)
	}
	r.Key, r.Rank, r.Remote, r.Size = keyOf(h), h.Rank, h.ID, int64(len(payload))
	if h.Kind == outbox.Envelope {
		envelope := outbox.ReadBody(payload)
		r.Size = envelope.Size
		p.rendezvous.EnvelopeArrived(h.Source)
		if h.Flags&uint8(credit.Offer) == 0 {
			p.invite(h.Source, envelope.Size)
		}
		p.rendezvous.Fetch(id, r, &envelope, h.Flags&uint8(credit.Offer) == 0)
		return
	}
	p.out.Unpack(p.requests.Buffer(id, r), payload, 0)
	if h.Flags&wantsAnswer != 0 {
		p.rendezvous.TellDone(r)
	}
	p.requests.Conclude(id, r)
}

// ArriveAll is Arrive for short frames of one peer that came together. Most streams meet their receives in the order
// of posting, and for such a run the queue and the credit are updated once.
func (p *Protocol) ArriveAll(frames []transport.Short) {
	if oldest := p.Flow.OldestPosted(); oldest != 0 && p.requests.Observer == nil {
		if n, next := p.fillInOrder(frames, oldest); n > 0 {
			p.requests.CountConcluded(n)
			p.Flow.ArrivedInOrder(next, frames[0].Source, int64(n)*credit.EnvelopeCost)
			frames = frames[n:]
		}
	}
	for i := range frames {
		p.Arrive(&frames[i].Header, frames[i].Inline[:frames[i].Length])
	}
}

// fillInOrder returns how many frames it has given to the receives from id on, and the first receive that is left.
func (p *Protocol) fillInOrder(frames []transport.Short, id slab.ID) (n int, next slab.ID) {
	for requests := p.requests; n < len(frames) && id != 0; n++ {
		f, r := &frames[n], requests.At(id)
		key, size := keyOf(&f.Header), int64(f.Length)
		if size > r.Capacity || !r.Matches(key) || !r.IsPlainReceive() {
			break
		}
		transport.CopyShort(r.Base(), unsafe.Pointer(&f.Inline), int(size))
		r.Key, r.Rank, r.Size, r.Seq = key, f.Rank, size, 0
		r.ConcludePlain()
		id = r.Next(match.Order)
	}
	return n, id
}

// offered takes an offer or a preview, and returns the receive that takes it, if any.
func (p *Protocol) offered(h *transport.Header, payload []byte) slab.ID {
	if h.Flags&uint8(credit.Preview) != 0 {
		// An observer is to see each message arrive once.
		if cost := credit.Cost(len(payload)); p.Flow.HasRoomForPreview(cost) && p.requests.Observer == nil {
			p.Flow.AddPreview(p.store(h, payload), cost)
		}
		return 0
	}
	size := int64(len(payload))
	if h.Kind == outbox.Envelope {
		size = outbox.ReadBody(payload).Size
		p.rendezvous.EnvelopeArrived(h.Source)
	}
	return p.Flow.Offered(credit.Message{Key: keyOf(h), Rank: h.Rank, Size: size}, credit.Form(h.Flags))
}

func (p *Protocol) observeArrival(id slab.ID, h *transport.Header) {
	goruntime.Enter(func() { p.requests.Observer.Arrived(id, h) })
}

// CancelReceive cancels a pending receive unless it is matched.
func (p *Protocol) CancelReceive(id slab.ID, r *request.Record) {
	if r.Stage == request.Queued && r.Flags&request.Promised == 0 {
		p.Flow.CancelReceive(&r.Node)
		r.Flags |= request.Cancelled
		p.requests.Conclude(id, r)
	}
}
