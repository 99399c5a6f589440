package coll

// A butterfly has a power of two of positions. At distance 1, 2, 4 and so on, each position exchanges with the one
// whose number differs in that bit, which is just how the reduction tree pairs its blocks.
//
// When the ranks do not fill it, each empty position is also held by the rank half the butterfly below.
// Such a position brings no operand, but passes values on. So one rank past a power of two adds one level,
// and no rank does more than double work. The usual cure, folding the extra ranks in first, would
// change the tree.

// A position is one of the one or two that a rank holds.
type position struct {
	number int
	value  ref // the reduction over the position's block so far, if the block holds a rank
	off, n int // which part of the piece that is
}

// rankAt returns the rank that holds a position.
func (b *builder) rankAt(number int) int {
	if number < b.size {
		return number
	}
	return number - 1<<(b.levels()-1)
}

// occupied says whether the block of width positions around number holds any rank.
func (b *builder) occupied(number, width int) bool { return number&^(width-1) < b.size }

// halves cuts n bytes in two at an element, and returns the half that a position keeps at a distance, and
// the other. Offsets count from the start of the n bytes.
func (b *builder) halves(number, distance, n int) (kept, given ref) {
	whole, low := ref{len: n}, n/b.op.Size/2*b.op.Size
	if number&distance == 0 {
		return whole.part(0, low), whole.part(low, n)
	}
	return whole.part(low, n), whole.part(0, low)
}

// butterfly reduces every rank's value. With halve, two positions that exchange each go on with half of what they
// had; otherwise with all of it. It returns this rank's final position, which holds the result for its part.
func (b *builder) butterfly(value ref, halve bool) position {
	positions, held := [2]position{{number: b.rank, value: value, n: value.len}}, 1
	top := 1 << b.levels() / 2
	if b.rank < top && b.rank+top >= b.size {
		positions[1], held = position{number: b.rank + top, n: value.len}, 2
	}
	for distance := 1; distance < b.size; distance *= 2 {
		if distance == top && held == 2 {
			positions[0].value = b.merge(positions[0].value, positions[1].value)
			break
		}
		var theirs [2]ref
		for i := range held {
			theirs[i] = b.startLevel(&positions[i], distance, halve)
		}
		b.wait(0)
		for i := range held {
			s := &positions[i]
			switch {
			case !b.occupied(s.number, distance):
				s.value = theirs[i]
			case b.occupied(s.number^distance, distance):
				s.value = b.mergeWith(s.value, theirs[i], s.number&distance == 0)
			}
		}
	}
	return positions[0]
}

// startLevel starts the transfers of one position at one distance, and returns where the other's value arrives.
func (b *builder) startLevel(s *position, distance int, halve bool) (theirs ref) {
	kept, given := ref{len: s.n}, ref{len: s.n}
	if halve {
		kept, given = b.halves(s.number, distance, s.n)
	}
	other := s.number ^ distance
	if b.occupied(other, distance) {
		theirs = b.temp(kept.len)
		b.recv(b.rankAt(other), theirs)
	}
	b.send(b.rankAt(other), s.value.part(given.off, given.len))
	s.value, s.off, s.n = s.value.part(kept.off, kept.len), s.off+kept.off, kept.len
	return theirs
}
