package shm

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"
)

// A payload in a ring crosses between two cores twice: to be read, and to be written again. One in a cell crosses
// once, because its reader keeps the cell and puts its own next payload for that peer in it. Where nothing comes
// back, the cells run out and the ring carries on.
//
// Invariants:
//
//  1. A cell has one owner, and passes to a frame's reader when that consumes the frame.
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
)

func (c cell) bit() uint32 { return 1 << (c % cellsOfRank) }

// A cellSet has the cells of one home that a rank owns.
type cellSet struct {
	owned  uint32
	used   bool // since the last Trim
	size   int
	memory []byte
	back   *atomic.Uint32 // those that were given back to the home
}

func (s *cellSet) bytes(c cell, n int) []byte { return s.memory[int(c%cellsOfRank)*s.size:][:n] }

func (s *cellSet) first() cell { return cell(bits.TrailingZeros32(s.owned)) }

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

// findCell returns a cell for n bytes to a peer with a lane, preferring one that came from there.
func (t *Transport) findCell(p *neighbour, n int) cell {
	if n > t.cells.size {
		return noCell
	}
	if p.cells.owned != 0 {
		return p.cells.first() | homeward
	}
	if t.cells.takeBack(); t.cells.owned != 0 {
		return t.cells.first()
	}
	return noCell
}

// useCell gives a cell to a frame, and returns the frame's payload.
func (t *Transport) useCell(s *slot, to *neighbour, c cell) []byte {
	from, n := &t.cells, int(s.Length)
	if c&homeward != 0 {
		from = &to.cells
	}
	from.owned, from.used = from.owned&^c.bit(), true
	s.Length |= inCell
	binary.LittleEndian.PutUint32(s.Inline[:], uint32(c))
	return from.bytes(c, n)
}

// cellOf returns the cell of a frame that has arrived, and the set in which it belongs.
func (t *Transport) cellOf(s *slot, from *neighbour) (*cellSet, cell) {
	c := cell(binary.LittleEndian.Uint32(s.Inline[:]))
	if c&homeward != 0 {
		return &t.cells, c
	}
	return &from.cells, c
}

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
