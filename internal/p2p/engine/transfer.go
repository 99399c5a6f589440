package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// transfers holds the matched messages whose bytes are on their way.
type transfers struct {
	announced      int // sends that wait to hear from their receivers
	fetching       int // receives
	unlockedCopies int
	chunk          int64

	copying    match.List // sends and receives with pieces left to claim
	unclaimed  match.List
	freeClaims uint64
	serial     uint32
	claims     *[transport.Claims]transport.Claim

	pulls
}

func (e *Engine) startTransfers() {
	e.chunk = int64(e.config.Settings.ChunkSize)
	e.freeClaims = 1<<transport.Claims - 1
	e.claims = e.host.Claims(int32(e.config.Rank))
	e.startPulls()
}

// fetch starts to move the payload of a matched envelope. Only the receiver knows both layouts, so it picks how.
func (e *Engine) fetch(id slab.ID, r *record, envelope *body, onArrival bool) {
	if r.length() == 0 {
		e.delivered(id, r, true)
		return
	}
	if e.fetching++; e.observer != nil {
		e.integrate()
	}
	if envelope.address != 0 && e.pullable(id, r, r.length()) {
		e.startPull(id, r, envelope)
		return
	}
	method := e.pickMethod(r, envelope.address != 0 && e.pinOf(id).layout == nil)
	if method == streaming {
		r.flags |= bypassing
	}
	if method == attach {
		e.stats.Attached.add(r.length())
		r.address = envelope.address
		e.startAttach(id, r)
		return
	}
	e.stats.Staged.add(r.length())
	r.stage, r.address = stageStaging, uint64(r.length())
	var flags uint8
	if onArrival && r.size <= r.capacity {
		flags, e.peers[r.Source].led = afterLead, id
	}
	if e.remote(r.Source) && e.peers[r.Source].notes.Head == 0 {
		e.network.Expect(r.Source, r.length())
	}
	e.askToStage(id, r, 0, r.length(), flags)
}

func (e *Engine) askToStage(id slab.ID, r *record, from, to int64, flags uint8) {
	e.tellPeer(r.Source, &note{kind: frameClear, flags: flags, id: r.remote, urgent: true, body: body{record: id, offset: from, size: to}})
}

func (e *Engine) onClear(n *note) {
	r := e.at(n.id)
	if r.remote = n.record; r.stage == stageSent {
		r.stage = stageStaging
	}
	if e.peers[r.Source].takesLead = n.flags == afterLead; n.flags == afterLead {
		n.offset = int64(r.address)
	}
	e.addPiece(n.id, r, n.offset, n.size, n.flags)
}

// addPiece queues a part of a send for staging. Its record has the send in remote, and the range in skip and size.
func (e *Engine) addPiece(id slab.ID, r *record, from, to int64, flags uint8) {
	pieceID, piece := e.newRecord(kindInternal, stageOver, 0)
	piece.remote, piece.skip, piece.size, piece.claim = id, from, to, flags
	e.peers[r.Source].pieces.Push(&e.records, match.Order, pieceID, &piece.Node)
	e.retry(r.Source)
}

// The receiver copies one frame out while the sender copies the next in. Shorter frames would let it start
// earlier, but each costs a trip between the cores, and that measured slower.
const longestStaged = 32 << 10

// frameLength returns how much to stage next, when left bytes remain.
func (e *Engine) frameLength(left int64) int64 {
	return min(longestStaged, left, e.chunk, int64(e.transport.MaxPayload()))
}

// stageFrame sends a frame of a send's bytes, and reports whether there was room.
func (e *Engine) stageFrame(id slab.ID, r *record, kind uint8, offset, n int64) bool {
	h, payload := e.transport.Reserve(r.Source, int(n), true)
	if h == nil {
		return false
	}
	h.Kind, h.ID = kind, r.remote
	h.SetOffset(offset)
	pack(payload, e.buffer(id, r), int(offset))
	e.transport.PublishPart()
	e.frames++
	return true
}

// stageNext sends the start of a range of a send's bytes, and returns how many went.
func (e *Engine) stageNext(id slab.ID, r *record, from, to int64) int64 {
	if e.lendable(id, r) {
		return e.lend(id, r, from, to)
	}
	if n := e.frameLength(to - from); e.stageFrame(id, r, frameData, from, n) {
		return n
	}
	return 0
}

// stage sends up to a chunk of a peer's pieces.
func (e *Engine) stage(rank int32, p *peer) {
	defer e.transport.Flush(rank)
	e.unsettled = true
	for sent := int64(0); p.pieces.Head != 0; {
		pieceID := p.pieces.Head
		piece := e.at(pieceID)
		id, r := piece.remote, e.at(piece.remote)
		for piece.skip < piece.size && sent < e.chunk {
			n := e.stageNext(id, r, piece.skip, piece.size)
			if n == 0 {
				break
			}
			piece.skip, sent = piece.skip+n, sent+n
		}
		if piece.skip < piece.size || e.remote(rank) && e.borrows(rank) {
			e.retry(rank)
			return
		}
		if piece.claim != partOnly {
			e.endSend(id, r)
		}
		p.pieces.Remove(&e.records, match.Order, &piece.Node)
		e.records.Put(pieceID, e.records.At(pieceID))
	}
}

// The first sends of a burst do not wait idly for the round trip after their envelopes. If the last one to that peer was
// matched on arrival and staged, they send their first bytes at once. They need no credit, because a receiver
// that is not ready for them drops them.
const leadLength, mostLeads = 32 << 10, 4

// prepareLead comes before an envelope, and reports whether a lead is to follow it.
func (e *Engine) prepareLead(id slab.ID, r *record) bool {
	if e.announced >= mostLeads || !e.peers[r.Source].takesLead || e.pullable(id, r, r.size) {
		return false
	}
	if e.lendable(id, r) && e.peers[r.Source].notes.Head == 0 {
		e.transport.Cork()
		return true
	}
	return !e.remote(r.Source)
}

// sendLead follows an envelope. The send's address counts what went.
func (e *Engine) sendLead(id slab.ID, r *record) {
	if e.remote(r.Source) {
		e.leadOverNetwork(id, r)
		return
	}
	for end := min(r.size, leadLength); int64(r.address) < end; {
		n := e.frameLength(end - int64(r.address))
		if !e.stageFrame(id, r, frameLead, int64(r.address), n) {
			break
		}
		r.address += uint64(n)
	}
	e.transport.Flush(r.Source)
}

// unstage stores a frame of staged bytes.
func (e *Engine) unstage(id slab.ID, offset int, payload []byte) {
	r := e.at(id)
	if buf := e.buffer(id, r); r.flags&bypassing != 0 {
		cacheline.Stream(buf.Contiguous()[offset:][:len(payload)], payload)
	} else if !inPlace(buf, payload, offset) {
		unpack(buf, payload, offset)
	}
	if r.stage != stageStaging {
		e.countCopied(id, r, int64(len(payload)))
	} else if r.address -= uint64(len(payload)); r.address == 0 {
		e.endReceive(id, r)
	}
}

// endReceive concludes a receive whose bytes are all in place.
func (e *Engine) endReceive(id slab.ID, r *record) {
	method := staging
	if r.stage != stageStaging {
		method = attach
		e.endAttach(r)
	} else if r.flags&bypassing != 0 {
		method = streaming
	} else if r.flags&shared != 0 {
		e.tellPeer(r.Source, &note{kind: frameDone, id: r.remote})
	}
	if r.flags&timed != 0 {
		e.peers[r.Source].meter.end(r.length(), method, e.now())
	}
	e.fetching--
	e.conclude(id, r)
}
