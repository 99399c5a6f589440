package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// smallPayload is the size up to which waiting for credit is cheaper than fetching the payload after the match.
const smallPayload = 2 << 10

// outbound is what a sender knows of one receiver.
type outbound struct {
	credit, window int64
	backlog        match.List
	grants         uint32 // how many have come
	full           bool   // the receiver said that the window cannot grow
	reported       bool   // Starving was sent, and no grant has come since
	starving       bool   // the head of the backlog lacks credit

	wants      wantFilter
	candidates match.List // messages of the backlog that are to be offered, in that order
	offered    slab.ID    // the message whose offer is unanswered
	offerForm  Form
	cancelling int // messages of the backlog that are marked cancelled
	readAhead
}

// Marks on a message in a backlog.
const (
	candidate = 1 << iota // it is in candidates
	probed                // the receiver answered Probed
	cancelled             // CancelSend was called
	previewed             // the receiver may have a preview of it; at the receiver, this is that preview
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
// The caller then sends it and calls Spend, or else calls Flow.Queue.
func (a *Account) Admit(payload int) (Form, int64) {
	if a.Backlogged() {
		return 0, 0
	}
	return a.out.form(payload)
}

// AdmitsShort reports whether Admit would let a message of a few hundred bytes go eagerly, given its Cost.
func (a *Account) AdmitsShort(cost int64) bool { return !a.Backlogged() && a.out.credit >= cost }

// Spare returns the cost of a message above the eager limit if it could go eagerly now all the same, or else zero.
func (a *Account) Spare(payload int) int64 {
	if cost := Cost(payload); !a.Backlogged() && a.out.credit-cost >= a.out.window/8 {
		return cost
	}
	return 0
}

// Spend takes the cost of a message that Admit, AdmitsShort or Spare let through.
func (a *Account) Spend(cost int64) { a.out.credit -= cost }

// Backlogged reports whether any message waits to go to the peer.
func (a *Account) Backlogged() bool { return a.out.backlog.Head != 0 }

// Starving reports whether messages to the peer wait for credit, rather than for room on the wire.
func (a *Account) Starving() bool { return a.out.starving }

// OnOffer reports whether the receiver may be taking a message of a backlog at this moment.
func (f *Flow) OnOffer(message slab.ID) bool {
	return f.Account(f.node(message).Source).out.offered == message
}

// Offering reports whether an answer to any offer or Recall is awaited.
func (f *Flow) Offering() bool {
	for _, a := range f.accounts.All() {
		if a.out.offered != 0 || a.out.recalling {
			return true
		}
	}
	return false
}

// Queue puts a message at the end of the backlog for its destination.
func (f *Flow) Queue(message slab.ID) {
	n := f.node(message)
	a := f.Account(n.Source)
	o := &a.out
	n.Marks = 0
	f.backlogs.Add(&o.backlog, message, n)
	for _, pattern := range [...]match.Key{n.Key, n.As(match.AnyTag)} {
		if o.wants.has(pattern) && f.backlogs.Find(&o.backlog, pattern) == message {
			f.nominate(o, message)
		}
	}
	if o.backlog.Head == message || n.Marks&candidate != 0 {
		f.drain(a)
	}
}

// CancelSend cancels a message of a backlog if it can. Settle gives the outcome, now or after an answer.
func (f *Flow) CancelSend(message slab.ID) {
	n := f.node(message)
	a := f.Account(n.Source)
	o := &a.out
	if n.Marks&cancelled != 0 {
		return
	}
	n.Marks |= cancelled
	o.cancelling++
	switch {
	case o.offered == message:
	case n.Marks&(probed|previewed) != 0:
		f.nominateFirst(o, message)
	default:
		f.settle(o, message, 0)
	}
	f.drain(a)
}

// drain sends what credit and room allow, and then turns to offers.
func (f *Flow) drain(a *Account) {
	o := &a.out
	if o.starving {
		o.starving = false
		f.starvingPeers--
	}
	for message := o.backlog.Head; message != 0; message = o.backlog.Head {
		form, cost := o.form(f.wire.Payload(message))
		if form == 0 {
			o.starving = true
			f.starvingPeers++
			break
		}
		if message == o.offered || f.node(message).Marks&cancelled != 0 || f.isPreviewed(a, message) {
			break
		}
		if !f.wire.Emit(a.peer, message, form) {
			return
		}
		o.credit -= cost
		f.settle(o, message, form)
	}
	if o.starving && !o.reported {
		o.reported = true
		f.wire.Signal(a.peer, Signal{Kind: Starving, Amount: int64(o.grants)})
	}
	if o.starving || o.cancelling > 0 {
		f.offer(a)
	}
}

// settle takes a message out of the backlog. If it was wanted, the next ones with its patterns may be too.
func (f *Flow) settle(o *outbound, message slab.ID, form Form) {
	n := f.node(message)
	wanted := n.Marks&candidate != 0 || o.offered == message
	if o.offered == message {
		o.offered = 0
	}
	if n.Marks&candidate != 0 {
		o.candidates.Remove(f.pool, match.Extra, n)
	}
	if n.Marks&cancelled != 0 {
		o.cancelling--
	}
	f.backlogs.Remove(&o.backlog, n)
	if wanted {
		for _, pattern := range [...]match.Key{n.Key, n.As(match.AnyTag)} {
			if o.wants.has(pattern) {
				f.nominate(o, f.backlogs.Find(&o.backlog, pattern))
			}
		}
	}
	f.wire.Settle(message, form)
}

// giveBack answers a Reclaim.
func (f *Flow) giveBack(a *Account) {
	o := &a.out
	amount := max(0, min(o.credit, o.window-a.base))
	if o.backlog.Head != 0 {
		amount = 0
	}
	o.credit -= amount
	o.window -= amount
	o.full = o.full && amount == 0
	f.wire.Signal(a.peer, Signal{Kind: Return, Amount: amount})
}
