package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// inbound is what a receiver knows of one sender.
type inbound struct {
	window int64
	held   int64  // the cost of its unexpected messages
	owed   int64  // the cost of matched messages that no grant has returned yet
	grants uint32 // how many were sent
	freed  uint64 // all that was owed and has been granted, plus one for each offer taken; see MatchMark

	toldFull    bool  // the latest grant said that the window cannot grow
	reclaiming  bool  // a Reclaim is unanswered
	owedAtVisit int64 // what reclaim last saw, or -1 after a grant; if it is still owed, the sender is idle

	stuck      bool
	stuckAt    uint64  // stuckList.clock when it became so
	prev, next peer.ID // in stuckList

	announced uint64  // the sender knows the pattern of every posted receive up to this Seq
	behind    bool    // and there may be newer ones that it should know
	resume    slab.ID // the receive at which announceRest stopped, if it still has the Seq resumeSeq
	resumeSeq uint64
}

const none = -1

// stuckList holds the senders that lack credit and were given none, the longest-waiting first.
type stuckList struct {
	head, tail peer.ID
	clock      uint64 // ticks whenever a sender becomes stuck
}

func (f *Flow) markStuck(a *Account) {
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
	f.announceRest(a)
	f.reprobe(match.Key{Source: match.Any, Tag: match.Any})
}

func (f *Flow) clearStuck(in *inbound) {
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

// Arrive matches a message that came on credit. It returns the receive, which is no longer posted, and frees the
// message's credit. Or it returns zero, and the caller calls AddUnexpected.
func (f *Flow) Arrive(envelope match.Key, cost int64) (receive slab.ID) {
	goruntime.InlineOuter(func() {
		if f.probeResults > 0 {
			f.dropProbeResults(envelope)
		}
		if receive = f.posted.Take(envelope); receive != 0 {
			f.release(f.Account(envelope.Source), cost)
		}
	})
	return receive
}

// Empty reports whether the rank is Calm and has no receive posted. A receive that is posted then gets the next
// message that it matches, so it can take that without being posted, and call Release.
func (f *Flow) Empty() bool { return f.Calm() && f.posted.Head == 0 }

// Release frees the credit of such a message.
func (f *Flow) Release(from peer.ID, cost int64) {
	goruntime.InlineOuter(func() { f.release(f.Account(from), cost) })
}

// OldestPosted returns the first of the receives, which are chained by match.Order, or zero if a shortcut must not be
// taken. A run of messages of which each matches the next receive can then skip Arrive, and end with ArrivedInOrder.
func (f *Flow) OldestPosted() slab.ID {
	if f.probeResults != 0 {
		return 0
	}
	return f.posted.Oldest()
}

// ArrivedInOrder takes out the receives before next, whose Seq the caller has zeroed, and frees their messages' credit.
func (f *Flow) ArrivedInOrder(next slab.ID, from peer.ID, cost int64) {
	f.posted.DropBefore(next)
	f.Release(from, cost)
}

// Calm reports whether no message is unexpected or known to be stuck at its sender, so that no probe can find any.
func (f *Flow) Calm() bool {
	return f.unexpected.Head|f.previews.Head == 0 && f.stuck.head == none && f.probeResults == 0
}

// AddUnexpected keeps a message that no receive matched.
func (f *Flow) AddUnexpected(message slab.ID, cost int64) {
	n := f.node(message)
	n.Marks = 0
	if f.index.Add(&f.unexpected, message, n); f.blocked.asleep.Head != 0 {
		f.makeDue(n.Key)
	}
	f.Account(n.Source).in.held += cost
	f.held += cost
	f.peakHeld = max(f.peakHeld, f.held)
}

// FindUnexpected returns the oldest unexpected message that a pattern matches, or zero.
func (f *Flow) FindUnexpected(pattern match.Key) slab.ID {
	if f.unexpected.Head|f.previews.Head == 0 {
		return 0
	}
	return f.findHeld(pattern)
}

func (f *Flow) findHeld(pattern match.Key) slab.ID {
	if message := f.index.Find(&f.unexpected, pattern); message != 0 || f.previews.Head == 0 {
		return message
	}
	return f.findPreview(pattern)
}

// OldestUnexpected returns the first of the unexpected messages, which are chained by match.Order.
func (f *Flow) OldestUnexpected() slab.ID { return f.unexpected.Head }

// TakeUnexpected undoes AddUnexpected, and frees the message's credit.
func (f *Flow) TakeUnexpected(message slab.ID, cost int64) {
	n := f.node(message)
	if n.Marks&previewed != 0 {
		f.takePreview(message)
		return
	}
	f.index.Remove(&f.unexpected, n)
	a := f.Account(n.Source)
	a.in.held -= cost
	f.held -= cost
	f.release(a, cost)
}

// Post queues a receive for which FindUnexpected found nothing.
func (f *Flow) Post(receive slab.ID, n *match.Node) {
	goruntime.InlineOuter(func() {
		if f.posted.Add(receive, n); f.stuck.head != none {
			f.announceNew(n)
		}
	})
}

// CancelReceive cancels a posted receive. Senders need not know: an offer for it is refused.
func (f *Flow) CancelReceive(n *match.Node) { f.posted.Remove(n) }

// announceNew tells the stuck senders that could match it about a new receive.
func (f *Flow) announceNew(n *match.Node) {
	first := n.Source
	if first == match.Any {
		first = f.stuck.head
	}
	for a := f.accounts.Get(first); a != nil && a.in.stuck; a = f.accounts.Get(a.in.next) {
		if a.in.behind = a.in.behind || f.wire.Congested(a.peer); !a.in.behind {
			f.announce(a, n)
		}
		if n.Source != match.Any {
			return
		}
	}
}

// announceRest tells a stuck sender the patterns that it does not know. It stops when the wire is full,
// since a queue of them for each sender would grow without bound.
func (f *Flow) announceRest(a *Account) {
	in := &a.in
	if !in.stuck || !in.behind {
		return
	}
	receive := in.resume
	if n := (*match.Node)(f.pool.Lookup(receive)); receive == 0 || n == nil || n.Seq != in.resumeSeq {
		receive = f.posted.After(in.announced)
	}
	for in.resume = 0; receive != 0; {
		n := f.node(receive)
		if n.Source == a.peer || n.Source == match.Any {
			if f.wire.Congested(a.peer) {
				in.resume, in.resumeSeq = receive, n.Seq
				return
			}
			f.announce(a, n)
		}
		in.announced, receive = n.Seq, n.Next(match.Order)
	}
	in.behind = false
}

func (f *Flow) announce(a *Account, n *match.Node) {
	in := &a.in
	// If nothing that was announced still waits, the sender may empty its filter.
	fresh := f.node(f.posted.Head).Seq > in.announced && len(f.probes) == 0
	in.announced = n.Seq
	f.wire.Signal(a.peer, Signal{Kind: Want, Context: n.Context, Tag: n.Tag, Flag: fresh, Amount: f.unlent})
}
