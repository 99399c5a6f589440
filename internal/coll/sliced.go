package coll

// shortestSlice keeps a short vector from being cut into slices that cost more to start than to combine.
const shortestSlice = 1 << 10

// sliced divides a reduction's work: each rank computes the tree for one slice of each piece. Three
// pieces are under way in a round. One goes into the mailboxes, the one before it is reduced into the
// common bank, and the one before that is copied out.
var sliced = algorithm{
	name: "sliced", inArena: true,
	cost: func(b *builder) float64 {
		if b.op.Size > b.longestSlice() {
			return never
		}
		slice, piece := b.slicing()
		pieces, slices := ceilDiv(b.bytes, piece), ceilDiv(b.bytes, slice)
		moves := copies(slices+pieces, 2*b.bytes-b.bytes/b.size)
		path := moves + copies(pieces*b.size, pieces*b.size*min(slice, b.bytes))
		// Between the turns of a rank that shares its core, its mailbox goes cold.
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
		results, start := b.sliceResults(slice), b.rank*slice
		if own := reducing.part(start, slice); own.len > 0 {
			b.copy(results.at(b.rank).part(0, own.len), b.reduceSlice(own, slice))
		}
		for i := 1; i < b.size; i++ {
			peer := b.after(b.rank, i)
			src := entering.part(peer*slice, slice)
			b.copy(b.sliceOperands(peer, slice).at(b.rank).part(0, src.len), src)
		}
		after, before := results.filled().at(b.rank+1), results.filled().at(0)
		after.len, before.len = max(leaving.len-start-slice, 0), min(leaving.len, start)
		b.keep(after, leaving.off+start+slice)
		b.keep(before, leaving.off)
		if b.plan.more {
			b.arrive()
		}
	},
}

// sliceResults returns where the ranks put their reduced slices. Those of the ranks before one, or after it, adjoin.
func (b *builder) sliceResults(slice int) row {
	if pair := b.tradedRow(2 * slice); pair.first.traded {
		return pair.part(0, slice)
	}
	return row{first: b.commonBank(b.size*slice).part(0, slice), pitch: slice}
}

// sliceOperands returns where the other ranks put their operands for owner's slice.
func (b *builder) sliceOperands(owner, slice int) row {
	if pair := b.tradedRow(2 * slice); pair.first.traded {
		return pair.part(slice, slice)
	}
	return mailboxRow(mailbox, owner, slice)
}

// reduceSlice computes this rank's slice from its mailbox, keeps it, and returns where it is.
func (b *builder) reduceSlice(own ref, slice int) ref {
	off, operands := own.off, b.sliceOperands(b.rank, slice).filled().part(0, own.len)
	if b.inPlace {
		saved := b.temp(own.len)
		b.copy(saved, own)
		own = saved
	}
	result, temporary := b.resultPlace(off, own.len)
	b.fold(result, operands, own, 0, b.size, b.tempRow(b.levels()-1, own.len))
	if temporary {
		b.keep(result, off)
	}
	return result
}

// slicing returns the length of a rank's slice, and of a piece.
func (b *builder) slicing() (slice, piece int) {
	even := roundUp(max(ceilDiv(b.bytes, b.size), shortestSlice), b.op.Size)
	slice = min(even, b.pieceSize(b.longestSlice()))
	return slice, slice * b.size
}

func (b *builder) longestSlice() int {
	if b.size == 2 {
		return slot(min(b.commonSlot(), b.stride()) / 2) // a result and an operand share a place in the row
	}
	return min(b.mailboxSlot(), b.commonSlot())
}
