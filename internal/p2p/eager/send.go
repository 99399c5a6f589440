package eager

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// An Envelope says where a message goes, and whom it is from.
type Envelope struct {
	match.Key         // with the destination as its Source, and the receiver's ID of the context
	Rank       int32  // the sender's number in the communicator
	OwnContext uint32 // the sender's ID of the context
}

// In a frame's flags, beside the bits of an offer, this says that the sender waits to hear of the match.
const wantsAnswer = 1 << 7

// CreditTurn is how many sends may join backlogs between two looks for credit.
const CreditTurn = 64

// Send starts a send. One that can leave whole at once needs no request, and then the result is null.
// One that has finished a receive of this rank's, for which another call may wait, gives request.SentAtOnce.
// The flags may have request.Synchronous and request.Blocking.
func (p *Protocol) Send(e *Envelope, buf datatype.Buffer, flags request.Flags) request.Handle {
	// A synchronous send that meets a matched probe must wait for the receive that follows.
	if e.Source == p.self && flags&request.Synchronous == 0 && p.deliverToSelf(e, buf) {
		return request.SentAtOnce
	}
	account := p.Flow.Account(e.Source)
	if buf.Len > p.Limit || flags&request.Synchronous != 0 || p.requests.Observer != nil || p.out.Congested(e.Source) {
		return p.start(e, buf, flags, account)
	}
	cost := credit.Cost(buf.Len)
	if buf.Len > transport.LongestPosted || buf.Layout != nil || !account.AdmitsShort(cost) ||
		!p.out.Router.Host.Post(e.Source, e.Context, e.Tag, e.Rank, buf.Base, buf.Len) {
		if form, _ := account.Admit(buf.Len); form != credit.Eager || !p.writeEager(e, buf, 0, 0) {
			return p.start(e, buf, flags, account)
		}
	}
	account.Spend(cost)
	p.Sent.Add(int64(buf.Len))
	return 0
}

func (p *Protocol) start(e *Envelope, buf datatype.Buffer, flags request.Flags, account *credit.Account) request.Handle {
	q, r := p.requests.New(request.Send, flags)
	id := q.Index()
	r.Key, r.Rank, r.OwnContext, r.Size = e.Key, e.Rank, e.OwnContext, int64(buf.Len)
	p.requests.SetBuffer(id, r, buf)
	p.requests.Start(r)
	if o := p.requests.Observer; o != nil {
		goruntime.Enter(func() { o.Starting(id, r) })
	}
	if p.sendInvited(e, id, r, account) || p.fitsOneWrite(r) && p.sendWhole(id, r, account) {
		return q
	}
	form, cost := account.Admit(p.payload(r.Size))
	early := form == credit.Envelope && p.rendezvous.PrepareEarlyData(r)
	if form != 0 && p.write(id, r, form) {
		account.Spend(cost)
		if p.departed(id, r, form); early {
			p.rendezvous.SendEarlyData(id, r)
		}
		return q
	}
	p.Queued++
	p.NeedsCredit = !account.Backlogged() || p.Queued%CreditTurn == 0
	p.Flow.Queue(id)
	p.timeStarving()
	return q
}

// payload is credit.Wire's Payload for a message of n bytes.
func (p *Protocol) payload(n int64) int {
	if n > int64(p.Limit) {
		return -1
	}
	return int(n)
}

// writeEager writes a message with its payload, and reports whether there was room.
func (p *Protocol) writeEager(e *Envelope, buf datatype.Buffer, flags uint8, id slab.ID) (written bool) {
	if !p.out.Router.Remote(e.Source) {
		return p.fillFrame(e, buf, flags, id)
	}
	goruntime.Enter(func() { written = p.fillFrame(e, buf, flags, id) }) // once, where the network would twice
	return written
}

func (p *Protocol) fillFrame(e *Envelope, buf datatype.Buffer, flags uint8, id slab.ID) bool {
	h, payload := p.out.Router.Reserve(e.Source, buf.Len, false)
	if h == nil {
		return false
	}
	h.Kind, h.Flags, h.Context, h.Tag, h.Rank, h.ID = outbox.Eager, flags, e.Context, e.Tag, e.Rank, id
	if flags == 0 && !p.out.Router.Remote(e.Source) && p.shouldSplit(buf.Len) {
		h.Kind = outbox.Part
		p.split(buf, payload)
		h.Kind = outbox.LastPart
	} else {
		p.out.Pack(payload, buf, 0)
	}
	p.out.Publish(outbox.UrgentIf(flags&uint8(credit.Offer) != 0))
	return true
}

// write writes the message or the envelope of a request, and reports whether there was room.
func (p *Protocol) write(id slab.ID, r *request.Record, form credit.Form) bool {
	if p.out.Congested(r.Source) {
		return false
	}
	flags, offer := uint8(form&^credit.Eager), form&credit.Offer != 0
	if r.Flags&request.Synchronous != 0 {
		flags |= wantsAnswer
	}
	if form&credit.Eager != 0 {
		return p.writeEager(&Envelope{Key: r.Key, Rank: r.Rank}, p.requests.Buffer(id, r), flags, id)
	}
	h, payload := p.out.Router.Reserve(r.Source, outbox.BodySize, false)
	if h == nil {
		return false
	}
	h.Kind, h.Flags, h.Context, h.Tag, h.Rank, h.ID = outbox.Envelope, flags, r.Context, r.Tag, r.Rank, id
	body := p.rendezvous.Describe(id, r, !offer)
	copy(payload, body.Bytes())
	urgency := outbox.UrgentIf(offer)
	if r.Size >= request.Large {
		urgency = max(urgency, transport.Large)
	}
	p.out.Publish(urgency)
	return true
}

// fitsOneWrite reports whether a message to another host is better sent whole although it is above the eager limit.
// A rendezvous takes three writes, and up to four times the limit each costs more than a copy of the message.
func (p *Protocol) fitsOneWrite(r *request.Record) bool {
	return p.out.Router.Remote(r.Source) && r.Size > int64(p.Limit) && r.Size <= 4*int64(p.Limit) &&
		r.Flags&(request.Synchronous|request.Gapped) == 0 && !p.rendezvous.Pulls(r.Source, r.Size)
}

// sendWhole reports whether such a message could leave at once.
func (p *Protocol) sendWhole(id slab.ID, r *request.Record, account *credit.Account) (sent bool) {
	to, cost := r.Source, account.Spare(int(r.Size))
	if cost == 0 || p.out.Congested(to) {
		return false
	}
	goruntime.Enter(func() {
		if p.Flow.Owes(to) {
			p.out.Router.Cork()
			p.Flow.Repay(to)
		}
		h := transport.Header{Kind: outbox.Eager, Context: r.Context, Tag: r.Tag, Rank: r.Rank, ID: id}
		if !p.out.Congested(to) {
			n, _ := p.out.Router.Network.Send(to, h, r.Bytes(), transport.Whole)
			sent = n > 0
		}
	})
	if sent {
		p.out.Frames++
		account.Spend(cost)
		p.departed(id, r, credit.Eager)
	}
	return sent
}

// departed follows the departure of a message, or its withdrawal when form is zero.
func (p *Protocol) departed(id slab.ID, r *request.Record, form credit.Form) {
	if o := p.requests.Observer; o != nil {
		goruntime.Enter(func() { o.Left(id, r, form) })
	}
	if form&credit.Eager != 0 {
		p.Sent.Add(r.Size)
	}
	switch {
	case form == 0:
		r.Flags |= request.Cancelled
		p.requests.Conclude(id, r)
	case form&credit.Eager != 0 && r.Flags&request.Synchronous == 0:
		p.requests.Conclude(id, r)
	default:
		p.rendezvous.AwaitReceiver(r)
	}
}

// CancelSend cancels a pending send unless it is matched. Either way it must still be completed.
func (p *Protocol) CancelSend(id slab.ID, r *request.Record) {
	switch {
	case r.Stage == request.Queued:
		r.Flags |= request.Cancelling
		p.Flow.CancelSend(id)
		p.timeStarving()
	case r.Stage == request.Sent && r.Flags&request.Cancelling == 0:
		r.Flags |= request.Cancelling
		p.out.Send(r.Source, &outbox.Control{Kind: outbox.Cancel, ID: id, Urgent: true})
	}
}

// SendFromCopy moves an unmatched send over to its copy, and so finishes it: now, or when the receiver has answered.
// The copy keeps the message's place in the order. While the send is on offer it does nothing. It needs the runtime.
func (p *Protocol) SendFromCopy(id slab.ID, r *request.Record) {
	switch {
	case r.Stage == request.Queued && p.Flow.OnOffer(id):
	case r.Stage == request.Queued:
		p.requests.UseCopy(id, r)
	case r.Flags&request.Moving == 0:
		// The receiver has the old address, so both places must stay valid until it answers.
		r.Flags |= request.Moving
		address := uint64(uintptr(p.requests.CopyOf(id, r).Base))
		p.out.Send(r.Source, &outbox.Control{Kind: outbox.Move, ID: id, Urgent: true, Body: outbox.Body{Address: address}})
	}
}
