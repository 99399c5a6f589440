package rma

import (
	"encoding/binary"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Over a network with RDMA, a large contiguous Put or Get is read straight from one buffer into the other. The side
// that has the data sends a rendezvous envelope, and the other side reads. The target checks the range first, so no
// window is ever registered with the network as a whole.
//
// Invariant: a synchronization frame is sent only after the origin's RDMA transfers have ended, and gets its reply
// only after the target's have.

const (
	maxRDMA    = 16 // transfers under way from one origin to one target
	rangeBytes = 16 // an offset and a length
)

// rdmaTransfers counts a channel's transfers that are under way.
type rdmaTransfers struct{ asOrigin, asTarget int }

func (ch *channel) usesRDMA(t *transfer) bool {
	return (t.kind == putFrame || t.kind == getFrame) && ch.dispatcher.port.Pulls(ch.peer, t.place.Len) &&
		t.place.Layout == nil && t.operand.Layout == nil && t.result.Layout == nil && ch.flavor != Dynamic
}

// startRDMA is advance for a transfer that uses RDMA.
func (ch *channel) startRDMA(t *transfer) bool {
	k, n := rdmaGetFrame, rangeBytes
	if t.kind == putFrame {
		k, n = rdmaPutFrame, rangeBytes+engine.EnvelopeSize
	}
	if ch.asOrigin >= maxRDMA || ch.awaited.len >= maxAwaited || ch.replyBytes >= maxReplyBytes {
		return false
	}
	h, payload := ch.reserve(k, t.epoch, n)
	if h == nil {
		return false
	}
	binary.LittleEndian.PutUint64(payload, uint64(t.place.First))
	binary.LittleEndian.PutUint64(payload[8:], uint64(t.place.Len))
	port := ch.dispatcher.port
	if ch.asOrigin, ch.unflushed = ch.asOrigin+1, true; k == rdmaPutFrame {
		port.Lend(ch.peer, t.operand.Contiguous(), payload[rangeBytes:], ch.endsAtOrigin(t.request))
	} else {
		ch.await(awaitedReply{ending: t.ending, rdma: true}, t.result)
		port.Expect(1)
	}
	port.Publish(true)
	return true
}

func (ch *channel) endsAtOrigin(q engine.Request) func() {
	return func() {
		ch.asOrigin--
		ch.dispatcher.port.Complete(q, nil)
		ch.stall()
	}
}

func (ch *channel) endAtTarget() {
	ch.asTarget--
	ch.stall()
}

// readRemote takes the reply to an rdmaGetFrame, and reports whether it is an envelope. If so it starts the read,
// whose end completes the request.
func (ch *channel) readRemote(e *awaitedResult, k kind, payload []byte) bool {
	if k != replyFrame || len(payload) != engine.EnvelopeSize {
		ch.asOrigin--
		return false
	}
	ch.dispatcher.port.Borrow(ch.peer, e.result.Contiguous(), payload, ch.endsAtOrigin(e.request))
	e.request = 0
	return true
}

// serveRDMA is serve for an rdmaPutFrame or an rdmaGetFrame.
func (ch *channel) serveRDMA(r command, payload []byte) {
	d := pendingCommand{command: r}
	wellFormed := ch.dispatcher.port.HasRDMA(ch.peer) && len(payload) == rangeBytes+engine.EnvelopeSize*int(flag(r.kind == rdmaPutFrame))
	if wellFormed {
		d.memory, d.err = ch.resolveRange(&r, payload)
	} else {
		d.err = ch.dispatcher.errMalformed("its length", len(payload))
	}
	if r.kind == rdmaGetFrame {
		ch.replyOrDefer(&d)
		return
	}
	if ch.refused == nil {
		ch.refused = d.err
	}
	if wellFormed {
		ch.asTarget++
		ch.dispatcher.port.Borrow(ch.peer, d.memory, payload[rangeBytes:], ch.endAtTarget)
	}
}

func (ch *channel) resolveRange(r *command, payload []byte) ([]byte, error) {
	offset := int(binary.LittleEndian.Uint64(payload))
	r.length = int(binary.LittleEndian.Uint64(payload[8:]))
	if err := ch.checkEpoch(r); err != nil {
		return nil, err
	}
	base, room := ch.memoryAt(offset)
	if r.length < 1 || r.length > room || ch.flavor == Dynamic {
		return nil, fault.New(fault.Range, "rank %d reached %d bytes from byte %d of rank %d, which has %d", ch.rank, r.length, offset, ch.Window.rank, ch.own().size)
	}
	return bytesAt(base, r.length), nil
}

// offerRead lets the origin read what an rdmaGetFrame asks for, and fills in the envelope.
func (ch *channel) offerRead(d *pendingCommand, envelope []byte) {
	ch.asTarget++
	ch.dispatcher.port.Lend(ch.peer, d.memory, envelope, ch.endAtTarget)
}
