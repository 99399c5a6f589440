package coll

// The network's prices, in nanoseconds: round figures for TCP on 25 Gbit/s Ethernet.
const (
	hopCost    = 15000 // a message goes from one host to another
	packetCost = 2000  // a rank sends one more message, and receives one
	wireCost   = 0.32  // a byte goes through a host's link
	// parallelSenders is how many ranks of a host can send at once before its network card holds them up.
	parallelSenders = 4
)

// wire prices hops crossings in a row, in which count messages follow each other, and the busiest link
// carries bytes.
func wire(hops, count, bytes int) float64 {
	return float64(hops)*hopCost + float64(count)*packetCost + float64(bytes)*wireCost
}

// betweenHosts adds what the two ends of the messages spend in any transport.
func betweenHosts(hops, count, bytes int) float64 {
	return wire(hops, count, bytes) + float64(hops)*lineCost + messages(count, bytes)
}

// awayFrom returns how many ranks are not on the host of a rank.
func (b *builder) awayFrom(rank int) int {
	return b.size - len(b.placement.ranksOn(b.placement.hostOf(rank)))
}

// price returns what an algorithm costs on this team.
func (b *builder) price(a *algorithm) float64 {
	switch {
	case b.placement == nil && (a.spansHosts || a.inArena && b.bank == 0):
		return never
	case b.placement == nil:
		return a.cost(b)
	case a.inArena, a.footprint != nil && a.footprint(b)*max(b.op.Size, 2) > scratchLimit:
		return never
	case a.spansHosts:
		return a.cost(b)
	}
	return a.cost(b) + b.crossings(a)
}

// crossings returns what the network adds to an algorithm that takes no notice of the hosts.
func (b *builder) crossings(a *algorithm) float64 {
	p := b.placement
	// Distances are powers of two. In a tree only one rank in 2*distance sends, but they may share a host.
	levels := func(senders []int, tree bool, pieces int, bytesAt func(distance int) int) (sum float64) {
		for level, count := range senders {
			if tree {
				count = min(count, ceilDiv(b.size, 2<<level))
			}
			sum += wire(pieces*min(count, 1), pieces*ceilDiv(count, parallelSenders), count*bytesAt(1<<level))
		}
		return sum
	}
	whole := func(int) int { return b.bytes }
	pairs := p.most * (b.size - p.most)
	inTurn := pairs / min(p.most, parallelSenders)
	switch a {
	case &dissemination:
		return levels(p.shifted, false, 1, whole)
	case &binomialBarrier:
		return 2 * levels(p.shifted, true, 1, whole)
	case &binomialBcast:
		return levels(p.shifted, true, b.pieces(pieceLimit), whole)
	case &binomialReduce:
		once := levels(p.shifted, true, b.pieces(b.treePiece()), whole)
		if b.kind == allreduce {
			return 2 * once
		}
		return once
	case &binomialGather, &binomialScatter:
		return levels(p.shifted, true, b.pieces(scratchLimit/b.size), func(distance int) int { return min(distance, b.size-distance) * b.bytes })
	case &pipeline:
		pieces := b.pieces(pipelinePiece)
		sends := 2 * (b.levels() + p.most*pieces)
		return wire(b.levels(), sends, sends*(b.bytes/pieces))
	case &linear:
		return wire(1, b.awayFrom(b.root), b.awayFrom(b.root)*b.bytes)
	case &ring:
		pieces := b.pieces(pieceLimit)
		return wire(pieces*(p.hosts-1), pieces*(b.size-1), b.gathered()-b.gathered()/b.size)
	case &bruckAllgather:
		block := b.gathered() / b.size
		return levels(p.shifted, false, b.pieces(scratchLimit/b.size), func(distance int) int { return min(distance, b.size-distance) * block })
	case &bruckAlltoall:
		return levels(p.shifted, false, b.pieces(scratchLimit/2/b.size), func(int) int { return b.size / 2 * b.bytes })
	case &pairwiseAlltoall:
		return wire(1, inTurn, pairs*b.bytes)
	case &pairwiseReduceScatter:
		pieces := ceilDiv(b.largestShare(), b.pieceSize(scratchLimit/b.size))
		return wire(pieces, pieces*inTurn, pairs*b.largestShare())
	case &halving:
		return 2 * levels(p.flipped, false, b.pieces(halvingPiece), func(distance int) int { return b.bytes / 2 / distance })
	case &doubling, &doublingScan:
		return levels(p.flipped, false, b.pieces(b.treePiece()), whole)
	}
	panic("sluice: the network has no price for " + a.name)
}
