package coll

// Binomial trees take the fewest messages. Ranks are numbered from the root; the children of number i
// are i+1, i+2, i+4 and so on, below its reach.

// place returns this rank's number in the tree of root, and the most ranks that its subtree could hold.
// Its parent is reach places before it.
func (b *builder) place(root int) (number, reach int) {
	number = b.after(b.rank, -root)
	if number == 0 {
		return 0, 1 << b.levels()
	}
	return number, number & -number
}

var binomialBarrier = algorithm{
	name: "binomial",
	cost: func(b *builder) float64 {
		return b.estimate(2*b.levels(), messages(2*b.levels(), 0), messages(2, 0))
	},
	build: func(b *builder) {
		b.fanIn()
		b.fanOut(0, ref{})
	},
}

// fanIn tells rank 0 that every rank has come.
func (b *builder) fanIn() {
	number, reach := b.place(0)
	for distance := 1; distance < min(reach, b.size-number); distance *= 2 {
		b.transfer(doRecv, number+distance, ref{})
	}
	b.wait(0)
	if number > 0 {
		b.transfer(doSend, number-reach, ref{})
	}
}

// fanOut is relay, once the root's earlier transfers have finished.
func (b *builder) fanOut(root int, data ref) {
	if b.rank == root {
		b.wait(0)
	}
	b.relay(binomialTree, root, data)
}

var binomialBcast = algorithm{
	name: "binomial",
	cost: func(b *builder) float64 {
		pieces := b.pieces(pieceLimit)
		return b.estimate(b.levels()+pieces-1, float64(b.levels())*messages(pieces, b.bytes), messages(pieces, b.bytes))
	},
	build: func(b *builder) { b.fanOut(b.root, b.output().part(b.piece(b.bytes, pieceLimit))) },
}

// binomialReduce serves Reduce, and Allreduce by broadcasting the result.
var binomialReduce = algorithm{
	name: "binomial",
	cost: func(b *builder) float64 {
		pieces := b.pieces(b.treePiece())
		hops, work := b.levels()+pieces-1, messages(pieces, b.bytes)+copies(pieces, b.bytes)
		if b.kind == allreduce {
			hops, work = 2*b.levels()*pieces, work+messages(pieces, b.bytes)
		}
		return b.estimate(hops, float64(b.levels())*work, work)
	},
	build: func(b *builder) {
		off, n := b.piece(b.bytes, b.treePiece())
		if value, holds := b.reduceTo(b.root, b.input().part(off, n)); holds {
			b.keep(value, off)
		}
		if b.kind == allreduce {
			b.fanOut(0, b.output().part(off, n))
		}
	},
}

// treePiece leaves room in scratch memory for two operands at each level of the tree.
func (g *geometry) treePiece() int { return scratchLimit / (2*g.levels() + 1) }

// branches returns this rank's children in the reduction tree, lowest level first, and its parent unless it is the root.
// A node is computed by the root if it lies beneath, and otherwise by the node's first rank, so the tree is the same for every root.
func (b *builder) branches(root int, room []int) (children []int, parent int) {
	holder := func(rank, width int) int {
		if rank&-width == root&-width {
			return root
		}
		return rank & -width
	}
	for distance := 1; distance < b.size; distance *= 2 {
		other := holder(b.rank^distance, distance)
		if other >= b.size {
			continue
		}
		if holder(b.rank, 2*distance) != b.rank {
			return room, other
		}
		room = append(room, other)
	}
	return room, root
}

// reduceTo reduces every rank's value at root.
func (b *builder) reduceTo(root int, value ref) (result ref, holds bool) {
	children, parent := b.branches(root, make([]int, 0, mostLevels))
	for _, child := range children {
		theirs := b.temp(value.len)
		b.recv(child, theirs)
		b.wait(0)
		value = b.mergeWith(value, theirs, b.rank < child)
	}
	if b.rank != root {
		b.send(parent, value)
		b.wait(0)
		return ref{}, false
	}
	return value, true
}

// mergeWith is merge for a rank's own value and a peer's.
func (b *builder) mergeWith(own, theirs ref, ownIsLeft bool) ref {
	if ownIsLeft {
		return b.merge(own, theirs)
	}
	return b.merge(theirs, own)
}

// binomialBlocksCost serves both directions: the root handles every block twice, in few messages.
func binomialBlocksCost(b *builder) float64 {
	pieces := b.pieces(scratchLimit / b.size)
	path := messages(pieces*b.levels(), 2*b.size*b.bytes) + copies(pieces*b.size, b.size*b.bytes)
	return b.estimate(b.levels()+pieces-1, path, messages(pieces, b.levels()*b.bytes/2))
}

var binomialGather = algorithm{
	name: "binomial",
	cost: binomialBlocksCost,
	build: func(b *builder) {
		off, n := b.piece(b.bytes, scratchLimit/b.size)
		number, reach := b.place(b.root)
		count := min(reach, b.size-number)
		blocks := b.temp(count * n)
		for distance := 1; distance < count; distance *= 2 {
			b.recv(b.after(b.rank, distance), blocks.part(distance*n, distance*n))
		}
		b.copy(blocks.part(0, n), b.input().part(off, n))
		b.wait(0)
		if number > 0 {
			b.send(b.after(b.rank, -reach), blocks)
			return
		}
		for i := range b.size {
			b.copy(b.blockFrom(b.after(b.root, i)).part(off, n), blocks.part(i*n, n))
		}
	},
}

var binomialScatter = algorithm{
	name: "binomial",
	cost: binomialBlocksCost,
	build: func(b *builder) {
		off, n := b.piece(b.bytes, scratchLimit/b.size)
		number, reach := b.place(b.root)
		blocks := b.temp(min(reach, b.size-number) * n)
		if number > 0 {
			b.recv(b.after(b.rank, -reach), blocks)
			b.wait(0)
			b.copy(b.output().part(off, n), blocks.part(0, n))
		} else {
			b.copy(b.output().part(off, n), b.blockFor(b.rank).part(off, n))
			for i := 1; i < b.size; i++ {
				b.copy(blocks.part(i*n, n), b.blockFor(b.after(b.root, i)).part(off, n))
			}
		}
		for distance := reach / 2; distance > 0; distance /= 2 {
			b.send(b.after(b.rank, distance), blocks.part(distance*n, distance*n))
		}
	},
}
