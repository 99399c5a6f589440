package rendezvous

import (
	"fmt"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Over a network with RDMA, a receiver pulls a large message straight from the sender's buffer. The sender registers
// that range by range, so little memory is locked at once. A message of one range may be registered before its
// envelope leaves, which saves a round trip. All here but Pulls needs the runtime.
//
// Invariants:
//
//  1. Whatever a send has registered is closed before its buffer goes back to the program.
//  2. Envelopes take at most half of what may be registered, so an unmatched message holds up no other.
//  3. A range that cannot be registered is staged instead.
//  4. The receiver counts the bytes, however they come, and ends the send.

const (
	mostRegistrations, mostRegistered = 64, 64 << 20
	chunksInRange                     = 16
	// This much can follow its envelope as early data, and two copies of it cost less than a round trip and a registration.
	longestCopied = 64 << 10
)

type pulling struct {
	rdma           transport.RDMA // nil without RDMA
	shortestPulled int64
	longestRange   int64
	registrations  []registration
	registered     int64
	wanted         []wanted // each gets a range in turn
	lastSerial     uint32
}

type registration struct {
	transport.Registration
	send   slab.ID
	size   int64
	serial uint32
}

// wanted is the rest of a send that its receiver has asked for.
type wanted struct {
	send     slab.ID
	from, to int64
}

func (p *Protocol) initPulling() {
	if p.neverAttach {
		return
	}
	p.rdma, _ = p.out.Router.Network.(transport.RDMA)
	p.longestRange = min(chunksInRange*p.chunk, mostRegistered/4)
	if p.shortestPulled = min(p.chunk, longestCopied) + 1; p.onlyAttach {
		p.shortestPulled = 1
	}
}

// Pulls reports whether a message of n bytes with no gaps would be pulled.
func (p *Protocol) Pulls(other peer.ID, n int64) bool {
	return p.rdma != nil && n >= p.shortestPulled && p.out.Router.Remote(other)
}

func (p *Protocol) handlePull(h *transport.Header, payload []byte) {
	switch h.Kind {
	case outbox.Register:
		p.registerFor(h.ID, outbox.ReadBody(payload))
	case outbox.Registered:
		b := outbox.ReadBody(payload)
		p.pull(h.ID, b.Offset, b.Size, transport.Handle{Address: b.Address, Key: uint64(h.Offset())}, b.Serial)
	case outbox.Deregister:
		serial := outbox.ReadBody(payload).Serial
		p.deregister(func(x registration) bool { return x.serial == serial })
	case outbox.Pulled:
		if p.requests.At(h.ID).Transfer > uint64(len(payload)) {
			p.out.Send(h.Source, &outbox.Control{Kind: outbox.Deregister, Urgent: true, Body: outbox.Body{Serial: uint32(h.Rank)}})
		}
		p.unstage(h.ID, int(h.Offset()), payload)
	default:
		panic(fmt.Sprintf("sluice: frame of unknown kind %d from rank %d", h.Kind, h.Source))
	}
}

// register returns no serial number if the system refuses.
func (p *Protocol) register(id slab.ID, r *request.Record, from, to int64) (x registration) {
	if p.rdma == nil {
		return x
	}
	if x.Registration = p.rdma.Register(r.Bytes()[from:to]); x.Registration != nil {
		p.lastSerial = max(1, p.lastSerial+1)
		x.send, x.size, x.serial = id, to-from, p.lastSerial
		p.registrations, p.registered = append(p.registrations, x), p.registered+x.size
	}
	return x
}

// registerEarly adds a handle to an envelope, if it can. The address is one too high, since zero stands for gaps.
func (p *Protocol) registerEarly(id slab.ID, r *request.Record, envelope *outbox.Body) {
	if r.Size > p.longestRange || len(p.registrations) >= mostRegistrations/2 || p.registered+r.Size > mostRegistered/2 {
		return
	}
	if x := p.register(id, r, 0, r.Size); x.serial != 0 {
		envelope.Address, envelope.Offset, envelope.Serial = x.Handle().Address+1, int64(x.Handle().Key), x.serial
	}
}

// startPull begins a receive by RDMA. An envelope that was unexpected has lost its registration, and asks for it again.
func (p *Protocol) startPull(id slab.ID, r *request.Record, envelope *outbox.Body) {
	p.Attached.Add(r.Length())
	r.Stage, r.Transfer = request.Staging, uint64(r.Length())
	if r.Flags |= request.Pulled; envelope.Serial != 0 {
		p.pull(id, 0, r.Length(), transport.Handle{Address: envelope.Address - 1, Key: uint64(envelope.Offset)}, envelope.Serial)
		return
	}
	p.out.Send(r.Source, &outbox.Control{Kind: outbox.Register, ID: r.Remote, Urgent: true, Body: outbox.Body{Record: id, Size: r.Length()}})
}

func (p *Protocol) registerFor(send slab.ID, b outbox.Body) {
	r := p.requests.At(send)
	r.Stage, r.Remote = request.Staging, b.Record
	if i := slices.IndexFunc(p.registrations, func(x registration) bool { return x.send == send }); i >= 0 {
		p.announce(r, p.registrations[i], 0, b.Size)
		return
	}
	p.wanted = append(p.wanted, wanted{send, 0, b.Size})
	p.registerMore()
}

func (p *Protocol) registerMore() {
	for len(p.wanted) > 0 && len(p.registrations) < mostRegistrations && p.registered+p.longestRange <= mostRegistered {
		rest := p.wanted[0]
		r, end := p.requests.At(rest.send), min(rest.to, rest.from+p.longestRange)
		if x := p.register(rest.send, r, rest.from, end); x.serial != 0 {
			p.announce(r, x, rest.from, end)
		} else {
			end = rest.to
			p.queuePart(rest.send, r, rest.from, end, false)
		}
		if p.wanted, rest.from = p.wanted[1:], end; end < rest.to {
			p.wanted = append(p.wanted, rest)
		}
	}
}

func (p *Protocol) announce(r *request.Record, x registration, from, to int64) {
	h := x.Handle()
	p.out.Send(r.Source, &outbox.Control{
		Kind: outbox.Registered, ID: r.Remote, Urgent: true, Context: uint32(h.Key >> 32), Tag: int32(h.Key),
		Body: outbox.Body{Offset: from, Size: to, Address: h.Address, Serial: x.serial},
	})
}

func (p *Protocol) pull(id slab.ID, from, to int64, handle transport.Handle, serial uint32) {
	r, h := p.requests.At(id), transport.Header{Kind: outbox.Pulled, ID: id, Rank: int32(serial)}
	h.SetOffset(from)
	p.rdma.Pull(r.Source, r.Bytes()[from:to], handle, h)
}

func (p *Protocol) deregisterSend(id slab.ID) {
	p.deregister(func(x registration) bool { return x.send == id })
}

func (p *Protocol) deregister(which func(registration) bool) {
	p.registrations = slices.DeleteFunc(p.registrations, func(x registration) bool {
		if !which(x) {
			return false
		}
		x.Close()
		p.registered -= x.size
		return true
	})
	p.registerMore()
}
