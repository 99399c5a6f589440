package coll

// The algorithms that know the hosts have three parts: the ranks of each host bring their data to its
// leader, the leaders talk over the network, and each hands the outcome to its ranks. This file has the
// first and the last. They take rounds on the host's arena if there is one and the data fits, and
// messages otherwise. The leaders' part is the same either way, so hosts need not agree on that.

// fanInOnHost tells the leader that all ranks of its host have come.
func (b *builder) fanInOnHost() {
	b.onHost(0, func(leader int) {
		if b.bank == 0 {
			b.fanIn()
			return
		}
		if b.writeRound(ref{}, ref{}); b.rank == leader {
			b.await()
		}
	})
}

// bcastOnHost gives the leader's data, which may be empty, to the ranks of its host. It returns where this rank
// finds it: in data, or in the arena until its next round. It leaves sends running.
func (b *builder) bcastOnHost(root int, data ref) (found ref) {
	found = data
	b.onHost(root, func(leader int) {
		switch {
		case b.bank == 0 || data.len > b.bank:
			b.relay(binomialTree, leader, data)
		case b.rank == leader:
			b.writeRound(b.commonBank(data.len), data)
		default:
			b.writeRound(ref{}, ref{})
			b.await()
			found = b.commonBank(data.len).filled()
		}
	})
	return found
}

// gatherOnHost puts each local rank's own block in the leader's blocks, one after another. length gives
// the bytes of a rank's block, which are at most longest.
func (b *builder) gatherOnHost(root int, blocks, own ref, longest int, length func(rank int) int) {
	locals := b.locals()
	b.onHost(root, func(leader int) {
		shared := b.bank > 0 && longest <= b.commonSlot()
		places := b.commonRow(longest)
		if shared {
			b.writeRound(places.at(b.rank).part(0, own.len), keepIf(own, b.rank != leader))
		} else if b.rank != leader {
			b.send(leader, own)
			b.wait(0)
		}
		if b.rank != leader {
			return
		}
		if shared {
			b.await()
		}
		for i, rank := range locals {
			dst := blocks.part(0, length(int(rank)))
			switch blocks = blocks.part(dst.len, blocks.len); {
			case i == leader:
				b.copy(dst, own)
			case shared:
				b.copy(dst, places.filled().at(i).part(0, dst.len))
			default:
				b.recv(i, dst)
			}
		}
		b.wait(0)
	})
}

// scatterOnHost is the reverse of gatherOnHost. A leader that has its block already passes an empty own. It leaves transfers running.
func (b *builder) scatterOnHost(root int, blocks, own ref, length func(rank int) int) {
	total, leader := 0, b.leader(root)
	for _, rank := range b.locals() {
		total += length(int(rank))
	}
	shared := b.bank > 0 && total <= b.bank
	switch {
	case shared:
		blocks.len = total // only the leader has them so far
		blocks = b.bcastOnHost(root, blocks)
	case b.rank != leader:
		b.recv(leader, own)
		return
	}
	for _, rank := range b.locals() {
		src := blocks.part(0, length(int(rank)))
		if blocks = blocks.part(src.len, blocks.len); int(rank) == b.rank {
			b.copy(own, src.part(0, own.len))
		} else if !shared {
			b.send(int(rank), src)
		}
	}
}

// withinHost prices one pass between the leader and the ranks of the fullest host. It is the price by
// messages, since not every rank knows which hosts have an arena.
func (b *builder) withinHost(count, bytes int) float64 {
	fullest := geometry{size: b.placement.most}
	return float64(fullest.levels()) * (lineCost + messages(count, bytes))
}
