package coll

import "iter"

// hostAlltoall sends one message from each host to each other. The ranks of a host share that work:
// each is the forwarder for some of the hosts, and passes on all that goes to them and comes from them.
var hostAlltoall = algorithm{
	name: "host-pairwise", spansHosts: true, footprint: alltoallFootprint,
	cost: func(b *builder) float64 {
		p, pieces, handled := b.placement, b.pieces(scratchLimit/alltoallFootprint(b)), b.mostHandled()
		local := messages(pieces*(2*p.most+p.hosts/p.most), 3*handled*b.bytes) + copies(pieces*(2*b.size+handled), 2*(b.size+handled)*b.bytes)
		return wire(pieces, pieces*ceilDiv(p.hosts-1, min(p.most, parallelSenders)), p.most*(b.size-p.most)*b.bytes) + local
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, scratchLimit/alltoallFootprint(b))
		p, locals := b.placement, b.locals()
		own, me := b.temp(b.size*n), p.localIndex(b.rank)
		// A forwarder has a row for each local rank, with a block for each rank of the forwarder's hosts.
		widths := make([]int, min(len(locals), p.hosts))
		for host := range p.hosts {
			widths[host%len(locals)] += len(p.ranksOn(host)) * n
		}
		var rows ref
		if me < len(widths) {
			rows = b.temp(len(locals) * widths[me])
		}
		for i, rank := range b.byForwarder() {
			b.copy(own.part(i*n, n), b.blockFor(rank).part(off, n))
		}
		b.swapRows(own, rows, widths, true)
		if rows.len > 0 {
			b.forward(rows, n)
		}
		b.swapRows(own, rows, widths, false)
		for i, rank := range b.byForwarder() {
			b.copy(b.blockFrom(rank).part(off, n), own.part(i*n, n))
		}
	},
}

// mostHandled bounds the blocks that one forwarder passes on in each direction.
func (b *builder) mostHandled() int {
	p := b.placement
	return p.most * min(b.size, p.hosts+p.most)
}

func alltoallFootprint(b *builder) int { return b.size + 3*b.mostHandled() }

// byForwarder yields all ranks and their positions: forwarder by forwarder, and for each forwarder host by host.
func (b *builder) byForwarder() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		p, forwarders, i := b.placement, len(b.locals()), 0
		for forwarder := range forwarders {
			for host := forwarder; host < p.hosts; host += forwarders {
				for _, rank := range p.ranksOn(host) {
					if !yield(i, int(rank)) {
						return
					}
					i++
				}
			}
		}
	}
}

// swapRows moves each forwarder's part of own to this rank's row at that forwarder, or back.
func (b *builder) swapRows(own, rows ref, widths []int, toForwarders bool) {
	b.onHost(0, func(int) {
		for peer := range b.size {
			var part ref
			if peer < len(widths) {
				part, own = own.part(0, widths[peer]), own.part(widths[peer], own.len)
			}
			src, dst := part, rows.part(peer*(rows.len/b.size), rows.len/b.size)
			if !toForwarders {
				src, dst = dst, src
			}
			if peer == b.rank {
				b.copy(dst, src)
			} else {
				b.recv(peer, dst)
				b.send(peer, src)
			}
		}
		b.wait(0)
	})
}

// forward replaces each block of the rows by the one that goes the other way between the same ranks.
func (b *builder) forward(rows ref, n int) {
	p, ownHost, locals, me := b.placement, b.ownHost(), len(b.locals()), b.placement.localIndex(b.rank)
	leaving, coming, width := b.temp(rows.len), b.temp(rows.len), rows.len/locals
	var columns []int // where each of the forwarder's hosts starts in a row
	for host, at := me, 0; host < p.hosts; host += locals {
		columns = append(columns, at)
		at += len(p.ranksOn(host)) * n
	}
	for turn := range p.hosts {
		host := (turn - ownHost + p.hosts) % p.hosts
		if host%locals != me {
			continue
		}
		// A message has the blocks for each receiver together.
		theirs, column := p.ranksOn(host), columns[host/locals]
		src, dst := leaving.part(column*locals, len(theirs)*locals*n), coming.part(column*locals, len(theirs)*locals*n)
		if host == ownHost {
			src = dst
		}
		for to := range theirs {
			for from := range locals {
				b.copy(src.part((to*locals+from)*n, n), rows.part(from*width+column+to*n, n))
			}
		}
		if host != ownHost {
			peer := int(theirs[ownHost%len(theirs)])
			b.recv(peer, dst)
			b.send(peer, src)
			b.wait(2 * batchTransfers)
		}
	}
	b.wait(0)
	for i, column := range columns {
		run := len(p.ranksOn(me+i*locals)) * n
		for to := range locals {
			b.copy(rows.part(to*width+column, run), coming.part(column*locals+to*run, run))
		}
	}
}
