package coll

// In the gathers and the scatter, leaders hold the blocks host by host, going round from their own.

func allBlocks(b *builder) int { return b.size }

// With a star each block crosses the network once; a binomial tree spares the root messages.
var (
	hostLinearGather    = hostRooted("host-linear", star, buildHostGather)
	hostBinomialGather  = hostRooted("host-binomial", binomialTree, buildHostGather)
	hostLinearScatter   = hostRooted("host-linear", star, buildHostScatter)
	hostBinomialScatter = hostRooted("host-binomial", binomialTree, buildHostScatter)
)

func hostRooted(name string, s shape, build func(b *builder, s shape)) algorithm {
	return algorithm{
		name: name, spansHosts: true, footprint: allBlocks,
		cost: func(b *builder) float64 {
			p, pieces := b.placement, b.pieces(scratchLimit/b.size)
			hops, count, bytes := 1, p.hosts-1, b.awayFrom(b.root)*b.bytes
			if s == binomialTree {
				hops, count = p.hostLevels(), p.hostLevels()
				bytes += bytes / 2 * min(hops-1, 1) // the root's last child must first collect its half
			}
			local := messages(pieces*(p.most-1), p.most*b.bytes) + copies(pieces*b.size, b.size*b.bytes)
			return betweenHosts(pieces*hops, pieces*count, bytes) + local
		},
		build: func(b *builder) { build(b, s) },
	}
}

// subtreeBlocks returns scratch memory for blocks of n bytes from all hosts at and below this rank in a
// tree of leaders.
func (b *builder) subtreeBlocks(s shape, n int) ref {
	if b.rank != b.leader(b.root) {
		return ref{}
	}
	p := b.placement
	number := (b.ownHost() - p.hostOf(b.root) + p.hosts) % p.hosts
	return b.temp(p.ranksFrom(b.ownHost(), s.end(number, p.hosts)-number) * n)
}

// eachBranch gives f each child of a leader, and its part of the leader's blocks.
func (b *builder) eachBranch(s shape, blocks ref, n int, f func(child int, part ref)) {
	p, top := b.placement, b.placement.hostOf(b.root)
	number := b.after(b.rank, -top)
	for child := range s.children(number, b.size) {
		host := b.after(top, child)
		f(host, blocks.part(p.ranksFrom(b.rank, child-number)*n, p.ranksFrom(host, s.end(child, b.size)-child)*n))
	}
}

func buildHostGather(b *builder, s shape) {
	off, n := b.piece(b.bytes, scratchLimit/b.size)
	blocks, top := b.subtreeBlocks(s, n), b.placement.hostOf(b.root)
	b.gatherOnHost(b.root, blocks, b.input().part(off, n), n, func(int) int { return n })
	b.asLeader(b.root, func() {
		b.eachBranch(s, blocks, n, b.recv)
		if b.wait(0); b.rank != top {
			b.send(b.after(top, s.parent(b.after(b.rank, -top))), blocks)
		}
	})
	for i := 0; b.rank == b.root && i < b.size; i++ {
		b.copy(b.blockFrom(b.placement.rankFrom(top, i)).part(off, n), blocks.part(i*n, n))
	}
}

func buildHostScatter(b *builder, s shape) {
	off, n := b.piece(b.bytes, scratchLimit/b.size)
	blocks, top := b.subtreeBlocks(s, n), b.placement.hostOf(b.root)
	own := b.output().part(off, n)
	if b.rank == b.root {
		for i := range b.size {
			b.copy(blocks.part(i*n, n), b.blockFor(b.placement.rankFrom(top, i)).part(off, n))
		}
		b.copy(own, b.blockFor(b.rank).part(off, n)) // in place, this leaves the input unwritten
		own = ref{}
	}
	b.asLeader(b.root, func() {
		if b.rank != top {
			b.recv(b.after(top, s.parent(b.after(b.rank, -top))), blocks)
			b.wait(0)
		}
		b.eachBranch(s, blocks, n, b.send)
	})
	b.scatterOnHost(b.root, blocks, own, func(int) int { return n })
	b.wait(0)
}

// hostAllgather is Bruck's among the leaders, so a block enters each host once.
var hostAllgather = algorithm{
	name: "host-bruck", spansHosts: true, footprint: allBlocks,
	cost: func(b *builder) float64 {
		p, pieces, total := b.placement, b.pieces(pieceLimit/b.size), b.gathered()
		hops := pieces * p.hostLevels()
		local := messages(pieces*(p.most-1), total/p.hosts) + b.withinHost(pieces, total) + copies(pieces*b.size, total)
		return betweenHosts(hops, hops, total-total/p.hosts) + local
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, pieceLimit/b.size)
		p, ownHost := b.placement, b.ownHost()
		length := func(rank int) int { return b.blockFrom(rank).part(off, n).len }
		// before returns the bytes of the first count hosts.
		before := func(count int) (sum int) {
			if b.kind == allgather {
				return p.ranksFrom(ownHost, count) * n
			}
			for i := range p.ranksFrom(ownHost, count) {
				sum += length(p.rankFrom(ownHost, i))
			}
			return sum
		}
		all := b.temp(before(p.hosts))
		b.gatherOnHost(0, all, b.input().part(off, n), n, length)
		b.asLeader(0, func() {
			for distance := 1; distance < b.size; distance *= 2 {
				count, held := min(distance, b.size-distance), before(distance)
				more := all.part(held, before(distance+count)-held)
				b.sendrecv(b.after(b.rank, -distance), all.part(0, before(count)), b.after(b.rank, distance), more)
			}
		})
		all = b.bcastOnHost(0, all)
		for i := range b.size {
			dst := b.blockFrom(p.rankFrom(ownHost, i)).part(off, n)
			b.copy(dst, all.part(0, dst.len))
			all = all.part(dst.len, all.len)
		}
		b.wait(0)
	},
}
