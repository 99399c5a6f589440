package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A wantFilter remembers in one word which patterns a receiver may be waiting for. A false hit costs one
// refused offer.
type wantFilter uint64

func (w wantFilter) has(pattern match.Key) bool { return w != 0 && w>>(pattern.Hash()>>26)&1 != 0 }
func (w *wantFilter) add(pattern match.Key)     { *w |= 1 << (pattern.Hash() >> 26) }

func (f *Flow) wanted(a *Account, s Signal) {
	o := &a.out
	pattern := match.Key{Context: s.Context, Source: a.peer, Tag: s.Tag}
	if s.Flag {
		o.wants = 0
	}
	o.wants.add(pattern)
	o.room = s.Amount
	f.nominate(o, f.backlogs.Find(&o.backlog, pattern))
}

// nominate makes a message, if there is one, a candidate for an offer.
func (f *Flow) nominate(o *outbound, message slab.ID) {
	if message == 0 {
		return
	}
	if n := f.node(message); n.Marks&candidate == 0 {
		n.Marks |= candidate
		o.candidates.Push(f.pool, match.Extra, message, n)
	}
}

func (f *Flow) nominateFirst(o *outbound, message slab.ID) {
	n := f.node(message)
	if n.Marks&candidate != 0 {
		o.candidates.Remove(f.pool, match.Extra, n)
	}
	n.Marks |= candidate
	o.candidates.PushFront(f.pool, match.Extra, message, n)
}

func (f *Flow) oldestOfContext(o *outbound, n *match.Node) slab.ID {
	return f.backlogs.Find(&o.backlog, n.As(match.AnyTag))
}

// offer shows the receiver the next candidate, unless an answer is awaited.
func (f *Flow) offer(a *Account) {
	o := &a.out
	message := o.candidates.Head
	if message == 0 || o.offered != 0 || f.isPreviewed(a, message) {
		return
	}
	f.sendPreviews(a, message)
	n := f.node(message)
	form := Offer | Envelope
	if payload := f.wire.Payload(message); payload >= 0 && payload <= smallPayload {
		form = Offer | Eager
	}
	if f.oldestOfContext(o, n) == message {
		form |= First
	}
	if n.Marks&cancelled != 0 {
		form |= Final
	}
	if f.wire.Emit(a.peer, message, form) {
		n.Marks &^= candidate
		o.candidates.Remove(f.pool, match.Extra, n)
		o.offered, o.offerForm = message, form
	}
}

func (f *Flow) answered(o *outbound, answer Kind) {
	message := o.offered
	n := f.node(message)
	if answer == Probed {
		n.Marks |= probed
	}
	switch withdrawn := n.Marks&cancelled != 0; {
	case answer == Taken:
		f.taken(o, message, o.offerForm)
	case withdrawn && (o.offerForm&Final != 0 || n.Marks&probed == 0):
		f.settle(o, message, 0)
	case withdrawn:
		o.offered = 0
		f.nominateFirst(o, message)
	case answer == Earlier:
		// Both go first, so that this message is not offered again for every other candidate's sake.
		o.offered = 0
		f.nominateFirst(o, message)
		f.nominateFirst(o, f.oldestOfContext(o, n))
	default:
		o.offered = 0
	}
}

// Offered answers an offer, and returns the receive that takes it, if any. That receive is no longer posted.
func (f *Flow) Offered(message Message, form Form) slab.ID {
	receive, n := f.posted.Find(message.Key)
	answer := Refused
	switch {
	case receive == 0:
		if form&Final == 0 && len(f.probes) > 0 && f.showToProbes(message, form&First != 0) {
			answer = Probed
		}
	case n.Tag == match.Any && form&First == 0:
		answer, receive = Earlier, 0
	default:
		answer = Taken
		f.posted.Remove(n)
		f.Account(message.Source).in.freed++
	}
	if f.probeResults > 0 && (answer == Taken || form&Final != 0) {
		f.dropProbeResults(message.Key)
	}
	f.wire.Signal(message.Source, Signal{Kind: answer})
	return receive
}
