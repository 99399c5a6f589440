package coll

// Reductions that know the hosts. Each host first computes its whole subtrees, and then only their
// values cross the network (forest.go).

// stagedFootprint leaves room for the host's own work, and to send and receive a forest at each stage.
func stagedFootprint(b *builder) int {
	total := b.placement.widths[0] + 4
	for _, width := range b.placement.widths {
		total += 2 * width
	}
	return total
}

func stagedCost(b *builder) float64 {
	p, pieces := b.placement, b.pieces(scratchLimit/stagedFootprint(b))
	hops, values, passes := 0, 0, 1
	for stage, width := range p.widths {
		if stage > 0 || p.pairs() > 0 {
			hops, values = hops+1, values+width
		}
	}
	if b.kind != reduce {
		if passes++; p.pairs() > 0 {
			hops, values = hops+1, values+1
		}
	}
	return betweenHosts(pieces*hops, pieces*hops, values*b.bytes) + copies(pieces*values, values*b.bytes) + float64(passes)*b.withinHost(pieces, b.bytes)
}

// hostBinomialReduce sends each forest towards the root's host.
var hostBinomialReduce = algorithm{
	name: "host-binomial", spansHosts: true, footprint: stagedFootprint,
	cost: stagedCost,
	build: func(b *builder) {
		off, n := b.piece(b.bytes, scratchLimit/stagedFootprint(b))
		p, forest := b.placement, b.reduceOnHost(b.input().part(off, n))
		holder := func(hosts span) int {
			if top := p.hostOf(b.root); hosts.has(top) {
				return top
			}
			return hosts.lo
		}
		b.asLeader(b.root, func() {
			for stage := range p.stages() {
				own, other := p.partnersAt(b.rank, stage)
				if other == (span{}) {
					continue
				}
				if holder(span{min(own.lo, other.lo), max(own.hi, other.hi)}) != b.rank {
					b.sendForest(holder(other), forest)
					b.wait(0)
					return
				}
				theirs := b.recvForest(holder(other), other, n)
				b.wait(0)
				forest = b.joinForest(append(forest, theirs...))
			}
		})
		if b.rank == b.root {
			b.keep(forest[0].value, off)
		}
	},
}

// hostDoubling is recursive doubling among the positions. The second host of a position waits for the first.
var hostDoubling = algorithm{
	name: "host-doubling", spansHosts: true, footprint: stagedFootprint,
	cost: stagedCost,
	build: func(b *builder) {
		off, n := b.piece(b.bytes, scratchLimit/stagedFootprint(b))
		p, forest := b.placement, b.reduceOnHost(b.input().part(off, n))
		result, _ := b.resultPlace(off, n)
		b.asLeader(0, func() {
			_, second := p.partnersAt(b.rank, 0)
			if second.has(b.rank - 1) {
				b.sendForest(second.lo, forest)
				b.wait(0)
				b.recv(second.lo, result)
				b.wait(0)
				return
			}
			for stage := range p.stages() {
				_, other := p.partnersAt(b.rank, stage)
				if other == (span{}) {
					continue
				}
				peer := second.lo
				if stage > 0 {
					peer = p.firstAt(p.positionOf(b.rank) ^ 1<<(stage-1))
				}
				theirs := b.recvForest(peer, other, n)
				if stage > 0 {
					b.sendForest(peer, forest)
				}
				b.wait(0)
				forest = b.joinForest(append(forest, theirs...))
			}
			if result = forest[0].value; second != (span{}) {
				b.send(second.lo, result)
			}
		})
		b.keep(b.bcastOnHost(0, result), off)
		b.wait(0)
	},
}

// slicesFootprint counts in pieces of the vector, or in a reduce-scatter of one rank's share.
func slicesFootprint(b *builder) int {
	p := b.placement
	if b.kind.scatters() {
		return b.size*(2*p.widths[0]+3) + p.most*(len(p.subtrees)+1)
	}
	return 3*p.widths[0] + 3
}

// hostPairwiseReduce gives each host one slice to finish, for which the others send it their values.
// The slices then go to whoever wants them. No host moves more as there come to be more hosts.
var hostPairwiseReduce = algorithm{
	name: "host-pairwise", spansHosts: true, footprint: slicesFootprint,
	cost: func(b *builder) float64 {
		p, limit := b.placement, scratchLimit/slicesFootprint(b)
		if len(p.subtrees)*b.op.Size > scratchLimit/2 {
			return never
		}
		pieces, away, phases := b.pieces(limit), b.bytes-b.bytes/p.hosts, 2
		if b.kind.scatters() {
			pieces, phases = ceilDiv(b.largestShare(), b.pieceSize(limit)), 1
		}
		local := b.withinHost(pieces, b.bytes) + copies(pieces*len(p.subtrees), p.widths[0]*b.bytes)
		if b.kind == allreduce {
			local += b.withinHost(pieces, b.bytes)
		}
		return betweenHosts(phases*pieces, phases*pieces*(p.hosts-1), (p.widths[0]+phases-1)*away) + local
	},
	build: func(b *builder) {
		if b.kind.scatters() {
			buildHostReduceScatter(b)
			return
		}
		off, n := b.piece(b.bytes, scratchLimit/slicesFootprint(b))
		p, result := b.placement, b.output().part(off, n)
		forest, each := b.reduceOnHost(b.input().part(off, n)), roundUp(ceilDiv(n, p.hosts), b.op.Size)
		b.asLeader(b.root, func() {
			mine := b.finishSlice(forest, func(host int) ref { return ref{len: n}.part(host*each, each) })
			for turn := range b.size {
				host := b.partner(turn, b.size)
				if dst := result.part(host*each, each); host == b.rank {
					b.copy(dst, mine.part(0, dst.len))
				} else {
					b.recv(host, dst)
					b.send(host, keepIf(mine, b.kind == allreduce || host == p.hostOf(b.root)))
					b.wait(2 * batchTransfers)
				}
			}
			b.wait(0)
		})
		if b.kind == allreduce {
			b.copy(result, b.bcastOnHost(0, result))
			b.wait(0)
		}
	},
}

// buildHostReduceScatter makes a host's slice of the shares of its own ranks.
func buildHostReduceScatter(b *builder) {
	off, n := b.piece(b.largestShare(), scratchLimit/slicesFootprint(b))
	p := b.placement
	length := func(rank int) int { return ref{len: b.share(rank)}.part(off, n).len }
	starts, ends := make([]int, b.size), make([]int, p.hosts+1)
	for rank := 1; rank < b.size; rank++ {
		starts[rank] = starts[rank-1] + b.share(rank-1)
	}
	packed, at := b.temp(b.size*n), 0
	for _, rank := range p.order {
		src := b.input().part(starts[rank]+off, length(int(rank)))
		b.copy(packed.part(at, src.len), src)
		at += src.len
		ends[p.host[rank]+1] = at
	}
	forest := b.reduceOnHost(packed.part(0, at))
	var mine ref
	b.asLeader(0, func() {
		mine = b.finishSlice(forest, func(host int) ref { return ref{off: ends[host], len: ends[host+1] - ends[host]} })
	})
	b.scatterOnHost(0, mine, b.output().part(off, n), length)
}

// finishSlice sends each leader its slice of this host's values, and returns the whole tree for this
// host's slice. sliceOf gives the offset and the length of a host's.
func (b *builder) finishSlice(forest []operand, sliceOf func(host int) ref) ref {
	p, own := b.placement, sliceOf(b.rank)
	// The values from each host arrive together.
	next := make([]int, p.hosts+1)
	for _, s := range p.subtrees {
		next[s.host+1] += own.len
	}
	for host := range p.hosts {
		next[host+1] += next[host]
	}
	coming, leaving := b.temp(next[p.hosts]), b.roomFor(forest, forest[0].value.len)
	for turn := range b.size {
		host := b.partner(turn, b.size)
		dst, slice := coming.part(next[host], next[host+1]-next[host]), sliceOf(host)
		if host == b.rank {
			b.copy(dst, b.bundle(forest, slice.off, slice.len, dst))
			continue
		}
		b.recv(host, dst)
		b.send(host, b.bundle(forest, slice.off, slice.len, leaving.part(len(forest)*slice.off, leaving.len)))
		b.wait(2 * batchTransfers)
	}
	b.wait(0)
	operands := make([]operand, len(p.subtrees))
	for i, s := range p.subtrees {
		operands[i] = operand{s, coming.part(next[s.host], own.len)}
		next[s.host] += own.len
	}
	return b.joinForest(operands)[0].value
}
