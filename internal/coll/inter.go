package coll

import "github.com/sluice-mpi/sluice/internal/p2p/engine"

// interExchange serves every collective on an intercommunicator. Blocks go straight to their ranks.
// What a whole group shares goes through its rank 0, and along binomial trees inside the group.
var interExchange = algorithm{
	name: "inter",
	build: func(b *builder) {
		if b.root == engine.ProcNull {
			return
		}
		switch b.kind {
		case barrier:
			b.fanIn()
			if b.rank == 0 {
				b.cross(doRecv, 0, ref{})
				b.cross(doSend, 0, ref{})
			}
			b.broadcast(ref{})
		case bcast:
			buildInterBcast(b)
		case gather, gatherv, scatter, scatterv:
			b.across = true
			buildLinear(b)
		case allgather, allgatherv, alltoall, alltoallv:
			if b.groupsSpanHosts && b.kind < alltoall {
				buildInterAllgather(b)
				return
			}
			b.across = true
			buildPairwise(b)
		default:
			buildInterReduction(b)
		}
	},
}

// cross starts one transfer with the other group.
func (b *builder) cross(a action, peer int, data ref) {
	b.across = true
	b.transfer(a, peer, data)
	b.across = false
}

func buildInterBcast(b *builder) {
	data := b.output().part(b.piece(b.bytes, pieceLimit))
	switch {
	case data.len == 0:
	case b.root == Root:
		b.cross(doSend, 0, data)
		b.wait(1)
	default:
		if b.rank == 0 {
			b.cross(doRecv, b.root, data)
		}
		b.broadcast(data)
	}
}

// buildInterAllgather gathers at each rank 0 and then broadcasts, so that a block enters each host once.
// The pairings after those of the gather are the parts of the output.
func buildInterAllgather(b *builder) {
	turns := max(b.size, b.remote)
	if b.pairing < turns {
		b.across = true
		b.exchange(turns, func(b *builder, turn int) pairing {
			l := pairwisePairing(b, turn)
			return pairing{l.peer, keepIf(l.send, l.peer == 0), keepIf(l.recv, b.rank == 0)}
		})
		b.plan.more = true
		return
	}
	part, parts := b.output(), 1
	if b.kind == allgatherv {
		part, parts = b.blockFrom(b.pairing-turns), b.remote
	}
	if data := part.part(b.offset, pieceLimit); data.len > 0 {
		b.broadcast(data)
	}
	if b.offset += pieceLimit; b.offset >= part.len {
		b.pairing, b.offset = b.pairing+1, 0
	}
	b.plan.more = b.pairing < turns+parts
}

func buildInterReduction(b *builder) {
	// Both groups must cut alike, so the piece suits the larger.
	larger := geometry{size: max(b.size, b.remote)}
	off, n := b.piece(b.bytes, larger.treePiece())
	if n == 0 {
		return
	}
	if b.root == Root {
		b.cross(doRecv, 0, b.output().part(off, n))
		b.wait(1)
		return
	}
	value, holds := b.reduceTo(0, b.input().part(off, n))
	if b.kind == reduce {
		if holds {
			b.cross(doSend, b.root, value)
			b.wait(0)
		}
		return
	}
	result, temporary := b.resultPlace(off, n)
	if holds {
		b.cross(doRecv, 0, result)
		b.cross(doSend, 0, value)
	}
	b.broadcast(result)
	if temporary {
		b.keep(result, off)
	}
}
