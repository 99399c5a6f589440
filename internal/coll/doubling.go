package coll

// Recursive doubling takes the fewest hops: at each level, ranks swap all that they have so far.

func doublingCost(b *builder) float64 {
	hops := b.pieces(b.treePiece()) * b.levels()
	return b.evenly(hops, messages(hops, b.levels()*b.bytes)+copies(hops, (b.levels()+1)*b.bytes))
}

var doubling = algorithm{
	name: "doubling",
	cost: doublingCost,
	build: func(b *builder) {
		off, n := b.piece(b.bytes, b.treePiece())
		b.keep(b.butterfly(b.input().part(off, n), false).value, off)
	},
}

// doublingScan keeps the total of a rank's block, and puts each block that lies before it in front of
// its prefix. Only full blocks lie before any rank, so no position is ever empty.
var doublingScan = algorithm{
	name: "doubling",
	cost: doublingCost,
	build: func(b *builder) {
		off, n := b.piece(b.bytes, b.treePiece())
		total, prefix, started := b.temp(n), b.output().part(off, n), b.kind == scan
		b.copy(total, b.input().part(off, n))
		if started {
			b.copy(prefix, total)
		}
		for distance := 1; distance < b.size; distance *= 2 {
			other := b.rank ^ distance
			if other >= b.size {
				continue
			}
			needed := b.rank|(2*distance-1) < b.size-1 // by a rank after both blocks
			var mine, theirs ref
			if needed || b.rank < other {
				mine = total
			}
			if needed || other < b.rank {
				theirs = b.temp(n)
			}
			b.sendrecv(other, mine, other, theirs)
			if other < b.rank && started {
				b.combine(theirs, prefix)
			} else if other < b.rank {
				b.copy(prefix, theirs)
				started = true
			}
			if needed {
				total = b.mergeWith(total, theirs, b.rank < other)
			}
		}
	},
}
