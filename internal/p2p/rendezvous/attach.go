package rendezvous

import (
	"math/bits"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// By attach, sender and receiver both copy straight between their buffers. They take chunks from one counter in shared
// memory, so either can do it all while the other computes. A request's Transfer is the address of the peer's buffer.
//
// Invariants:
//
//  1. The receiver owns a counter from before it sends Share until Left is zero.
//  2. Next holds the transfer's serial number, so a sender that comes late takes nothing of a later one.
//  3. A chunk that is taken keeps Left above zero until it is copied, so neither request ends under a copy.
//  4. Exactly one side brings Left to zero, and it tells the other.
//  5. A chunk that attach fails to copy is staged instead, and counted when it arrives.

const (
	allCounters = 1<<transport.CopyCounters - 1
	counterUnit = 4 << 10
	// Below this, a second system call costs more than a second core gains.
	smallestChunk = 8 << 10
)

type attaching struct {
	copying      match.List // sends and receives with chunks left to take
	waiting      match.List // receives that need a counter
	freeCounters uint64
	serial       uint32
	counters     *[transport.CopyCounters]transport.CopyCounter
	// CopiesUnderWay counts the copies that are being made without the lock.
	CopiesUnderWay int
}

// HasChunks reports whether CopyChunk may have work.
func (a *attaching) HasChunks() bool { return a.copying.Head != 0 }

// Attaching reports whether any receive is by attach.
func (a *attaching) Attaching() bool { return a.freeCounters != allCounters }

// CanAttach reports whether this rank may copy to and from a peer's private memory. It needs no lock.
func (p *Protocol) CanAttach(id peer.ID) bool {
	return id == p.rank || !p.neverAttach && p.out.Router.Host.CanAttach(id)
}

func (p *Protocol) startAttach(id slab.ID, r *request.Record) {
	if p.freeCounters == 0 {
		r.Stage = request.NeedsCounter
		p.waiting.Push(&p.requests.Pool, match.Order, id, &r.Node)
		return
	}
	r.Counter = uint8(bits.TrailingZeros64(p.freeCounters))
	p.freeCounters &^= 1 << r.Counter
	p.serial++
	r.Stage, r.Serial = request.Copying, p.serial
	c := &p.counters[r.Counter]
	c.Left.Store(r.Length())
	c.Next.Store(uint64(r.Serial) << 32)
	p.copying.Push(&p.requests.Pool, match.Order, id, &r.Node)
	if !p.crowded && r.Source != p.rank && r.Length() >= 2*smallestChunk {
		r.Flags |= request.Shared
		p.out.Send(r.Source, &outbox.Control{Kind: outbox.Share, Flags: r.Counter, ID: r.Remote, Urgent: true, Body: outbox.Body{
			Size: r.Length(), Address: r.Address(), Record: id, Serial: r.Serial,
		}})
	}
}

// joinAttach has the sender copy too.
func (p *Protocol) joinAttach(h *transport.Header, b outbox.Body) {
	r := p.requests.At(h.ID)
	r.Size, r.Transfer, r.Remote, r.Serial, r.Counter = b.Size, b.Address, b.Record, b.Serial, h.Flags
	r.Flags |= request.Shared
	r.Stage, p.partner(r.Source).takesEarlyData = request.Copying, false
	p.copying.Push(&p.requests.Pool, match.Order, h.ID, &r.Node)
}

// endAttach passes a receive's counter on.
func (p *Protocol) endAttach(r *request.Record) {
	p.stopCopying(r)
	p.freeCounters |= 1 << r.Counter
	if id := p.waiting.Head; id != 0 {
		next := p.requests.At(id)
		p.waiting.Remove(&p.requests.Pool, match.Order, &next.Node)
		p.startAttach(id, next)
	}
}

func (p *Protocol) stopCopying(r *request.Record) {
	if r.Stage == request.Copying {
		r.Stage = request.Copied
		p.copying.Remove(&p.requests.Pool, match.Order, &r.Node)
	}
}

func (p *Protocol) counterOf(r *request.Record) *transport.CopyCounter {
	if r.Kind == request.Send {
		return &p.out.Router.Host.CopyCounters(r.Source)[r.Counter]
	}
	return &p.counters[r.Counter]
}

// takeChunk returns the next range of a transfer for this side to copy, which is empty when none is left.
func (p *Protocol) takeChunk(r *request.Record) (from, to int64) {
	chunk := p.chunk
	// A lone transfer is halved, so that both sides work. Several keep both busy with whole ones.
	if r.Flags&request.Shared != 0 && p.Sending+p.Receiving == 1 {
		chunk = min(chunk, max(smallestChunk, (r.Length()+1)/2))
	}
	units := uint64(chunk+counterUnit-1) / counterUnit
	for next := &p.counterOf(r).Next; ; {
		was := next.Load()
		from = int64(uint32(was)) * counterUnit
		if uint32(was>>32) != r.Serial || from >= r.Length() {
			return 0, 0
		}
		if next.CompareAndSwap(was, was+units) {
			return from, min(from+int64(units)*counterUnit, r.Length())
		}
	}
}

// waits reports whether a peer is in a call that has nothing to do but copy.
func (p *Protocol) waits(id peer.ID) bool {
	return p.out.Router.Host.Presence(id).Load() == transport.Waiting
}

// CopyChunk copies a chunk of the oldest transfer that has any left, without the lock. It reports whether it did anything.
func (p *Protocol) CopyChunk(byHelper bool) bool {
	id := p.copying.Head
	// A helper that shares its core with the program leaves the work to a peer that has nothing else to do.
	for byHelper && !p.helperHasItsOwn && id != 0 && p.requests.At(id).Flags&request.Shared != 0 && p.waits(p.requests.At(id).Source) {
		id = p.requests.At(id).Next(match.Order)
		p.out.Unsettled = true
	}
	if id == 0 {
		return false
	}
	r := p.requests.At(id)
	from, to := p.takeChunk(r)
	if to == 0 || to == r.Length() {
		p.stopCopying(r)
	}
	switch sending := r.Kind == request.Send; {
	case to == 0:
	// A sender that may not attach still takes chunks, since the receiver's helper may be leaving them all to it.
	case (!sending || p.CanAttach(r.Source)) && p.copyRange(r, from, to):
		p.countCopied(id, r, to-from)
	case sending:
		p.queuePart(id, r, from, to, false)
	default:
		p.clear(id, r, from, to, rangeOnly)
	}
	return true
}

func (p *Protocol) copyRange(r *request.Record, from, to int64) (copied bool) {
	other, sending := r.Source, r.Kind == request.Send
	local, remote := unsafe.Add(r.Base(), from), uintptr(r.Transfer)+uintptr(from)
	p.CopiesUnderWay++
	p.lock.Unlock()
	if sending {
		copied = p.out.Router.Host.Write(other, local, remote, int(to-from)) == 0
	} else {
		copied = p.out.Router.Host.Read(other, local, remote, int(to-from)) == 0
	}
	p.lock.Lock()
	p.CopiesUnderWay--
	return copied
}

func (p *Protocol) countCopied(id slab.ID, r *request.Record, n int64) {
	switch {
	case p.counterOf(r).Left.Add(-n) != 0:
	case r.Kind == request.Send:
		p.out.Send(r.Source, &outbox.Control{Kind: outbox.Copied, ID: r.Remote})
		p.endSend(id)
	default:
		p.TellDone(r)
		p.endReceive(id, r)
	}
}
