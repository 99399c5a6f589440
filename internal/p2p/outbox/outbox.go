// Package outbox keeps what a rank could not send for lack of room, and says which peer to try next.
//
// Invariants:
//
//  1. Control frames to a peer leave in the order of Send. While any is queued the peer is congested, and no
//     message, envelope or active message may be written to it, since that would pass them.
//  2. A peer to which anything waits to go is in the list of blocked peers, once.
//
// The caller holds the engine's lock. All works in a direct call.
package outbox

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/router"
)

// An Outbox is one rank's.
type Outbox struct {
	Router *router.Router
	// Frames counts the frames that have been written, except through shared memory's Post.
	Frames uint64
	// Unsettled says that some peer may have to be woken to read: it has an urgent frame, or no room.
	Unsettled bool
	// Blocked is the number of peers to which something waits to go.
	Blocked int

	congested   int
	first, last goruntime.Unowned[queue]
	peers       peer.Map[queue]
	requests    *request.Table
}

// Senders are the layers that have frames for a blocked peer.
type Senders uint8

// The senders. Each handler of active messages is FirstHandler shifted left by its ID.
const (
	Protocol Senders = 1 << iota // control frames, or messages of the backlog
	Staging
	FirstHandler
)

type queue struct {
	peer    peer.ID
	waiting Senders // zero unless the peer is in the list
	control match.List
	next    goruntime.Unowned[queue]
}

// A queued control frame lies in the pool of requests.
type queued struct {
	match.Node
	_ uint32
	Control
}

var _ [unsafe.Sizeof(request.Record{}) - unsafe.Sizeof(queued{})]byte

// Init prepares an outbox.
func (o *Outbox) Init(requests *request.Table, r *router.Router) { o.requests, o.Router = requests, r }

// Congested reports whether control frames are queued for a peer.
func (o *Outbox) Congested(to peer.ID) bool { return o.congested > 0 && o.hasQueued(to) }

//go:noinline
func (o *Outbox) hasQueued(to peer.ID) bool {
	q := o.peers.Get(to)
	return q != nil && q.control.Head != 0
}

// Publish sends the frame that the router has reserved.
func (o *Outbox) Publish(urgency transport.Urgency) {
	o.Router.Publish(urgency)
	o.Frames++
	if urgency&^transport.Trivial != transport.Routine {
		o.Unsettled = true
	}
}

// UrgentIf returns Urgent or Routine.
func UrgentIf(urgent bool) transport.Urgency {
	if urgent {
		return transport.Urgent
	}
	return transport.Routine
}

// Send writes a control frame, now or when there is room.
func (o *Outbox) Send(to peer.ID, c *Control) {
	if !o.Congested(to) && o.write(to, c) {
		return
	}
	q := o.block(to, Protocol)
	if q.control.Head == 0 {
		o.congested++
	} else if o.at(q.control.Tail).absorb(c) {
		return
	}
	id, p := o.requests.NewEntry()
	entry := (*queued)(p)
	entry.Control = *c
	q.control.Push(&o.requests.Pool, match.Order, id, &entry.Node)
}

func (o *Outbox) at(id uint32) *queued { return (*queued)(o.requests.Pool.At(id)) }

func (o *Outbox) write(to peer.ID, c *Control) bool {
	h, payload := o.Router.Reserve(to, BodySize, false)
	if h == nil {
		return false
	}
	h.Kind, h.Flags, h.Context, h.Tag, h.ID = c.Kind, c.Flags, c.Context, c.Tag, c.ID
	*(*[BodySize]byte)(payload) = [BodySize]byte(c.Bytes())
	o.Publish(UrgentIf(c.Urgent))
	return true
}

// Retry lists a peer as blocked for some senders. Next returns both when the peer's turn has come.
func (o *Outbox) Retry(to peer.ID, who Senders) { o.block(to, who) }

func (o *Outbox) block(to peer.ID, who Senders) *queue {
	q := o.peers.Get(to)
	if q == nil {
		goruntime.Enter(func() { o.peers.Add(to, &queue{peer: to}) })
		q = o.peers.Get(to)
	}
	if q.waiting == 0 {
		if q.next.Set(nil); o.Blocked == 0 {
			o.first.Set(q)
		} else {
			o.last.Get().next.Set(q)
		}
		o.last.Set(q)
		o.Blocked++
	}
	q.waiting |= who
	o.Unsettled = true
	return q
}

// Next takes the peer that has been blocked longest, and writes its control frames. If all have left, it returns
// the senders, which must try again. If not it returns none, and the peer goes to the end of the list.
func (o *Outbox) Next() (peer.ID, Senders) {
	q := o.first.Get()
	who := q.waiting
	o.first, q.waiting = q.next, 0
	o.Blocked--
	for id := q.control.Head; id != 0; id = q.control.Head {
		entry := o.at(id)
		if !o.write(q.peer, &entry.Control) {
			o.block(q.peer, who)
			return q.peer, 0
		}
		q.control.Remove(&o.requests.Pool, match.Order, &entry.Node)
		if o.requests.FreeEntry(id); q.control.Head == 0 {
			o.congested--
		}
	}
	return q.peer, who
}

// All yields the blocked peers. It needs the runtime.
func (o *Outbox) All(yield func(peer.ID, Senders) bool) {
	for q, left := o.first.Get(), o.Blocked; left > 0 && yield(q.peer, q.waiting); left-- {
		q = q.next.Get()
	}
}
