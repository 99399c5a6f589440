package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// inbound is what a receiver knows of one sender.
type inbound struct {
	owed   int64 // freed, and not yet granted
	window int64
	held   int64
	grants uint32
	freed  uint64 // owed until it was granted, plus one for each offer taken

	toldFull   bool
	reclaiming bool
	idleMark   int64 // changes whenever the sender's messages are matched

	stuck      bool
	stuckAt    uint64  // stuckList.clock when it became so
	prev, next peer.ID // in stuckList

	asked     uint64 // the sender knows the pattern of every posted receive up to this age
	behind    bool   // and there may be newer ones that it should know
	resume    slab.ID
	resumeSeq uint64
}

const none = -1

// stuckList holds the senders that lack credit and were given none, the longest-waiting first.
type stuckList struct {
	head, tail peer.ID
	clock      uint64
}

func (f *Flow) stick(a *Account) {
	in := &a.in
	f.stuck.clock++
	in.stuck, in.stuckAt, in.behind = true, f.stuck.clock, true
	in.prev, in.next = f.stuck.tail, none
	if in.prev == none {
		f.stuck.head = a.peer
	} else {
		f.accounts.Get(in.prev).in.next = a.peer
	}
	f.stuck.tail = a.peer
	f.ask(a)
	f.wire.Reprobe()
}

func (f *Flow) unstick(in *inbound) {
	in.stuck = false
	if in.prev == none {
		f.stuck.head = in.next
	} else {
		f.accounts.Get(in.prev).in.next = in.next
	}
	if in.next == none {
		f.stuck.tail = in.prev
	} else {
		f.accounts.Get(in.next).in.prev = in.prev
	}
}

// Arrive matches a message that came on credit. It returns the receive, which is no longer posted, and the
// caller calls Release; or zero, and the caller calls AddUnexpected.
func (f *Flow) Arrive(envelope match.Key) slab.ID {
	if f.sightings > 0 {
		f.unsight(envelope)
	}
	receive, n := f.posted.Find(envelope)
	if receive != 0 {
		f.posted.Remove(n)
	}
	return receive
}

// AddUnexpected keeps a message that no receive matched.
func (f *Flow) AddUnexpected(message slab.ID, cost int64) {
	n := f.node(message)
	f.index.Add(&f.unexpected, message, n)
	f.Account(n.Source).in.held += cost
	f.held += cost
	f.peakHeld = max(f.peakHeld, f.held)
}

// FindUnexpected returns the oldest unexpected message that a pattern matches, or zero.
func (f *Flow) FindUnexpected(pattern match.Key) slab.ID {
	if f.unexpected.Head == 0 {
		return 0
	}
	return f.index.Find(&f.unexpected, pattern)
}

// OldestUnexpected returns the first of the unexpected messages, which are chained by match.Order.
func (f *Flow) OldestUnexpected() slab.ID { return f.unexpected.Head }

// TakeUnexpected undoes AddUnexpected, and frees the message's credit.
func (f *Flow) TakeUnexpected(message slab.ID, cost int64) {
	n := f.node(message)
	f.index.Remove(&f.unexpected, n)
	a := f.Account(n.Source)
	a.in.held -= cost
	f.held -= cost
	f.release(a, cost)
}

// Post queues a receive for which FindUnexpected found nothing.
func (f *Flow) Post(receive slab.ID, n *match.Node) {
	f.posted.Add(receive, n)
	if f.stuck.head != none {
		f.announce(n)
	}
}

// Calm reports whether no message is unexpected and no sender stuck, so that FindUnexpected and Post come down to adding to Posted.
func (f *Flow) Calm() bool { return f.unexpected.Head == 0 && f.stuck.head == none }

// Posted returns the queue of receives.
func (f *Flow) Posted() *match.Receives { return &f.posted }

// Idle reports whether a receive posted now would take the next message that it matches, and Arrive would do no more.
func (f *Flow) Idle() bool { return f.Calm() && f.posted.Head == 0 && f.sightings == 0 }

// OldestPosted returns the oldest receive, if Arrive would do no more than take it off the head of the queue.
func (f *Flow) OldestPosted() slab.ID {
	if f.sightings != 0 || !f.posted.Plain() {
		return 0
	}
	return f.posted.Head
}

// Unpost cancels a posted receive. Senders need not know: an offer for it is refused.
func (f *Flow) Unpost(n *match.Node) { f.posted.Remove(n) }

// announce tells the stuck senders that could match it about a new receive.
func (f *Flow) announce(n *match.Node) {
	first := n.Source
	if first == match.Any {
		first = f.stuck.head
	}
	for a := f.accounts.Get(first); a != nil && a.in.stuck; a = f.accounts.Get(a.in.next) {
		if a.in.behind = a.in.behind || f.wire.Congested(a.peer); !a.in.behind {
			f.want(a, n)
		}
		if n.Source != match.Any {
			return
		}
	}
}

// ask tells a stuck sender the patterns that it does not know. It stops when the wire is full, since a
// queue of them for each sender would grow without bound.
func (f *Flow) ask(a *Account) {
	in := &a.in
	if !in.stuck || !in.behind {
		return
	}
	receive := in.resume
	if n := (*match.Node)(f.pool.Lookup(receive)); receive == 0 || n == nil || n.Seq != in.resumeSeq {
		receive = f.posted.After(in.asked)
	}
	for in.resume = 0; receive != 0; {
		n := f.node(receive)
		if n.Source == a.peer || n.Source == match.Any {
			if f.wire.Congested(a.peer) {
				in.resume, in.resumeSeq = receive, n.Seq
				return
			}
			f.want(a, n)
		}
		in.asked, receive = n.Seq, n.Next(match.Order)
	}
	in.behind = false
}

func (f *Flow) want(a *Account, n *match.Node) {
	in := &a.in
	fresh := f.node(f.posted.Head).Seq > in.asked && len(f.lookouts) == 0
	in.asked = n.Seq
	f.wire.Signal(a.peer, Signal{Kind: Want, Context: n.Context, Tag: n.Tag, Flag: fresh})
}
