package credit

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// smallPayload is the size up to which waiting for credit is cheaper than fetching the payload after the match.
const smallPayload = 2 << 10

// outbound is what a sender knows of one receiver.
type outbound struct {
	credit, window int64
	backlog        match.List
	grants         uint32
	full           bool // the receiver said that the window cannot grow
	reported       bool // Starved was sent, and no grant has come since
	starving       bool // the head of the backlog lacks credit

	wants      wantFilter
	candidates match.List
	offered    slab.ID
	offerForm  Form
	cancelling int
}

// Marks on a message in a backlog.
const (
	candidate = 1 << iota
	seen
	cancelled
)

// form says how a message can go now. One that could be eager waits while the window may still grow.
// Larger ones leave half of the window to envelopes, which carry far more messages for their credit.
func (o *outbound) form(payload int) (Form, int64) {
	if payload >= 0 {
		cost, small := Cost(payload), payload <= smallPayload
		if cost <= o.credit && (small || o.credit-cost >= o.window/2) {
			return Eager, cost
		}
		if !o.full || small && cost <= o.window/2 {
			return 0, 0
		}
	}
	if o.credit < EnvelopeCost {
		return 0, 0
	}
	return Envelope, EnvelopeCost
}

func (o *outbound) granted(s Signal) {
	o.credit += s.Amount
	o.window += s.Growth
	o.grants++
	o.full, o.reported = s.Flag, false
}

// Admit says how a new message can go at once and at what cost; payload is as from Wire.Payload.
// The caller then sends it and calls Spend, or else calls Queue.
func (f *Flow) Admit(peer int32, payload int) (Form, int64) {
	if o := &f.to[peer]; o.backlog.Head == 0 {
		return o.form(payload)
	}
	return 0, 0
}

// AdmitsShort is Admit for a message whose payload is inline, which costs EnvelopeCost.
func (f *Flow) AdmitsShort(peer int32) bool {
	o := &f.to[peer]
	return o.backlog.Head == 0 && o.credit >= EnvelopeCost
}

// Spare returns the cost of a message above the eager limit if it could go eagerly now all the same, or else zero.
func (f *Flow) Spare(peer int32, payload int) int64 {
	if o, cost := &f.to[peer], Cost(payload); o.backlog.Head == 0 && o.credit-cost >= o.window/8 {
		return cost
	}
	return 0
}

// Spend takes the cost of a message that Admit let through.
func (f *Flow) Spend(peer int32, cost int64) { f.to[peer].credit -= cost }

// Backlogged reports whether any message waits to go to the peer.
func (f *Flow) Backlogged(peer int32) bool { return f.to[peer].backlog.Head != 0 }

// Starving reports whether messages to the peer wait for credit, rather than for room on the wire.
func (f *Flow) Starving(peer int32) bool { return f.to[peer].starving }

// OnOffer reports whether the receiver may be taking a message of a backlog at this moment.
func (f *Flow) OnOffer(message slab.ID) bool { return f.to[f.node(message).Source].offered == message }

// Offering reports whether an answer to any offer is awaited.
func (f *Flow) Offering() bool {
	return slices.ContainsFunc(f.to, func(o outbound) bool { return o.offered != 0 })
}

// Queue puts a message at the end of the backlog for its destination.
func (f *Flow) Queue(message slab.ID) {
	n := f.node(message)
	o := &f.to[n.Source]
	n.Marks = 0
	f.backlogs.Add(&o.backlog, message, n)
	for _, pattern := range [...]match.Key{n.Key, n.As(match.AnyTag)} {
		if o.wants.has(pattern) && f.backlogs.Find(&o.backlog, pattern) == message {
			f.nominate(o, message)
		}
	}
	if o.backlog.Head == message || n.Marks&candidate != 0 {
		f.drain(n.Source)
	}
}

// Withdraw cancels a message of a backlog if it can. Settle gives the outcome, now or after an answer.
func (f *Flow) Withdraw(message slab.ID) {
	n := f.node(message)
	peer := n.Source
	o := &f.to[peer]
	if n.Marks&cancelled != 0 {
		return
	}
	n.Marks |= cancelled
	o.cancelling++
	switch {
	case o.offered == message:
	case n.Marks&seen != 0:
		f.nominateFirst(o, message)
	default:
		f.settle(o, message, 0)
	}
	f.drain(peer)
}

// drain sends what credit and room allow, and then turns to offers.
func (f *Flow) drain(peer int32) {
	o := &f.to[peer]
	o.starving = false
	for message := o.backlog.Head; message != 0; message = o.backlog.Head {
		form, cost := o.form(f.wire.Payload(message))
		if o.starving = form == 0; o.starving || f.node(message).Marks&cancelled != 0 {
			break
		}
		if message == o.offered {
			break
		}
		if !f.wire.Emit(peer, message, form) {
			return
		}
		o.credit -= cost
		f.settle(o, message, form)
	}
	if o.starving && !o.reported {
		o.reported = true
		f.wire.Signal(peer, Signal{Kind: Starved, Amount: int64(o.grants)})
	}
	if o.starving || o.cancelling > 0 {
		f.offer(peer)
	}
}

// settle takes a message out of the backlog. Whatever was interested in it is now interested in its successors.
func (f *Flow) settle(o *outbound, message slab.ID, form Form) {
	n := f.node(message)
	sought := n.Marks&candidate != 0 || o.offered == message
	if o.offered == message {
		o.offered = 0
	}
	if n.Marks&candidate != 0 {
		o.candidates.Remove(f.pool, match.Spare, n)
	}
	if n.Marks&cancelled != 0 {
		o.cancelling--
	}
	f.backlogs.Remove(&o.backlog, n)
	if sought && f.sabotage != forgetSuccessor {
		for _, pattern := range [...]match.Key{n.Key, n.As(match.AnyTag)} {
			if o.wants.has(pattern) {
				f.nominate(o, f.backlogs.Find(&o.backlog, pattern))
			}
		}
	}
	f.wire.Settle(message, form)
}

// giveBack answers a Reclaim.
func (f *Flow) giveBack(peer int32) {
	o := &f.to[peer]
	amount := max(0, min(o.credit, o.window-f.base))
	if o.backlog.Head != 0 {
		amount = 0
	}
	o.credit -= amount
	o.window -= amount
	o.full = o.full && amount == 0
	f.wire.Signal(peer, Signal{Kind: Return, Amount: amount})
}
