package engine

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// output holds what is waiting to leave.
type output struct {
	blocked, flushing []int32 // peers with frames to send
	frames            uint64  // sent by flush or on its behalf
}

func urgentIf(urgent bool) transport.Urgency {
	if urgent {
		return transport.Urgent
	}
	return transport.Routine
}

// emitEager writes a message with its payload, and reports whether there was room.
func (e *Engine) emitEager(key match.Key, rank int32, buf datatype.Buffer, form uint8, id slab.ID) bool {
	h, payload := e.transport.Reserve(key.Source, buf.Len, false)
	if h == nil {
		return false
	}
	h.Kind, h.Flags, h.Context, h.Tag, h.Rank, h.ID = frameEager, form, key.Context, key.Tag, rank, id
	pack(payload, buf, 0)
	e.transport.Publish(urgentIf(form&uint8(credit.Offer) != 0))
	return true
}

// emit writes the message of a send's record, and reports whether there was room.
func (e *Engine) emit(id slab.ID, r *record, form credit.Form) bool {
	if e.peers[r.Source].notes.Head != 0 {
		return false
	}
	flags, buf := uint8(form&^credit.Eager), e.buffer(id, r)
	if r.flags&synchronous != 0 {
		flags |= wantsAck
	}
	urgent := form&credit.Offer != 0
	if form&credit.Eager != 0 {
		if !e.emitEager(r.Key, r.rank, buf, flags, id) {
			return false
		}
	} else {
		h, payload := e.transport.Reserve(r.Source, bodySize, false)
		if h == nil {
			return false
		}
		h.Kind, h.Flags, h.Context, h.Tag, h.Rank, h.ID = frameEnvelope, flags, r.Context, r.Tag, r.rank, id
		b := body{size: r.size, address: addressOf(buf)}
		if !urgent && e.pullable(id, r, r.size) {
			e.exposeEarly(id, r, &b)
		}
		copy(payload, b.bytes())
		urgency := urgentIf(urgent)
		if r.size >= worthWaking {
			urgent, urgency = true, max(urgency, transport.Large)
		}
		e.transport.Publish(urgency)
	}
	e.unsettled = e.unsettled || urgent
	e.frames++
	return true
}

// addressOf returns where a peer can attach to a buffer, or zero if it cannot.
func addressOf(buf datatype.Buffer) uint64 {
	if buf.Layout != nil {
		return 0
	}
	return uint64(uintptr(buf.Base))
}

// A queued note lies in its record after the fields that say what the record is.
func (r *record) note() *note { return (*note)(unsafe.Pointer(&r.size)) }

var _ [unsafe.Sizeof(record{}) - unsafe.Offsetof(record{}.size)]byte = [unsafe.Sizeof(note{})]byte{}

// tellPeer sends a note, now or when there is room.
func (e *Engine) tellPeer(rank int32, n *note) {
	p := &e.peers[rank]
	if p.notes.Head == 0 && e.emitNote(rank, n) {
		return
	}
	if p.notes.Head == 0 || !e.at(p.notes.Tail).note().absorb(n) {
		id, r := e.newRecord(kindInternal, stageOver, 0)
		*r.note() = *n
		p.notes.Push(&e.records, match.Order, id, &r.Node)
	}
	e.retry(rank)
}

func (e *Engine) emitNote(rank int32, n *note) bool {
	if n.kind == frameReport {
		return e.emitReport(rank, n)
	}
	body := n.bytes()
	if n.kind == frameWarning {
		body = []byte(e.warning[:min(len(e.warning), e.transport.MaxPayload())])
	}
	h, payload := e.transport.Reserve(rank, len(body), false)
	if h == nil {
		return false
	}
	h.Kind, h.Flags, h.Context, h.Tag, h.ID = n.kind, n.flags, n.context, n.tag, n.id
	copy(payload, body)
	if n.kind == frameQuery {
		e.publishChatter()
		return true
	}
	e.transport.Publish(urgentIf(n.urgent))
	e.unsettled = e.unsettled || n.urgent
	e.frames++
	return true
}

// retry has flush visit a peer.
func (e *Engine) retry(rank int32) {
	e.unsettled = true
	if p := &e.peers[rank]; !p.listed {
		p.listed = true
		e.blocked = append(e.blocked, rank)
	}
}

// peersInTurn is how many blocked peers are visited before other work gets a turn.
const peersInTurn = 8

// flush visits the peers that have waited longest, sends what there is now room for, and reports whether that was anything.
func (e *Engine) flush(peers int) bool {
	before := e.frames
	peers = min(peers, len(e.blocked))
	e.blocked, e.flushing = append(e.flushing[:0], e.blocked[peers:]...), e.blocked[:peers]
	for _, rank := range e.flushing {
		p := &e.peers[rank]
		p.listed = false
		if !e.flushNotes(rank, p) {
			e.retry(rank)
			continue
		}
		e.flow.Pump(rank)
		e.noteStarving(rank)
		if p.pieces.Head != 0 {
			e.stage(rank, p)
		}
		if p.served {
			p.served = false
			e.service.Resume(rank)
		}
	}
	e.flushing = e.flushing[:0]
	return e.frames != before
}

func (e *Engine) flushNotes(rank int32, p *peer) bool {
	for id := p.notes.Head; id != 0; id = p.notes.Head {
		r := e.at(id)
		if !e.emitNote(rank, r.note()) {
			return false
		}
		p.notes.Remove(&e.records, match.Order, &r.Node)
		e.records.Put(id, e.records.At(id))
	}
	return true
}

// wire is the engine as package credit sees it.
type wire Engine

func (w *wire) Signal(peer int32, s credit.Signal) {
	n := signalNote(s)
	(*Engine)(w).tellPeer(peer, &n)
}

func (w *wire) Congested(peer int32) bool { return w.peers[peer].notes.Head != 0 }

func (w *wire) Payload(message slab.ID) int {
	e := (*Engine)(w)
	return e.eagerPayload(int(e.at(message).size))
}

func (w *wire) Emit(peer int32, message slab.ID, form credit.Form) bool {
	e := (*Engine)(w)
	if !e.emit(message, e.at(message), form) {
		e.retry(peer)
		return false
	}
	return true
}

func (w *wire) Settle(message slab.ID, form credit.Form) {
	e := (*Engine)(w)
	r := e.at(message)
	e.drained = departure{r.generation, e.generation}
	e.settle(message, r, form)
}

func (w *wire) Reprobe() { (*Engine)(w).wakeProbes() }
