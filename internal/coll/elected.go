package coll

// elected lets the last rank to arrive compute the whole tree, in place, for all to read. That rank is
// sure to be running, so the work is done once and nobody waits for a core.
var elected = algorithm{
	name: "elected", inArena: true,
	cost: func(b *builder) float64 {
		if b.op.Size > b.rowPiece() {
			return never
		}
		pieces, nodes := b.pieces(b.rowPiece()), b.size
		if b.kind.scans() {
			nodes = b.size * b.levels() / 2
		}
		each := copies(2*pieces, 2*b.bytes)
		return b.inRounds(pieces, each, each) + copies(pieces*nodes, nodes*b.bytes) + float64(pieces)*2*lineCost
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, b.rowPiece())
		operands := b.commonRow(n)
		b.await()
		b.copy(operands.at(b.rank), b.input().part(off, n))
		first := len(b.plan.steps)
		b.add(step{action: doElect})
		operands = operands.filled()
		if b.kind.scans() {
			b.prefixes(operands)
		} else {
			b.collapse(operands, operands.at(b.rank), 0, b.size)
		}
		b.publish(first)
		b.fetch(operands.at(b.covered()-1), off)
	},
}

// prefixes replaces each operand of a row by the tree over it and those before it.
func (b *builder) prefixes(operands row) {
	for distance := 1; distance < b.size; distance *= 2 {
		for rank := range b.size {
			if rank&distance != 0 {
				b.combine(operands.at(rank&^(distance-1)-1), operands.at(rank))
			}
		}
	}
}
