package engine

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Over a network with RDMA, a receiver pulls a large message straight from the sender's buffer. The sender
// exposes that piece by piece, so little memory is locked at once. A message of one piece may be exposed with its
// envelope, which saves a round trip.
//
// Invariants:
//
//  1. Whatever a send has exposed is closed before its buffer goes back to the program.
//  2. Envelopes take at most half of what may be exposed, so an unmatched message holds up no other.
//  3. A piece that cannot be exposed is staged instead.
//  4. The receiver counts the bytes, however they come, and ends the send.

const (
	mostExposures, mostExposed = 64, 64 << 20
	chunksInPiece              = 16
	// This much can follow its envelope as a lead, and two copies of it cost less than a round trip and a registration.
	longestCopied = 64 << 10
)

type pulls struct {
	direct     transport.RDMA // nil without RDMA
	pulledFrom int64          // the length of the shortest message that is pulled
	piece      int64
	exposures  []exposure
	exposed    int64
	exposing   []unexposed // in turn
	exposure   uint32      // the serial number of the last
	loans      map[*record]func()
}

type exposure struct {
	transport.Registration
	send   slab.ID
	size   int64
	serial uint32
}

// unexposed is the rest of a send that its receiver has asked for.
type unexposed struct {
	send     slab.ID
	from, to int64
}

func (e *Engine) startPulls() {
	if e.network == nil || e.config.Settings.Copy == "staging" {
		return
	}
	e.direct, e.piece = e.rdma(), min(chunksInPiece*e.chunk, mostExposed/4)
	if e.pulledFrom = min(e.chunk, longestCopied) + 1; e.config.Settings.Copy == "attach" {
		e.pulledFrom = 1
	}
}

func (e *Engine) rdma() transport.RDMA {
	rdma, _ := e.network.(transport.RDMA)
	return rdma
}

func (e *Engine) pullable(id slab.ID, r *record, n int64) bool {
	return e.direct != nil && n >= e.pulledFrom && e.lendable(id, r)
}

// expose returns no serial number if the system refuses.
func (e *Engine) expose(id slab.ID, r *record, from, to int64) (x exposure) {
	if e.direct == nil {
		return x
	}
	if x.Registration = e.direct.Register(e.buffer(id, r).Contiguous()[from:to]); x.Registration != nil {
		e.exposure = max(1, e.exposure+1)
		x.send, x.size, x.serial = id, to-from, e.exposure
		e.exposures, e.exposed = append(e.exposures, x), e.exposed+x.size
	}
	return x
}

// exposeEarly adds a handle to an envelope, if it can. The address is one too high, since zero stands for gaps.
func (e *Engine) exposeEarly(id slab.ID, r *record, envelope *body) {
	if r.size > e.piece || len(e.exposures) >= mostExposures/2 || e.exposed+r.size > mostExposed/2 {
		return
	}
	if x := e.expose(id, r, 0, r.size); x.serial != 0 {
		envelope.address, envelope.offset, envelope.serial = x.Handle().Address+1, int64(x.Handle().Key), x.serial
	}
}

// startPull takes the envelope, as much of it as was kept.
func (e *Engine) startPull(id slab.ID, r *record, envelope *body) {
	e.stats.Attached.add(r.length())
	r.stage, r.address = stageStaging, uint64(r.length())
	if r.flags |= shared; envelope.serial != 0 {
		e.pull(id, 0, r.length(), transport.Handle{Address: envelope.address - 1, Key: uint64(envelope.offset)}, envelope.serial)
		return
	}
	e.tellPeer(r.Source, &note{kind: frameExpose, id: r.remote, urgent: true, body: body{record: id, size: r.length()}})
}

func (e *Engine) onExpose(n *note) {
	r := e.at(n.id)
	r.stage, r.remote = stageStaging, n.record
	if i := slices.IndexFunc(e.exposures, func(x exposure) bool { return x.send == n.id }); i >= 0 {
		e.showExposure(r, e.exposures[i], 0, n.size)
		return
	}
	e.exposing = append(e.exposing, unexposed{n.id, 0, n.size})
	e.exposeMore()
}

func (e *Engine) exposeMore() {
	for len(e.exposing) > 0 && len(e.exposures) < mostExposures && e.exposed+e.piece <= mostExposed {
		rest := e.exposing[0]
		r, end := e.at(rest.send), min(rest.to, rest.from+e.piece)
		if x := e.expose(rest.send, r, rest.from, end); x.serial != 0 {
			e.showExposure(r, x, rest.from, end)
		} else {
			end = rest.to
			e.addPiece(rest.send, r, rest.from, end, partOnly)
		}
		if e.exposing, rest.from = e.exposing[1:], end; end < rest.to {
			e.exposing = append(e.exposing, rest)
		}
	}
}

func (e *Engine) showExposure(r *record, x exposure, from, to int64) {
	h := x.Handle()
	e.tellPeer(r.Source, &note{
		kind: frameExposed, id: r.remote, urgent: true, context: uint32(h.Key >> 32), tag: int32(h.Key),
		body: body{offset: from, size: to, address: h.Address, serial: x.serial},
	})
}

func (e *Engine) onExposed(n *note) {
	e.pull(n.id, n.offset, n.size, transport.Handle{Address: n.address, Key: uint64(n.context)<<32 | uint64(uint32(n.tag))}, n.serial)
}

func (e *Engine) pull(id slab.ID, from, to int64, handle transport.Handle, serial uint32) {
	r, h := e.at(id), transport.Header{Kind: framePulled, ID: id, Rank: int32(serial)}
	h.SetOffset(from)
	e.direct.Pull(r.Source, e.buffer(id, r).Contiguous()[from:to], handle, h)
}

func (e *Engine) onPulled(h *transport.Header, bytes []byte) {
	if e.at(h.ID).address > uint64(len(bytes)) {
		e.tellPeer(h.Source, &note{kind: frameConceal, urgent: true, body: body{serial: uint32(h.Rank)}})
	}
	e.unstage(h.ID, int(h.Offset()), bytes)
}

func (e *Engine) onConceal(n *note) { e.conceal(func(x exposure) bool { return x.serial == n.serial }) }

// concealSend closes all that a send has exposed.
func (e *Engine) concealSend(id slab.ID) {
	if len(e.exposures) > 0 {
		e.conceal(func(x exposure) bool { return x.send == id })
	}
}

func (e *Engine) conceal(which func(exposure) bool) {
	e.exposures = slices.DeleteFunc(e.exposures, func(x exposure) bool {
		if !which(x) {
			return false
		}
		x.Close()
		e.exposed -= x.size
		return true
	})
	e.exposeMore()
}
