package rma

import (
	"encoding/binary"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Over a network with RDMA, a large Put or Get with no gaps is a loan of the engine's: its bytes are read straight
// from one buffer into the other. The target checks the range first, and no window is ever open to the network.
//
// Invariant: a frame that synchronizes leaves after the origin's loans are over, and is answered after the target's.

const (
	mostLoans  = 16
	rangeBytes = 16 // an offset and a length
)

// lending is a link's count of the loans that are under way.
type lending struct{ asOrigin, asTarget int }

func (l *link) pulls(t *transfer) bool {
	return (t.kind == putFrame || t.kind == getFrame) && l.service.port.Pulls(l.peer, t.place.Len) &&
		t.place.Layout == nil && t.operand.Layout == nil && t.result.Layout == nil && l.flavor != Dynamic
}

// startPull is advance for a transfer that pulls.
func (l *link) startPull(t *transfer) bool {
	k, n := borrowFrame, rangeBytes
	if t.kind == putFrame {
		k, n = lendFrame, rangeBytes+engine.TicketSize
	}
	if l.asOrigin >= mostLoans || l.awaited.len >= mostAwaited || l.owed >= mostOwed {
		return false
	}
	h, payload := l.reserve(k, t.epoch, n)
	if h == nil {
		return false
	}
	binary.LittleEndian.PutUint64(payload, uint64(t.place.First))
	binary.LittleEndian.PutUint64(payload[8:], uint64(t.place.Len))
	port := l.service.port
	if l.asOrigin, l.unflushed = l.asOrigin+1, true; k == lendFrame {
		port.Lend(l.peer, t.operand.Contiguous(), payload[rangeBytes:], l.endsAtOrigin(t.request))
	} else {
		l.awaited.push(&expectation{result: t.result, request: t.request, borrows: true})
		port.Expect(1)
	}
	port.Publish(true)
	return true
}

func (l *link) endsAtOrigin(q engine.Request) func() {
	return func() {
		l.asOrigin--
		l.service.port.Complete(q, nil)
		l.stall()
	}
}

func (l *link) endAtTarget() {
	l.asTarget--
	l.stall()
}

// borrow takes the answer to a borrowFrame, and reports whether it is a ticket. The request then ends with the loan.
func (l *link) borrow(e *expectation, k kind, payload []byte) bool {
	if k != replyFrame || len(payload) != engine.TicketSize {
		l.asOrigin--
		return false
	}
	l.service.port.Borrow(l.peer, e.result.Contiguous(), payload, l.endsAtOrigin(e.request))
	e.request = 0
	return true
}

// servePull is serve for a lendFrame or a borrowFrame.
func (l *link) servePull(r request, payload []byte) {
	d := debt{request: r}
	wellFormed := l.service.port.HasRDMA(l.peer) && len(payload) == rangeBytes+engine.TicketSize*int(flag(r.kind == lendFrame))
	if wellFormed {
		d.lent, d.err = l.locateRange(&r, payload)
	} else {
		d.err = errMalformed("its length", len(payload))
	}
	if r.kind == borrowFrame {
		l.owe(&d)
		return
	}
	if l.refused == nil {
		l.refused = d.err
	}
	if wellFormed {
		l.asTarget++
		l.service.port.Borrow(l.peer, d.lent, payload[rangeBytes:], l.endAtTarget)
	}
}

func (l *link) locateRange(r *request, payload []byte) ([]byte, error) {
	offset := int(binary.LittleEndian.Uint64(payload))
	r.length = int(binary.LittleEndian.Uint64(payload[8:]))
	if err := l.checkEpoch(r); err != nil {
		return nil, err
	}
	base, room := l.memoryAt(offset)
	if r.length < 1 || r.length > room || l.flavor == Dynamic {
		return nil, fault.New(fault.Range, "rank %d reached %d bytes from byte %d of rank %d, which has %d", l.rank, r.length, offset, l.Window.rank, l.own().size)
	}
	return unsafe.Slice((*byte)(base), r.length), nil
}

// lend answers a borrowFrame.
func (l *link) lend(d *debt, ticket []byte) {
	l.asTarget++
	l.service.port.Lend(l.peer, d.lent, ticket, l.endAtTarget)
}
