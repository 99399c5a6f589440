package coll

// The shared algorithms take one round for each piece: ranks write what they have, and read what they
// want. So a rank that shares its core runs only once for a small collective.

var sharedBarrier = algorithm{
	name: "shared", inArena: true,
	cost: func(b *builder) float64 { return b.inRounds(1, 0, 0) },
	build: func(b *builder) {
		b.await()
		b.arrive()
		b.await()
	},
}

// writeRound is one round in which this rank writes src to place.
func (b *builder) writeRound(place, src ref) {
	b.await()
	b.copy(place, src)
	b.arrive()
}

// rowPiece is the longest operand that each rank puts in the common bank in a round.
func (b *builder) rowPiece() int { return min(b.commonSlot(), b.stride()) }

var sharedAllgather = algorithm{
	name: "shared", inArena: true,
	cost: func(b *builder) float64 {
		pieces := b.pieces(b.rowPiece())
		work := copies(pieces*b.size, b.bytes+b.gathered())
		return b.inRounds(pieces, work, work)
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, b.rowPiece())
		blocks, own := b.tradedRow(n), b.input().part(off, n)
		b.writeRound(blocks.at(b.rank).part(0, own.len), own)
		// One copy takes the whole row. Of two ranks, each would then compete for the other's lines; see readsAlone.
		if b.kind == allgather && n == b.bytes && n == blocks.pitch && b.size > 2 {
			all := blocks.first.filled()
			all.len = b.out.Len
			b.await()
			b.copy(b.output(), all)
			return
		}
		b.copy(b.blockFrom(b.rank).part(off, n), own)
		b.await()
		for i := 1; i < b.size; i++ {
			peer := b.after(b.rank, i)
			dst := b.blockFrom(peer).part(off, n)
			b.copy(dst, blocks.filled().at(peer).part(0, dst.len))
		}
	},
}

func (b *builder) mailboxPiece() int { return min(b.mailboxSlot(), b.stride()) }

// sharedAlltoall writes into the readers' mailboxes. A read would map the pages around it too, so this
// way round keeps the fewest of the peers' pages resident.
var sharedAlltoall = algorithm{
	name: "shared", inArena: true,
	cost: func(b *builder) float64 {
		if b.mailboxPiece() == 0 {
			return never
		}
		pieces := b.pieces(b.mailboxPiece())
		rounds := pieces
		if b.wide() {
			pieces = b.pieces(b.widePiece())
			rounds = 2*pieces + 1
		}
		work := copies(2*pieces*b.size, (2*b.size-1)*b.bytes) + float64(pieces*b.size)*lineCost
		return b.inRounds(rounds, work, work)
	},
	build: func(b *builder) {
		in, limit := mailbox, b.mailboxPiece()
		if b.wide() {
			// With one bank, an empty round must part each reading from the next writing.
			in, limit = wideMailbox, b.widePiece()
			b.writeRound(ref{}, ref{})
		}
		off, n := b.piece(b.bytes, limit)
		b.transpose(in, n, func(block ref) ref { return block.part(off, n) })
		if b.wide() && !b.plan.more {
			b.arrive()
		}
	},
}

// wide says whether an Alltoall uses each mailbox whole, because its blocks overflow a bank. Long copies
// from memory are much faster than short ones.
func (b *builder) wide() bool { return b.bytes > b.mailboxSlot() && b.mailboxSlot() < b.stride() }

func (b *builder) widePiece() int { return slot(b.mailbox / (b.size - 1)) }

// transpose is one round that moves a part of every block, of at most n bytes.
func (b *builder) transpose(in space, n int, partOf func(block ref) ref) {
	prefix := 0
	if b.kind == alltoallv && b.segment == 0 {
		prefix = lengthBytes
	}
	b.await()
	for i := 1; i < b.size; i++ {
		peer := b.after(b.rank, i)
		src := partOf(b.blockFor(peer))
		place := mailboxRow(in, peer, n).at(b.rank)
		if prefix > 0 {
			b.add(step{action: doPostBlockLength, dst: place.part(0, prefix), count: b.blockFor(peer).len})
		}
		b.copy(place.part(prefix, src.len), src)
	}
	b.arrive()
	b.copy(partOf(b.blockFrom(b.rank)), partOf(b.blockFor(b.rank)))
	b.await()
	arrived := mailboxRow(in, b.rank, n).filled()
	for peer := range b.size {
		if dst := partOf(b.blockFrom(peer)); peer != b.rank {
			if prefix > 0 {
				b.add(step{action: doCheckBlockLength, peer: int32(peer), src: arrived.at(peer).part(0, prefix), count: b.blockFrom(peer).len})
			}
			b.copy(dst, arrived.at(peer).part(prefix, dst.len))
		}
	}
}

func keepIf(r ref, keep bool) ref {
	if keep {
		return r
	}
	return ref{}
}

// foldPiece also leaves room in scratch memory for an operand at each level of the tree.
func (b *builder) foldPiece() int { return min(b.rowPiece(), scratchLimit/(b.levels()+1)) }

// sharedReduce serves every reduction: each rank computes the tree for what it keeps.
var sharedReduce = algorithm{
	name: "shared", inArena: true,
	cost: func(b *builder) float64 {
		if b.op.Size > b.foldPiece() {
			return never
		}
		pieces := b.pieces(b.foldPiece())
		write, fold := copies(pieces, b.bytes), copies(pieces*b.size, b.size*b.bytes)
		switch {
		case b.kind == reduce:
			return b.inRounds(pieces, write+fold, write+fold/float64(b.size))
		case b.kind.scatters():
			return b.inRounds(pieces, write+fold/float64(b.size)*float64(pieces), 2*write+copies(b.size, 0))
		}
		return b.inRounds(pieces, write+fold, write+fold)
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, b.foldPiece())
		operands, own := b.tradedRow(n), b.input().part(off, n)
		b.writeRound(operands.at(b.rank), own)
		dst, skip := b.wanted(off, n)
		if dst.len == 0 {
			return
		}
		if b.kind == scan && b.rank == 0 {
			b.copy(dst, own)
			return
		}
		b.await()
		operands = operands.filled().part(skip, dst.len)
		if own = own.part(skip, dst.len); b.inPlace {
			own = operands.at(b.rank)
		}
		if b.kind == reduce && b.size > 2 {
			b.copy(dst, b.collapse(operands, operands.at(b.rank), 0, b.size))
			return
		}
		b.fold(dst, operands, own, 0, b.covered(), b.tempRow(b.levels()-1, dst.len))
	},
}

// covered returns how many ranks, from 0, this rank's result covers.
func (b *builder) covered() int {
	switch b.kind {
	case scan:
		return b.rank + 1
	case exscan:
		return b.rank
	default:
		return b.size
	}
}
