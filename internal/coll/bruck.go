package coll

// Bruck's algorithms take one message for each doubling of the ranks, at the price of more copying.
// Both hold block i of the rank i places further on at position i of scratch memory.

var bruckAllgather = algorithm{
	name: "bruck",
	cost: func(b *builder) float64 {
		hops, total := b.pieces(scratchLimit/b.size)*b.levels(), b.gathered()
		return b.evenly(hops, messages(hops, total)+copies(b.size, total))
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, scratchLimit/b.size)
		block := func(i int) ref { return b.blockFrom(b.after(b.rank, i)).part(off, n) }
		length := func(lo, hi int) (sum int) {
			for i := lo; i < hi; i++ {
				sum += block(i).len
			}
			return sum
		}
		all, held := b.temp(length(0, b.size)), block(0).len
		b.copy(all.part(0, held), b.input().part(off, n))
		for distance := 1; distance < b.size; distance *= 2 {
			count := min(distance, b.size-distance)
			more := all.part(held, length(distance, distance+count))
			b.sendrecv(b.after(b.rank, -distance), all.part(0, length(0, count)), b.after(b.rank, distance), more)
			held += more.len
		}
		if b.kind == allgather && n == b.bytes { // the blocks adjoin, so two copies rotate them into place
			own := b.rank * n
			b.copy(b.output().part(own, all.len), all.part(0, all.len-own))
			b.copy(b.output().part(0, own), all.part(all.len-own, own))
			return
		}
		for i, at := 0, 0; i < b.size; i++ {
			dst := block(i)
			b.copy(dst, all.part(at, dst.len))
			at += dst.len
		}
	},
}

// gathered returns the bytes that an allgather leaves at each rank.
func (b *builder) gathered() int {
	total := b.out.Len
	for _, part := range b.outs {
		total += part.Len
	}
	return total
}

var bruckAlltoall = algorithm{
	name: "bruck",
	cost: func(b *builder) float64 {
		pieces := b.pieces(scratchLimit / 2 / b.size)
		hops, moved := pieces*b.levels(), b.levels()*b.size*b.bytes/2
		return b.evenly(hops, messages(hops, moved)+copies(4*pieces*b.size, 2*moved+2*b.size*b.bytes))
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, scratchLimit/2/b.size)
		all, leaving, coming := b.temp(b.size*n), b.temp(b.size/2*n), b.temp(b.size/2*n)
		for i := range b.size {
			b.copy(all.part(i*n, n), b.blockFor(b.after(b.rank, i)).part(off, n))
		}
		// A block moves by each power of two that is set in its position.
		for distance := 1; distance < b.size; distance *= 2 {
			run, packed := distance*n, 0
			for at := run; at < all.len; at += 2 * run {
				src := all.part(at, run)
				b.copy(leaving.part(packed, src.len), src)
				packed += src.len
			}
			b.sendrecv(b.after(b.rank, distance), leaving.part(0, packed), b.after(b.rank, -distance), coming.part(0, packed))
			for at := run; at < all.len; at += 2 * run {
				dst := all.part(at, run)
				b.copy(dst, coming.part((at-run)/2, dst.len))
			}
		}
		for i := range b.size {
			b.copy(b.blockFrom(b.after(b.rank, -i)).part(off, n), all.part(i*n, n))
		}
	},
}
