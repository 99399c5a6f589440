package coll

// reduceOnHost computes the subtrees of this host, and returns them at its leader. That takes scratch
// memory for two values, and at the leader for one more for each subtree.
func (b *builder) reduceOnHost(value ref) []operand {
	subtrees, n := b.placement.forest(span{b.ownHost(), b.ownHost() + 1}), value.len
	host := geometry{size: len(b.locals()), bank: b.bank}
	if b.bank == 0 || b.op.Size > host.commonSlot() {
		return b.reduceByMessages(subtrees, value)
	}
	// Sharing out the work takes a second round.
	if round := float64(host.size) * lineCost; n <= host.commonSlot() && copies(0, (host.size-2)*n) <= stageCost+round {
		return b.reduceAtLeader(subtrees, value)
	}
	return b.reduceInSlices(subtrees, value)
}

func (b *builder) reduceByMessages(subtrees []subtree, value ref) (forest []operand) {
	leader, n := b.leader(b.root), value.len
	for _, s := range subtrees {
		if int(s.lo) <= b.rank && b.rank < int(s.hi) {
			if value = b.reduceSubtree(s, value); int(s.lo) == b.rank && b.rank != leader {
				b.send(leader, value)
				b.wait(0)
			}
		}
	}
	if b.rank != leader {
		return nil
	}
	for _, s := range subtrees {
		next := operand{s, value}
		if int(s.lo) != leader {
			next.value = b.temp(n)
			b.recv(int(s.lo), next.value)
		}
		forest = append(forest, next)
	}
	b.wait(0)
	return forest
}

// reduceSubtree reduces a subtree at its first rank, by messages.
func (b *builder) reduceSubtree(s subtree, value ref) ref {
	var spare ref
	for distance := 1; distance < int(s.hi-s.lo); distance *= 2 {
		if b.rank&distance != 0 {
			b.send(b.rank-distance, value)
			b.wait(0)
			break
		}
		if b.rank+distance >= int(s.hi) {
			continue
		}
		if spare.space != scratch {
			spare = b.temp(value.len)
		}
		b.recv(b.rank+distance, spare)
		b.wait(0)
		b.combine(value, spare)
		value, spare = spare, value
	}
	return value
}

// reduceAtLeader takes one round, after which the leader does all the work.
func (b *builder) reduceAtLeader(subtrees []subtree, value ref) (forest []operand) {
	b.onHost(b.root, func(leader int) {
		operands := b.commonRow(value.len)
		if b.writeRound(operands.at(b.rank), value); b.rank != leader {
			return
		}
		b.await()
		operands = operands.filled()
		for _, s := range subtrees {
			kept := b.temp(value.len)
			b.copy(kept, b.collapseSubtree(operands, s))
			forest = append(forest, operand{s, kept})
		}
	})
	return forest
}

// reduceInSlices takes two rounds for as much as fits a row. In the second, each rank computes one slice
// of every subtree.
func (b *builder) reduceInSlices(subtrees []subtree, value ref) (forest []operand) {
	b.onHost(b.root, func(leader int) {
		for i := 0; b.rank == leader && i < len(subtrees); i++ {
			forest = append(forest, operand{subtrees[i], b.temp(value.len)})
		}
		for off, most := 0, b.pieceSize(b.commonSlot()); off < value.len; off += most {
			own := value.part(off, most)
			operands, slice := b.commonRow(own.len), roundUp(max(ceilDiv(own.len, b.size), shortestSlice), b.op.Size)
			b.writeRound(operands.at(b.rank), own)
			b.await()
			results := operands.part(b.rank*slice, slice) // in the other bank, one for each subtree
			for i, s := range subtrees {
				b.copy(results.at(i), b.collapseSubtree(results.filled(), s))
			}
			if b.arrive(); b.rank == leader {
				b.await()
			}
			for i, kept := range forest {
				b.copy(kept.value.part(off, own.len), operands.filled().at(i))
			}
		}
	})
	return forest
}

// collapseSubtree is collapse on a row of this host's operands.
func (b *builder) collapseSubtree(operands row, s subtree) ref {
	lo := b.placement.localIndex(int(s.lo))
	return b.collapse(operands, operands.at(b.rank), lo, lo+int(s.hi-s.lo))
}
