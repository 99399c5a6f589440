package credit

import (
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
	stuckAt    uint64 // stuckList.clock when it became so
	prev, next int32  // in stuckList

	asked     uint64 // the sender knows the pattern of every posted receive up to this age
	behind    bool   // and there may be newer ones that it should know
	resume    slab.ID
	resumeSeq uint64
}

const none = -1

// stuckList holds the senders that lack credit and were given none, the longest-waiting first.
type stuckList struct {
	head, tail int32
	clock      uint64
}

func (f *Flow) stick(peer int32) {
	in := &f.from[peer]
	f.stuck.clock++
	in.stuck, in.stuckAt, in.behind = true, f.stuck.clock, true
	in.prev, in.next = f.stuck.tail, none
	if in.prev == none {
		f.stuck.head = peer
	} else {
		f.from[in.prev].next = peer
	}
	f.stuck.tail = peer
	f.ask(peer)
	f.wire.Reprobe()
}

func (f *Flow) unstick(in *inbound) {
	in.stuck = false
	if in.prev == none {
		f.stuck.head = in.next
	} else {
		f.from[in.prev].next = in.next
	}
	if in.next == none {
		f.stuck.tail = in.prev
	} else {
		f.from[in.next].prev = in.prev
	}
}

// Arrive matches a message that came on credit. It returns the receive, which is no longer posted, and the
// caller calls Release; or zero, and the caller calls Hold.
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

// Hold keeps a message that no receive matched.
func (f *Flow) Hold(message slab.ID, cost int64) {
	n := f.node(message)
	f.index.Add(&f.arrived, message, n)
	f.from[n.Source].held += cost
	f.held += cost
	f.peakHeld = max(f.peakHeld, f.held)
}

// Find returns the oldest held message that a pattern matches, or zero.
func (f *Flow) Find(pattern match.Key) slab.ID {
	if f.arrived.Head == 0 {
		return 0
	}
	return f.index.Find(&f.arrived, pattern)
}

// Oldest returns the first of the held messages, which are chained by match.Order.
func (f *Flow) Oldest() slab.ID { return f.arrived.Head }

// Take undoes Hold, and frees the message's credit.
func (f *Flow) Take(message slab.ID, cost int64) {
	n := f.node(message)
	f.index.Remove(&f.arrived, n)
	f.from[n.Source].held -= cost
	f.held -= cost
	f.Release(n.Source, cost)
}

// Post queues a receive for which Find found nothing.
func (f *Flow) Post(receive slab.ID, n *match.Node) {
	f.posted.Add(receive, n)
	if f.stuck.head != none {
		f.announce(n)
	}
}

// Calm reports whether no message is held or stuck, so that Find and Post come down to adding to Posted.
func (f *Flow) Calm() bool { return f.arrived.Head == 0 && f.stuck.head == none }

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
	peer := n.Source
	if peer == match.Any {
		peer = f.stuck.head
	}
	for ; peer != none && f.from[peer].stuck; peer = f.from[peer].next {
		in := &f.from[peer]
		if in.behind = in.behind || f.wire.Congested(peer); !in.behind {
			f.want(peer, n)
		}
		if n.Source != match.Any {
			return
		}
	}
}

// ask tells a stuck sender the patterns that it does not know. It stops when the wire is full, since a
// queue of them for each sender would grow without bound.
func (f *Flow) ask(peer int32) {
	in := &f.from[peer]
	if !in.stuck || !in.behind {
		return
	}
	receive := in.resume
	if n := (*match.Node)(f.pool.Lookup(receive)); receive == 0 || n == nil || n.Seq != in.resumeSeq {
		receive = f.posted.After(in.asked)
	}
	for in.resume = 0; receive != 0; {
		n := f.node(receive)
		if n.Source == peer || n.Source == match.Any {
			if f.wire.Congested(peer) {
				in.resume, in.resumeSeq = receive, n.Seq
				return
			}
			f.want(peer, n)
		}
		in.asked, receive = n.Seq, n.Next(match.Order)
	}
	in.behind = false
}

func (f *Flow) want(peer int32, n *match.Node) {
	in := &f.from[peer]
	fresh := f.node(f.posted.Head).Seq > in.asked && len(f.lookouts) == 0
	in.asked = n.Seq
	f.wire.Signal(peer, Signal{Kind: Want, Context: n.Context, Tag: n.Tag, Flag: fresh})
}
