package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// Each message that is taken from deep in a backlog costs a round trip. So when a receiver asks for the neighbour of the
// last one that it took, the sender reads ahead: before the offer it sends previews, which are copies of the next small
// messages in that direction. The receiver caches them in the part of its pool that is not lent, and may drop any.
//
// Invariants:
//
//  1. A previewed message is the oldest of its context and tag in the backlog, and stays there until the receiver
//     says TakenAhead or Recalled. So a sender that has to send, offer or cancel one first sends Recall.
//  2. Only a new receive for one tag takes a preview, and only if no unexpected message or posted receive comes first.
//
// No receive waits for a preview, so they play no part in finding a message at all.

const mostPreviews = 64

// readAhead is what a sender knows of its previews at one receiver.
type readAhead struct {
	previewed match.List // by the chain match.Spare
	beside    [2]slab.ID // the older and newer neighbours of the last message that was taken; only for comparing
	depth     int        // of the last batch
	room      int64      // for previews, as of the last Want
	recalling bool
}

// previews is a receiver's cache.
type previews struct {
	match.List
	index match.Envelopes
}

// taken settles a message that the receiver has taken out of its turn.
func (f *Flow) taken(o *outbound, message slab.ID, form Form) {
	n := f.node(message)
	o.beside = [2]slab.ID{n.Previous(match.Order), n.Next(match.Order)}
	f.settle(o, message, form)
}

// sendPreviews comes before the offer of a message.
func (f *Flow) sendPreviews(a *Account, message slab.ID) {
	o := &a.out
	backward := message == o.beside[0]
	if !backward && message != o.beside[1] || o.previewed.Head != 0 || o.recalling || o.candidates.Tail != message {
		return
	}
	o.depth = min(2*o.depth+2, mostPreviews)
	for left, room := o.depth, o.room; left > 0; left-- {
		if backward {
			message = f.node(message).Previous(match.Order)
		} else {
			message = f.node(message).Next(match.Order)
		}
		if message == 0 {
			return
		}
		n, payload := f.node(message), f.wire.Payload(message)
		if room -= Cost(payload); room < 0 || payload < 0 || payload > smallPayload || n.Marks != 0 ||
			f.backlogs.Find(&o.backlog, n.Key) != message || !f.wire.Emit(a.peer, message, Preview|Eager) {
			return
		}
		n.Marks |= previewed
		o.previewed.Push(f.pool, match.Spare, message, n)
	}
}

// isPreviewed reports whether a message must stay where it is for now, and then asks for it back.
func (f *Flow) isPreviewed(a *Account, message slab.ID) bool {
	if f.node(message).Marks&previewed == 0 {
		return false
	}
	if !a.out.recalling {
		a.out.recalling = true
		f.wire.Signal(a.peer, Signal{Kind: Recall})
	}
	return true
}

func (f *Flow) endPreview(o *outbound, message slab.ID) {
	n := f.node(message)
	n.Marks &^= previewed
	o.previewed.Remove(f.pool, match.Spare, n)
}

func (f *Flow) recalled(o *outbound) {
	for o.recalling, o.depth = false, 0; o.previewed.Head != 0; {
		f.endPreview(o, o.previewed.Head)
	}
}

// HasRoomForPreview reports whether one of a cost may be stored. AddPreview then follows.
func (f *Flow) HasRoomForPreview(cost int64) bool { return cost <= f.unlent }

// AddPreview keeps a preview. FindUnexpected and TakeUnexpected serve it like any unexpected message.
func (f *Flow) AddPreview(message slab.ID, cost int64) {
	n := f.node(message)
	n.Marks = previewed
	f.previews.index.Add(&f.previews.List, message, n)
	f.unlent -= cost
	f.held += cost
	f.peakHeld = max(f.peakHeld, f.held)
}

func (f *Flow) findPreview(pattern match.Key) slab.ID {
	if pattern.Tag == match.Any {
		return 0
	}
	message := f.previews.index.Find(&f.previews.List, pattern)
	if message != 0 {
		if receive, _ := f.posted.Find(f.node(message).Key); receive != 0 {
			return 0
		}
	}
	return message
}

// removePreview returns the sender's record.
func (f *Flow) removePreview(message slab.ID) slab.ID {
	original, cost := f.wire.Original(message)
	f.previews.index.Remove(&f.previews.List, f.node(message))
	f.unlent += cost
	f.held -= cost
	return original
}

func (f *Flow) takePreview(message slab.ID) {
	a := f.Account(f.node(message).Source)
	a.in.freed++
	f.wire.Signal(a.peer, Signal{Kind: TakenAhead, Amount: int64(f.removePreview(message))})
}

// dropPreviews drops those from a sender, which may be match.Any.
func (f *Flow) dropPreviews(from int32) {
	for message, next := f.previews.Head, slab.ID(0); message != 0; message = next {
		n := f.node(message)
		if next = n.Next(match.Order); from == n.Source || from == match.Any {
			f.removePreview(message)
			f.wire.Drop(message)
		}
	}
}
