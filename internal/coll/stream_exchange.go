package coll

// streamedExchange serves the calls in which every rank has a block for every other. Two ranks share two places in the
// bank, and each writes its next piece over the one that it has just read. So a line crosses between their cores once for
// each piece, and not twice. A position counts the pieces that a rank has written; it has then read all but the last.
var streamedExchange = algorithm{
	name: "streamed", inArena: true,
	cost: func(b *builder) float64 {
		if b.size > mostPaired || b.op.Size > b.pairPitch() {
			return never
		}
		block := b.bytes
		if b.kind == alltoallv {
			return unlessShort(b.pairPitch(), b.crowding)
		} else if b.kind.scatters() {
			block = b.largestShare()
		}
		pieces := max(1, ceilDiv(block, b.pairPiece(block)))
		work := copies(2*pieces*b.size, (2*b.size-1)*block) + float64(pieces*b.size)*lineCost
		if b.crowding <= 1 {
			work -= copies(0, (b.size-1)*block/2) // the lines that a rank writes are at hand
		}
		return b.inRounds(pieces, work, work)
	},
	build: func(b *builder) {
		var pairs [mostPaired]pair
		pieces, k := 1, b.segment
		for peer := range b.size {
			pairs[peer] = b.pairWith(peer)
			pieces = max(pieces, pairs[peer].pieces())
		}
		b.plan.more = k+1 < pieces
		if b.open(); b.kind.scatters() && (b.inPlace || b.size > 2) {
			b.temp(pairs[b.rank].piece) // for reducePiece, alike in every segment
		}
		b.swapPieces(&pairs, k)
		b.signal(k + 1)
		b.joinRound()
		b.wake(everyPeer)
		if own := &pairs[b.rank]; !b.kind.scatters() {
			b.copy(own.part(own.recv, k), own.part(own.send, k))
		}
		if !b.plan.more {
			b.swapPieces(&pairs, k+1)
			b.signal(finished)
			b.wake(everyPeer)
		}
	},
}

// swapPieces reads piece k-1 from each peer, and writes piece k for it.
func (b *builder) swapPieces(pairs *[mostPaired]pair, k int) {
	if b.kind.scatters() && k > 0 {
		b.reducePiece(pairs, k-1)
	}
	for i := 1; i < b.size; i++ {
		b.swapPiece(&pairs[b.after(b.rank, i)], k)
	}
}

// A pair is what this rank swaps with one peer, and how both cut it.
type pair struct {
	pairing
	piece int
}

func (p *pair) pieces() int               { return ceilDiv(max(p.send.len, p.recv.len), p.piece) }
func (p *pair) part(block ref, k int) ref { return block.part(k*p.piece, p.piece) }

func (b *builder) pairWith(peer int) pair {
	if !b.kind.scatters() {
		p := pairing{peer, b.blockFor(peer), b.blockFrom(peer)}
		return pair{p, b.pairPiece(max(p.send.len, p.recv.len))}
	}
	start := 0
	for rank := range peer {
		start += b.share(rank)
	}
	return pair{pairing{peer, b.input().part(start, b.share(peer)), b.output()}, b.pairPiece(b.largestShare())}
}

// pairPitch returns the length of each of a pair's places.
func (g *geometry) pairPitch() int { return slot(g.bank / (g.size * (g.size - 1))) }

// pairPiece cuts a block into an odd number of pieces. A rank then ends a call by reading the place that it did not write
// first, and that is the one that it starts with when the bank is next used (tradedRow).
func (b *builder) pairPiece(block int) int {
	most := b.pieceSize(min(b.pairPitch(), b.stride(), pieceLimit))
	even := ceilDiv(block, ceilDiv(block, most)|1)
	return min(most, roundUp(roundUp(max(even, 1), cacheLine), max(b.op.Size, 1)))
}

// pairPlace returns where one of two ranks puts piece k for the other, which has n bytes.
func (b *builder) pairPlace(writer, reader, k, n int) ref {
	low, high := min(writer, reader), max(writer, reader)
	if writer == high {
		k++
	}
	off := bankOffset(b.size) + k%2*(b.bank/2) + (high*(high-1)/2+low)*b.pairPitch()
	return ref{space: pipe, traded: true, index: int32(b.bank), off: off, len: n}
}

// expect waits for a peer's piece k.
func (b *builder) expect(p *pair, k int) {
	if b.follow(p.peer, k+1); k == 0 {
		b.add(step{action: doCheckLength, peer: int32(p.peer), count: p.recv.len})
	}
}

// swapPiece reads a peer's piece k-1, unless a reduction has, and writes this rank's piece k in its place.
func (b *builder) swapPiece(p *pair, k int) {
	var dst ref
	if k == 0 {
		b.add(step{action: doPostLength, peer: int32(p.peer), count: p.send.len})
	} else if !b.kind.scatters() {
		dst = p.part(p.recv, k-1)
	}
	src := p.part(p.send, k)
	if dst.len > 0 || k > 0 && src.len > 0 {
		b.expect(p, k-1) // the peer has then also read what this rank last wrote there
	}
	place, both := b.pairPlace(b.rank, p.peer, k, max(dst.len, src.len)), min(dst.len, src.len)
	if both > 0 {
		b.add(step{action: doSwap, dst: dst.part(0, both), right: place.part(0, both), src: src.part(0, both)})
	}
	b.copy(dst.part(both, dst.len), place.part(both, dst.len-both))
	b.copy(place.part(both, src.len-both), src.part(both, src.len))
}

// reducePiece computes the tree for piece k of this rank's share.
func (b *builder) reducePiece(pairs *[mostPaired]pair, k int) {
	own := &pairs[b.rank]
	dst := own.part(own.recv, k)
	if dst.len == 0 {
		return
	}
	var values [mostPaired]ref
	for peer := range b.size {
		if peer != b.rank {
			b.expect(&pairs[peer], k)
			values[peer] = b.pairPlace(peer, b.rank, k, dst.len)
		}
	}
	saved := ref{space: scratch, len: dst.len}
	if values[b.rank] = own.part(own.send, k); b.inPlace {
		b.copy(saved, values[b.rank])
		values[b.rank] = saved
	}
	// A block's value is kept at its first rank.
	top := split(0, b.size)
	for distance := 1; distance < top; distance *= 2 {
		for left := 0; left+distance < b.size; left += 2 * distance {
			right := values[left+distance]
			if right.space == input {
				b.copy(saved, right)
				right = saved
			}
			b.combine(values[left], right)
			values[left] = right
		}
	}
	b.copy(dst, values[top])
	b.combine(values[0], dst)
}
