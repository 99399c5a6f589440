package engine

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Between hosts a large message is staged too, but its frames are lent from the sender's buffer and read
// straight into the receiver's, where those have no gaps.

func (e *Engine) remote(rank int32) bool {
	return e.transport.Remote(rank)
}

func (e *Engine) lendable(id slab.ID, r *record) bool {
	return e.remote(r.Source) && e.pinOf(id).layout == nil
}

func (e *Engine) lend(id slab.ID, r *record, from, to int64) int64 {
	h := transport.Header{Kind: frameData, ID: r.remote}
	h.SetOffset(from)
	n, _ := e.network.Send(r.Source, h, e.buffer(id, r).Contiguous()[from:to], transport.Bulk)
	if n > 0 {
		e.frames++
	}
	return int64(n)
}

// borrows reports whether the network still needs bytes that lend gave it.
func (e *Engine) borrows(rank int32) bool {
	_, borrowed := e.network.Send(rank, transport.Header{}, nil, transport.Bulk)
	return borrowed
}

// sendWhole sends a message of up to four times the eager limit eagerly, if it can leave at once, and reports whether
// it did. A rendezvous would take three writes, and between hosts each costs more than a copy of such a message.
func (e *Engine) sendWhole(id slab.ID, r *record) bool {
	peer := r.Source
	if limit := int64(e.eagerLimit); r.size <= limit || r.size > 4*limit || !e.lendable(id, r) || e.pullable(id, r, r.size) {
		return false
	}
	cost := e.flow.Account(peer).Spare(int(r.size))
	if cost == 0 || e.peers[peer].notes.Head != 0 {
		return false
	}
	if e.flow.Owes(peer) {
		e.transport.Cork()
		e.flow.Repay(peer)
	}
	h := transport.Header{Kind: frameEager, Context: r.Context, Tag: r.Tag, Rank: r.rank, ID: id}
	if e.peers[peer].notes.Head != 0 {
		return false
	}
	if n, _ := e.network.Send(peer, h, e.buffer(id, r).Contiguous(), transport.Whole); n == 0 {
		return false
	}
	e.frames++
	e.flow.Account(peer).Spend(cost)
	e.settle(id, r, credit.Eager)
	return true
}

// leadOverNetwork sends as much as needs no grant. So a lead that is dropped wastes only what a link has to spare.
func (e *Engine) leadOverNetwork(id slab.ID, r *record) {
	bytes := e.buffer(id, r).Contiguous()[:min(r.size, e.chunk)]
	n, _ := e.network.Send(r.Source, transport.Header{Kind: frameLead}, bytes, transport.Early)
	r.address = uint64(n)
}

// Place returns the n bytes in which a lent frame's payload belongs, or nil. It is called under the lock.
func (e *Engine) Place(h *transport.Header, n int) []byte {
	id := h.ID
	if h.Kind == frameLead {
		id = e.peers[h.Source].led
	}
	if id == 0 || e.pinOf(id).layout != nil {
		return nil
	}
	return e.buffer(id, e.at(id)).Contiguous()[h.Offset():][:n]
}

func inPlace(buf datatype.Buffer, payload []byte, offset int) bool {
	return buf.Layout == nil && uintptr(unsafe.Pointer(unsafe.SliceData(payload))) == uintptr(buf.Base)+uintptr(offset)
}

// Unsettled has the transport's Nudge called in a moment. It is called under the lock.
func (e *Engine) Unsettled() {
	e.unsettled = true
	e.startTicking()
}

// Polling reports whether a caller waits, and does the engine's work meanwhile. It is called under the lock.
func (e *Engine) Polling() bool { return e.polling }

// unwatched reports whether a frame from another host could go unnoticed without the tick.
func (e *Engine) unwatched() bool { return !e.polling && !e.transport.Watched() }
