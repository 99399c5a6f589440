package coll

// leastSlice keeps a short vector from being cut into slices that cost more to start than to combine.
const leastSlice = 1 << 10

// sliced divides a reduction's work: each rank computes the tree for one slice of each piece. Three
// pieces are under way in a round. One goes into the inboxes, the one before it is reduced into the
// common bank, and the one before that is copied out.
var sliced = algorithm{
	name: "sliced", direct: true,
	cost: func(b *builder) float64 {
		if b.op.Size > b.longestSlice() {
			return never
		}
		slice, piece := b.slicing()
		pieces, slices := ceilDiv(b.bytes, piece), ceilDiv(b.bytes, slice)
		moves := copies(slices+pieces, 2*b.bytes-b.bytes/b.size)
		path := moves + copies(pieces*b.size, pieces*b.size*min(slice, b.bytes))
		// Between the turns of a rank that shares its core, its inbox goes cold.
		cold := copies(0, b.bytes) * (1 - 1/b.crowding)
		return b.inRounds(pieces+1, path, moves+copies(slices, 3*b.bytes/2-b.bytes/b.size)+cold) + stageCost
	},
	build: func(b *builder) {
		slice, piece := b.slicing()
		pieceAt := func(age int) ref {
			return keepIf(b.input().part(max(b.segment-age, 0)*piece, piece), b.segment >= age)
		}
		entering, reducing, leaving := pieceAt(0), pieceAt(1), pieceAt(2)
		b.plan.more = entering.len+reducing.len > 0
		if dst, _ := b.wanted(leaving.off, leaving.len); b.plan.more || dst.len > 0 {
			b.await()
		}
		results, start := b.commonBank(piece), b.rank*slice
		if own := reducing.part(start, slice); own.len > 0 {
			b.copy(results.part(start, own.len), b.reduceSlice(own, slice))
		}
		for i := 1; i < b.size; i++ {
			peer := b.after(b.rank, i)
			src := entering.part(peer*slice, slice)
			b.copy(inboxRow(inbox, peer, slice).at(b.rank).part(0, src.len), src)
		}
		results = results.filled().part(0, leaving.len)
		b.keep(results.part(start+slice, piece), leaving.off+start+slice)
		b.keep(results.part(0, start), leaving.off)
		if b.plan.more {
			b.arrive()
		}
	},
}

// reduceSlice computes this rank's slice from its inbox, keeps it, and returns where it is.
func (b *builder) reduceSlice(own ref, slice int) ref {
	off, operands := own.off, inboxRow(inbox, b.rank, slice).filled().part(0, own.len)
	if b.inPlace {
		saved := b.temp(own.len)
		b.copy(saved, own)
		own = saved
	}
	result, temporary := b.landing(off, own.len)
	b.fold(result, operands, own, 0, b.size, b.tempRow(b.levels()-1, own.len))
	if temporary {
		b.keep(result, off)
	}
	return result
}

// slicing returns the length of a rank's slice, and of a piece.
func (b *builder) slicing() (slice, piece int) {
	even := roundUp(max(ceilDiv(b.bytes, b.size), leastSlice), b.op.Size)
	slice = min(even, b.pieceSize(b.longestSlice()))
	return slice, slice * b.size
}

func (b *builder) longestSlice() int { return min(b.inboxSlot(), b.commonSlot()) }
