package shm

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A payload in a ring crosses between two cores twice: to be read, and to be written again. One in a cell crosses
// once, because its reader keeps the cell and puts its own next payload for that peer in it. Where nothing comes
// back, the cells run out and the ring carries on.
//
// Invariants:
//
//  1. A cell has one owner, and passes to a frame's reader when that consumes the last frame in it.
//  2. A cell goes only from its home rank to the reader of a lane, and from there home: with a frame, or by a bit
//     in its home's entry. So the pages that a rank maps do not grow with the job.
type cell uint32

const (
	cellsOfRank = 16
	allCells    = 1<<cellsOfRank - 1
	longestCell = 32 << 10

	noCell = ^cell(0)
	// Beside a cell's number, this says that its home is the frame's reader.
	homeward cell = 1 << 31
	// This says that the next frame lies in the same cell, which passes to the reader only with that.
	continued cell = 1 << 30
	// This says that the cell came to the writer with a payload of at least half the length.
	relayed cell = 1 << 29
)

func (c cell) bit() uint32 { return 1 << (c % cellsOfRank) }

// A cellSet has the cells of one home that a rank owns.
type cellSet struct {
	owned  uint32
	short  uint32 // those whose last payload had only a few lines, and which are therefore not among the recentCells
	used   bool   // since the last Trim
	size   int
	memory []byte
	back   *atomic.Uint32 // those that were given back to the home
}

func (s *cellSet) bytes(c cell, n int) []byte { return s.memory[int(c%cellsOfRank)*s.size:][:n] }

func (s *cellSet) count() int { return bits.OnesCount32(s.owned) }

func lowest(cells uint32) cell { return cell(bits.TrailingZeros32(cells)) }

func (s *cellSet) giveBack() {
	if s.owned != 0 {
		s.back.Or(s.owned)
		s.owned = 0
	}
}

func (s *cellSet) takeBack() {
	if s.back.Load() != 0 {
		s.owned |= s.back.Swap(0)
	}
}

func (t *Transport) openCells() {
	if t.cells.memory == nil {
		t.cells = t.cellsOf(t.index)
		t.cells.owned = allCells
	}
}

// A cellPayload is what the slot of a frame in a cell holds in place of its payload.
type cellPayload struct {
	cell   cell
	offset uint32
	read   uint32 // how far the writer had read the opposite lane
}

func cellPayloadOf(s *slot) *cellPayload { return (*cellPayload)(unsafe.Pointer(&s.Inline)) }

// recentCells are those that last came from a peer, the latest on top. Only the lines that were read in each are in
// this core's cache, so a payload should go where one of its length has been. They are hints, and may have left again.
type recentCells struct {
	n     int
	stack [cellsOfRank]struct {
		cell   cell // as this rank would send it
		length int32
	}
}

func (r *recentCells) push(c cell, length int) {
	if r.n == len(r.stack) {
		r.n = copy(r.stack[:], r.stack[r.n/2:])
	}
	r.stack[r.n].cell, r.stack[r.n].length = c, int32(length)
	r.n++
}

// pop takes the one of the latest few whose length is nearest to n.
func (r *recentCells) pop(n int) (c cell, length int) {
	const few = 4
	best, least := 0, longestCell+1
	for i := r.n - 1; i >= max(0, r.n-few) && least > 0; i-- {
		if off := max(int(r.stack[i].length)-n, n-int(r.stack[i].length)); off < least {
			best, least = i, off
		}
	}
	c, length = r.stack[best].cell, int(r.stack[best].length)
	for r.n--; best < r.n; best++ {
		r.stack[best] = r.stack[best+1]
	}
	return c, length
}

// setFor returns the set of a cell that is to go to a peer.
func (t *Transport) setFor(to *neighbour, c cell) *cellSet {
	if c&homeward != 0 {
		return &to.cells
	}
	return &t.cells
}

// findCell returns a cell for n bytes to a peer with a lane, preferring one that came from there.
func (t *Transport) findCell(p *neighbour, n int) cell {
	if n > t.cells.size {
		return noCell
	}
	if n <= longestPrefetched {
		if short := p.cells.owned & p.cells.short; short != 0 {
			return lowest(short) | homeward | relayed
		}
		if short := t.cells.owned & t.cells.short; short != 0 {
			return lowest(short) | relayed
		}
	}
	for p.recent.n > 0 {
		if c, length := p.recent.pop(n); t.setFor(p, c).owned&c.bit() != 0 {
			if length >= n/2 {
				c |= relayed
			}
			return c
		}
	}
	if p.cells.owned != 0 {
		return lowest(p.cells.owned) | homeward
	}
	if t.cells.takeBack(); t.cells.owned != 0 {
		return lowest(t.cells.owned)
	}
	return noCell
}

// useCell gives a cell to a frame, and returns the frame's payload.
func (t *Transport) useCell(s *slot, to *neighbour, c cell) []byte {
	from, n, p := t.setFor(to, c), int(s.Length), cellPayloadOf(s)
	from.owned, from.used = from.owned&^c.bit(), true
	s.Length |= inCell
	if p.cell, p.offset = c, 0; to.in != nil {
		p.read = to.in.tail
	}
	to.afterCell, t.relayed = to.out.head, c&relayed != 0
	return from.bytes(c, n)
}

// openCell returns the payload of a frame that has arrived in a cell.
func (t *Transport) openCell(s *slot, from *neighbour, n int) []byte {
	p := cellPayloadOf(s)
	payload := t.setFor(from, p.cell^homeward).bytes(p.cell, int(p.offset)+n)[p.offset:]
	prefetchToRead(&payload[0], min(n, longestPrefetched)) // they travel while the message is being matched
	t.relayed = p.cell&relayed != 0
	return payload
}

// keepCell follows the use of such a frame.
func (t *Transport) keepCell(s *slot, from *neighbour) {
	if p := cellPayloadOf(s); p.cell&continued == 0 {
		c := (p.cell ^ homeward) &^ relayed
		set, length := t.setFor(from, c), int(p.offset+s.Length&lengthMask)
		if set.owned |= c.bit(); length <= longestPrefetched {
			set.short |= c.bit()
		} else {
			set.short &^= c.bit()
			from.recent.push(c, length)
		}
		from.answers = int32(p.read-from.afterCell) >= 0
	}
}

// Relayed reports whether the latest long payload, reserved or arrived, is in a cell that goes back and forth about equally
// full. Then each core writes the lines that it has just read. It is only a hint.
func (t *Transport) Relayed() bool { return t.relayed }

// Ahead reports whether this rank has no cell for a peer that still has plenty to read. If that peer is sending too, its
// next frames bring cells, and waiting for those is faster than filling the ring. A rank that is about to sleep is never ahead.
func (t *Transport) Ahead(to peer.ID) bool {
	p := t.peers.Get(to)
	if p == nil || p.out.isInbox() || p.cells.owned|t.cells.owned != 0 || t.armed[transport.Caller] || t.armed[transport.Helper] {
		return false
	}
	if !p.out.isBacklogged() {
		return false
	}
	t.refused(p)
	return true
}

// isBacklogged reports whether a lane's reader has half as many frames left to read as a rank has cells.
func (w *writer) isBacklogged() bool { return !w.hasSlots(int(w.size()) - cellsOfRank/2 + 1) }

// dropCells follows the closing of a peer's lane.
func (t *Transport) dropCells(p *neighbour) {
	p.cells.giveBack()
	const around = 64 << 10 // a read maps the neighbouring pages too
	at := t.cellsOffset(p.index)
	t.unmap(max(at-around, t.layout.cells), min(at+t.layout.cellsSize+around, t.layout.regions))
}

// trimCells gives back the cells of peers to which this rank has sent none, and the pages of its own once it has no lane.
func (t *Transport) trimCells() {
	for lane := t.inbox.next; !lane.isInbox; lane = lane.next {
		set := &lane.source.cells
		if !set.used {
			set.giveBack()
		}
		set.used = false
	}
	if len(t.lanesOut) > 0 || t.cells.memory == nil {
		return
	}
	if t.cells.takeBack(); t.cells.owned == allCells {
		t.Clear(t.cells.memory)
		t.cells = cellSet{}
	}
}
