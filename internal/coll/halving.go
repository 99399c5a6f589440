package coll

const halvingPiece = scratchLimit / 4

// halving is a reduce-scatter by recursive halving, followed by its mirror image: an allgather, or a
// gather for Reduce. A rank moves about twice its data, however many ranks there are.
var halving = algorithm{
	name: "halving",
	cost: func(b *builder) float64 {
		hops := 2 * b.pieces(halvingPiece) * b.levels()
		return b.evenly(hops, messages(hops, 2*b.bytes)+copies(hops, 3*b.bytes/2))
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, halvingPiece)
		last := b.butterfly(b.input().part(off, n), true)
		whole, _ := b.resultPlace(off, n)
		b.copy(whole.part(last.off, last.n), last.value)
		top := 1 << b.levels() / 2
		for distance := top; distance > 0; distance /= 2 {
			b.rejoin(whole, b.rank, distance)
			if b.rank < top && b.rank+top >= b.size {
				b.rejoin(whole, b.rank+top, distance)
			}
			b.wait(0)
		}
	},
}

// rejoin undoes one position's halving at one distance, as far as the result is wanted.
func (b *builder) rejoin(whole ref, number, distance int) {
	other := number ^ distance
	if b.rankAt(other) == b.rank {
		return
	}
	for d := 1; d < distance; d *= 2 {
		kept, _ := b.halves(number, d, whole.len)
		whole = whole.part(kept.off, kept.len)
	}
	wants := func(number int) bool {
		if b.kind == reduce {
			return number^b.root < distance
		}
		return number < b.size
	}
	kept, given := b.halves(number, distance, whole.len)
	if wants(number) {
		b.recv(b.rankAt(other), whole.part(given.off, given.len))
	}
	if wants(other) {
		b.send(b.rankAt(other), whole.part(kept.off, kept.len))
	}
}
