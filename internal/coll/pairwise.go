package coll

// In turn k of a pairwise exchange, ranks whose numbers add up to k meet. Each rank has one partner
// in a turn, so no rank is everyone's target, and a pair can swap in place.

func (b *builder) partner(turn, turns int) int { return (turn - b.rank + turns) % turns }

var pairwiseAlltoall = algorithm{
	name: "pairwise",
	cost: func(b *builder) float64 {
		// Every message goes to another rank's queue, which is in no cache of this core.
		work := messages(b.size-1, b.size*b.bytes) + float64(b.size-1)*callCost
		return b.evenly(batches(2*b.size, b.size*b.bytes), work)
	},
	build: buildPairwise,
}

func buildPairwise(b *builder) { b.exchange(max(b.size, b.remote), stridedPairing) }

func stridedPairing(b *builder, i int) pairing {
	turns := max(b.size, b.remote)
	return pairwisePairing(b, i*strideOf(turns)%turns)
}

// strideOf returns a step that visits every turn, and puts those that follow each other far apart. In their own order
// a whole batch would stay on one host, and the link of a host that is paired with itself would idle.
func strideOf(turns int) int {
	const goldenSection = 0.618
	for stride := max(1, int(goldenSection*float64(turns))); ; stride++ {
		divisor, rest := turns, stride
		for rest != 0 {
			divisor, rest = rest, divisor%rest
		}
		if divisor == 1 {
			return stride
		}
	}
}

func pairwisePairing(b *builder, turn int) pairing {
	peer := b.partner(turn, max(b.size, b.remote))
	if peer >= b.peers() {
		return pairing{}
	}
	return pairing{peer, b.blockFor(peer), b.blockFrom(peer)}
}

// pairwiseReduceScatter sends each share to its owner, which computes the whole tree for it.
var pairwiseReduceScatter = algorithm{
	name: "pairwise",
	cost: func(b *builder) float64 {
		if b.op.Size > scratchLimit/b.size {
			return never
		}
		largest := b.largestShare()
		pieces := ceilDiv(largest, b.pieceSize(scratchLimit/b.size))
		work := func(bytes int) float64 { return messages(pieces*b.size, bytes) + copies(pieces*b.size, bytes) }
		return b.estimate(pieces*ceilDiv(b.size, batchTransfers), work(b.size*largest), work(b.bytes))
	},
	build: func(b *builder) {
		off, n := b.piece(b.largestShare(), scratchLimit/b.size)
		result := b.output().part(off, n)
		operands := b.tempRow(b.size, result.len)
		peer, start := b.partner(0, b.size), 0
		for rank := range peer {
			start += b.share(rank)
		}
		var own ref
		for range b.size {
			if src := b.input().part(start, b.share(peer)).part(off, n); peer == b.rank {
				own = src
			} else {
				b.recv(peer, operands.at(peer))
				b.send(peer, src)
				b.wait(2 * batchTransfers)
			}
			start += b.share(peer)
			if peer++; peer == b.size {
				peer, start = 0, 0
			}
		}
		b.wait(0)
		b.copy(result, b.collapse(operands, own, 0, b.size))
	},
}

func (b *builder) largestShare() int {
	largest := 0
	for rank := range b.size {
		largest = max(largest, b.share(rank))
	}
	return largest
}
