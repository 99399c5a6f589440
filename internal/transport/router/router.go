// Package router sends each frame through shared memory or over the network, and polls both for what arrives.
//
// Frames keep their order between each pair of ranks. The engine may call Sleep and Wake from any goroutine, and calls
// the rest under its lock. Only Sleep blocks. All but Trim and Close work in a direct call from C: shared memory needs
// no runtime, and the network is called only inside goruntime.Enter.
package router

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// A Router is one rank's way to all others.
type Router struct {
	// Host reaches the ranks that share memory with this one. It also has attach, the collective region and the doorbells.
	Host *shm.Transport
	// Network is nil in a job on one host. The engine calls it for large messages, inside goruntime.Enter.
	Network transport.Network

	// The peers that Host reaches are all in local. A range of them, usually all, can be told without a look-up.
	first, count uint32
	draftRemote  bool // the reserved frame is the network's
	corked       bool
	armed        [2]bool // by transport.Sleeper: it waits for frames
	state        *transport.State
	input
	local peer.Map[struct{}]
}

// New returns a router for a job on one host.
func New(host *shm.Transport) *Router {
	return &Router{Host: host, count: 1 << 31, state: &transport.State{MaxPayload: host.MaxPayload()}}
}

// WithNetwork returns a router that owns the network, and uses it for all peers but the local ones. Those are in
// rising order, and include this rank.
func WithNetwork(host *shm.Transport, local []peer.ID, network transport.Network) *Router {
	r := &Router{Host: host, Network: network, state: network.State(), first: uint32(local[0])}
	r.alone = len(local) == 1
	for _, id := range local {
		if r.local.Add(id, &struct{}{}); uint32(id) == r.first+r.count {
			r.count++
		}
	}
	return r
}

// Networked reports whether there is a network.
func (r *Router) Networked() bool { return r.Network != nil }

// Remote reports whether frames to a peer go over the network.
func (r *Router) Remote(id peer.ID) bool {
	return uint32(id)-r.first >= r.count && !r.isLocal(id)
}

//go:noinline
func (r *Router) isLocal(id peer.ID) bool { return r.local.Get(id) != nil }

// MaxPayload returns the longest payload that Reserve accepts.
func (r *Router) MaxPayload() int { return min(r.Host.MaxPayload(), r.state.MaxPayload) }

// Dedicated reports whether the peer has a channel of its own to this rank, which bulk frames need to be fast.
func (r *Router) Dedicated(id peer.ID) bool { return r.Remote(id) || r.Host.Dedicated(id) }

// Reserve returns a frame to fill in place, or nil when there is no room. Publish must follow.
// A bulk frame is one of many that carry a large message.
//
// For a remote peer both calls enter the runtime, so one goruntime.Enter around the two is cheaper.
func (r *Router) Reserve(to peer.ID, n int, bulk bool) (*transport.Header, []byte) {
	if r.Remote(to) {
		return r.reserveRemote(to, n)
	}
	return r.Host.Reserve(to, n, bulk)
}

func (r *Router) reserveRemote(to peer.ID, n int) (h *transport.Header, payload []byte) {
	goruntime.Enter(func() { h, payload = r.Network.Reserve(to, n) })
	r.draftRemote = h != nil
	r.corked = r.corked && h != nil
	return h, payload
}

// Cork adds transport.More to the next frame for the network, unless that finds no room.
func (r *Router) Cork() { r.corked = true }

// Publish sends the reserved frame. The urgency may include transport.Trivial.
func (r *Router) Publish(urgency transport.Urgency) {
	if r.draftRemote {
		r.publishRemote(urgency)
	} else {
		r.Host.Publish(urgency &^ transport.Trivial)
	}
}

func (r *Router) publishRemote(urgency transport.Urgency) {
	if r.corked {
		urgency |= transport.More
	}
	r.draftRemote, r.corked = false, false
	goruntime.Enter(func() { r.Network.Publish(urgency) })
}

// PublishPart sends a reserved bulk frame, but may wake no one until Flush, which must follow the last.
func (r *Router) PublishPart() {
	if r.draftRemote {
		r.publishRemote(transport.Urgent)
	} else {
		r.Host.PublishPart()
	}
}

// Flush follows the last PublishPart to a peer.
func (r *Router) Flush(to peer.ID) {
	if !r.Remote(to) {
		r.Host.Flush(to)
	}
}

// Drained reports whether every published frame has left, apart from trivial ones.
func (r *Router) Drained() bool { return r.state.Unsent == 0 }

// Nudge sends what the network has held back, and wakes the peers on this host that have left urgent frames unread or
// have no room. It reports whether it should be called again in a moment.
func (r *Router) Nudge() bool {
	again := r.Networked() && r.flushNetwork()
	return r.Host.Nudge() || again
}

func (r *Router) flushNetwork() (again bool) {
	if r.state.Work != transport.Idle {
		goruntime.Enter(func() { again = r.Network.Flush() })
	}
	r.state.Due.Store(true)
	return again
}

// Trim gives back memory that was not needed since the last call, and reports whether a later call could give more.
func (r *Router) Trim() bool {
	more := r.Networked() && r.Network.Trim()
	return r.Host.Trim() || more
}

// Close closes the network.
func (r *Router) Close() {
	if r.Networked() {
		r.Network.Close()
	}
}
