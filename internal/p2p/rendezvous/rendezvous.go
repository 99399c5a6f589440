// Package rendezvous moves the bytes of a message whose envelope has been matched.
//
// Only the receiver knows both layouts, so it picks the method: staging, in which the sender copies the bytes into frames
// (staging.go); attach, in which both copy straight between their buffers (attach.go); or pulling by RDMA (pull.go).
//
// Invariants:
//
//  1. A send is counted in Sending from the departure of its envelope until its buffer is free. A receive is counted
//     in Receiving from Fetch until its bytes are in place.
//  2. No frame names a request that has been concluded, and no peer touches its buffer.
//
// The caller holds the engine's lock. All works in a direct call, unless it says otherwise.
package rendezvous

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Config describes a rank.
type Config struct {
	Rank peer.ID
	// Copy is the setting: "attach" or "staging" forces that method.
	Copy string
	// Chunk is how much is copied before other work gets a turn.
	Chunk int
	// Crowding is the number of ranks for each core.
	Crowding float64
	// SpareCores says that the helper has a core of its own.
	SpareCores bool
}

// A Protocol is one rank's.
type Protocol struct {
	Sending, Receiving int
	Staged, Attached   request.Traffic // as received
	// Unattended is set while receives are matched for a program that will compute, and not wait for them.
	Unattended bool

	rank                     peer.ID
	chunk                    int64
	crowding                 float64
	neverAttach, onlyAttach  bool
	crowded, helperHasItsOwn bool

	lock     *spinlock.Mutex
	requests *request.Table
	out      *outbox.Outbox
	peers    peer.Map[partner]
	attaching
	pulling
	loans map[slab.ID]func()
}

// A partner is a peer with which there has been a rendezvous.
type partner struct {
	parts match.List // of sends to it that are being staged
	// takesEarlyData says that it matched the last send on arrival and chose staging, so it is likely to again.
	takesEarlyData bool
	earlyDataFor   slab.ID // the receive that takes its early data
	staging        int     // receives from it that are being staged
	meter          meter
}

// Init prepares a protocol.
func (p *Protocol) Init(c Config, lock *spinlock.Mutex, requests *request.Table, out *outbox.Outbox) {
	p.lock, p.requests, p.out = lock, requests, out
	p.rank, p.chunk, p.crowding, p.crowded = c.Rank, int64(c.Chunk), c.Crowding, c.Crowding > 1
	p.neverAttach, p.onlyAttach, p.helperHasItsOwn = c.Copy == "staging", c.Copy == "attach", c.SpareCores
	p.freeCounters, p.counters = allCounters, out.Router.Host.CopyCounters(c.Rank)
	p.initPulling()
}

func (p *Protocol) partner(id peer.ID) *partner {
	if known := p.peers.Get(id); known != nil {
		return known
	}
	goruntime.Enter(func() { p.peers.Add(id, &partner{meter: meter{crowding: p.crowding}}) })
	return p.peers.Get(id)
}

// Describe returns the payload of a send's envelope. Only one that is sure to be kept, as an offer is not, may carry a registration.
func (p *Protocol) Describe(id slab.ID, r *request.Record, sure bool) outbox.Body {
	b := outbox.Body{Size: r.Size, Address: r.Address()}
	if sure && r.Flags&request.Gapped == 0 && p.Pulls(r.Source, r.Size) {
		goruntime.Enter(func() { p.registerEarly(id, r, &b) })
	}
	return b
}

// AwaitReceiver follows the departure of an envelope, or of a synchronous message.
func (p *Protocol) AwaitReceiver(r *request.Record) {
	r.Stage, r.Transfer = request.Sent, 0
	p.Sending++
}

// Fetch starts to move the bytes of a matched envelope. onArrival says that early data may be right behind it.
func (p *Protocol) Fetch(id slab.ID, r *request.Record, envelope *outbox.Body, onArrival bool) {
	if r.Length() == 0 {
		p.TellDone(r)
		p.requests.Conclude(id, r)
		return
	}
	if p.Receiving++; p.requests.Observer != nil {
		goruntime.Enter(func() { p.requests.Observer.Fetching() })
	}
	contiguous := envelope.Address != 0 && r.Flags&request.Gapped == 0
	if contiguous && p.Pulls(r.Source, r.Length()) {
		goruntime.Enter(func() { p.startPull(id, r, envelope) })
		return
	}
	switch p.pickMethod(r, contiguous) {
	case attach:
		p.Attached.Add(r.Length())
		r.Transfer = envelope.Address
		p.startAttach(id, r)
	case streaming:
		r.Flags |= request.Streaming
		fallthrough
	default:
		p.Staged.Add(r.Length())
		p.startStaging(id, r, onArrival)
	}
}

// TellDone tells the sender of a received message that nothing more is needed of it.
func (p *Protocol) TellDone(r *request.Record) {
	p.out.Send(r.Source, &outbox.Control{Kind: outbox.Done, ID: r.Remote})
}

// Handle takes a frame of this package's.
func (p *Protocol) Handle(h *transport.Header, payload []byte) {
	switch h.Kind {
	case outbox.Data:
		p.unstage(h.ID, int(h.Offset()), payload)
		p.stageInReturn(h.Source)
	case outbox.EarlyData:
		if id := p.earlyDataFor(h.Source); id != 0 {
			p.unstage(id, int(h.Offset()), payload)
		}
	case outbox.Done:
		b := outbox.ReadBody(payload)
		p.endSend(h.ID)
		for _, id := range b.MoreDone()[:h.Flags] {
			p.endSend(id)
		}
	case outbox.Cancelled:
		p.requests.At(h.ID).Flags |= request.Cancelled
		p.endSend(h.ID)
	case outbox.Clear:
		p.cleared(h, outbox.ReadBody(payload))
	case outbox.Share:
		p.joinAttach(h, outbox.ReadBody(payload))
	case outbox.Copied:
		p.endReceive(h.ID, p.requests.At(h.ID))
	case outbox.Moved:
		goruntime.Enter(func() {
			p.deregisterSend(h.ID)
			p.requests.UseCopy(h.ID, p.requests.At(h.ID))
		})
	default:
		goruntime.Enter(func() { p.handlePull(h, payload) })
	}
}

// endSend concludes a send that its receiver knew of.
func (p *Protocol) endSend(id slab.ID) {
	r := p.requests.At(id)
	p.stopCopying(r)
	p.Sending--
	if other := p.peers.Get(r.Source); other != nil && other.meter.outlasted {
		other.meter.sendEnded(r.Size, p.Sending > 0, goruntime.Now())
	}
	if len(p.registrations) > 0 {
		goruntime.Enter(func() { p.deregisterSend(id) })
	}
	p.requests.Conclude(id, r)
}

// endReceive concludes a receive whose bytes are all in place.
func (p *Protocol) endReceive(id slab.ID, r *request.Record) {
	used := staging
	switch {
	case r.Stage != request.Staging:
		used = attach
		p.endAttach(r)
	case r.Flags&request.Pulled != 0:
		p.TellDone(r)
	default:
		if p.partner(r.Source).staging--; r.Flags&request.Streaming != 0 {
			used = streaming
		}
	}
	if r.Flags&request.Timed != 0 {
		p.partner(r.Source).meter.end(r.Length(), used, p.Sending > 0, goruntime.Now())
	}
	p.Receiving--
	p.requests.Conclude(id, r)
}
