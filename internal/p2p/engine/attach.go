package engine

import (
	"math/bits"
	"syscall"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// By attach, sender and receiver both copy straight between their buffers. They claim pieces from one
// counter, so either can do it all while the other computes.
//
// Invariants:
//
//  1. The receiver owns a claim from before it sends frameHelp until Left is zero.
//  2. Next holds the transfer's serial number, so a sender that comes late claims nothing of a later one.
//  3. A claimed piece keeps Left above zero until it is copied, so neither request ends under a copy.
//  4. Exactly one side brings Left to zero, and it tells the other.
//  5. A piece that attach fails to copy is staged instead, and counted when it arrives.

const (
	claimUnit = 4 << 10
	// Below this, a second system call costs more than a second core gains.
	smallestPiece = 8 << 10
)

func (e *Engine) startAttach(id slab.ID, r *record) {
	if e.freeClaims == 0 {
		r.stage = stageUnclaimed
		e.unclaimed.Push(&e.records, match.Order, id, &r.Node)
		return
	}
	r.claim = uint8(bits.TrailingZeros64(e.freeClaims))
	e.freeClaims &^= 1 << r.claim
	e.serial++
	r.stage, r.serial = stageCopying, e.serial
	c := &e.claims[r.claim]
	c.Left.Store(r.length())
	c.Next.Store(uint64(r.serial) << 32)
	e.copying.Push(&e.records, match.Order, id, &r.Node)
	if !e.crowded && int(r.Source) != e.config.Rank && r.length() >= 2*smallestPiece {
		r.flags |= shared
		e.tellPeer(r.Source, &note{kind: frameHelp, flags: r.claim, id: r.remote, urgent: true, body: body{
			size: r.length(), address: addressOf(e.buffer(id, r)), record: id, serial: r.serial,
		}})
	}
}

func (e *Engine) onHelp(n *note) {
	r := e.at(n.id)
	r.size, r.address, r.remote, r.serial, r.claim = n.size, n.address, n.record, n.serial, n.flags
	r.flags |= shared
	r.stage, e.peers[r.Source].takesLead = stageCopying, false
	e.copying.Push(&e.records, match.Order, n.id, &r.Node)
}

// endAttach frees a receive's claim for the next one.
func (e *Engine) endAttach(r *record) {
	e.stopCopying(r)
	e.freeClaims |= 1 << r.claim
	if id := e.unclaimed.Head; id != 0 {
		next := e.at(id)
		e.unclaimed.Remove(&e.records, match.Order, &next.Node)
		e.startAttach(id, next)
	}
}

func (e *Engine) stopCopying(r *record) {
	if r.stage == stageCopying {
		r.stage = stageCopied
		e.copying.Remove(&e.records, match.Order, &r.Node)
	}
}

func (e *Engine) claimOf(r *record) *transport.Claim {
	if r.kind == kindSend {
		return &e.host.Claims(r.Source)[r.claim]
	}
	return &e.claims[r.claim]
}

// claimPiece returns the next range of a transfer for this side to copy, which is empty when none is left.
func (e *Engine) claimPiece(r *record) (from, to int64) {
	piece := e.chunk
	// A lone transfer is halved, so that both sides work. Several keep both busy with whole ones.
	if r.flags&shared != 0 && e.announced+e.fetching == 1 {
		piece = min(piece, max(smallestPiece, (r.length()+1)/2))
	}
	units := uint64(piece+claimUnit-1) / claimUnit
	for next := &e.claimOf(r).Next; ; {
		was := next.Load()
		from = int64(uint32(was)) * claimUnit
		if uint32(was>>32) != r.serial || from >= r.length() {
			return 0, 0
		}
		if next.CompareAndSwap(was, was+units) {
			return from, min(from+int64(units)*claimUnit, r.length())
		}
	}
}

// copyPiece copies one piece of the oldest transfer that has any, without the lock. It reports whether it did anything.
func (e *Engine) copyPiece(background bool) bool {
	id := e.copying.Head
	// A helper shares its core with the program, so it leaves the work to a peer that has nothing else to do.
	for background && len(e.config.SpareCores) == 0 && id != 0 && e.at(id).flags&shared != 0 && e.waits(e.at(id).Source) {
		id = e.at(id).Next(match.Order)
		e.unsettled = true
	}
	if id == 0 {
		return false
	}
	r := e.at(id)
	from, to := e.claimPiece(r)
	if to == 0 || to == r.length() {
		e.stopCopying(r)
	}
	if to == 0 {
		return true
	}
	peer, sending := r.Source, r.kind == kindSend
	if sending && !e.CanAttach(int(peer)) {
		// The receiver's helper may be leaving it all to this side, so the piece must go somehow.
		e.addPiece(id, r, from, to, partOnly)
		return true
	}
	local, remote := unsafe.Add(e.pinOf(id).base, from), uintptr(r.address)+uintptr(from)
	var errno syscall.Errno
	e.unlockedCopies++
	e.unlock()
	if sending {
		errno = e.host.Write(peer, local, remote, int(to-from))
	} else {
		errno = e.host.Read(peer, local, remote, int(to-from))
	}
	e.lock()
	e.unlockedCopies--
	switch {
	case errno == 0:
		e.countCopied(id, r, to-from)
	case sending:
		e.addPiece(id, r, from, to, partOnly)
	default:
		e.askToStage(id, r, from, to, partOnly)
	}
	return true
}

func (e *Engine) countCopied(id slab.ID, r *record, n int64) {
	switch {
	case e.claimOf(r).Left.Add(-n) != 0:
	case r.kind == kindSend:
		e.tellPeer(r.Source, &note{kind: frameCopied, id: r.remote})
		e.endSend(id, r)
	default:
		e.tellPeer(r.Source, &note{kind: frameDone, id: r.remote})
		e.endReceive(id, r)
	}
}
