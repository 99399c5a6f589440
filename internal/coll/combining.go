package coll

// combining shares the tree out as ranks arrive. Each node has a word, at which its two subtrees meet:
// the rank that gets there second computes the node and climbs on, and the first is done. Nobody waits
// before the end, one operand is always fresh in the cache, and no line is contended by more than two.
var combining = algorithm{
	name: "combining", inArena: true,
	cost: func(b *builder) float64 {
		if b.op.Size > b.rowPiece() {
			return never
		}
		pieces := b.pieces(b.rowPiece())
		node, ends := copies(pieces, b.bytes)+float64(pieces)*2*lineCost, copies(2*pieces, 2*b.bytes)
		if b.kind != allreduce {
			ends = copies(2*pieces, b.bytes+b.bytes/b.size)
		}
		return b.estimate(pieces, ends+float64(b.levels())*node, ends+node) + b.lockstep()
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, b.rowPiece())
		operands := b.commonRow(n)
		b.await()
		b.copy(operands.at(b.rank), b.input().part(off, n))
		b.add(step{action: doEnter})
		first := len(b.plan.steps)
		operands = operands.filled()
		for distance := 1; distance < b.size; distance *= 2 {
			// A node is named for the first rank on its right; a subtree's value is at its last rank.
			if mid := b.rank&^(2*distance-1) + distance; mid < b.size {
				b.add(step{action: doMeet, peer: int32(mid)})
				b.combine(operands.at(mid-1), operands.at(min(mid+distance, b.size)-1))
			}
		}
		b.publish(first)
		b.fetch(operands.at(b.size-1), off)
	},
}
