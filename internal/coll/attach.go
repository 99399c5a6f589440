package coll

const addressBytes = 8

// attach is an Alltoall or a Scatter in which ranks publish where their input is, and copy their blocks straight
// out of each other's memory. It takes two rounds, whatever the size. If some rank cannot take part,
// all see that after the first round, and change to another algorithm.
var attach = algorithm{
	name: "attach", inArena: true,
	cost: func(b *builder) float64 {
		work := callCost + float64(b.bytes)*attachCost
		if b.kind == alltoall {
			work *= float64(b.size)
		}
		return b.inRounds(2, work, work)
	},
	build: func(b *builder) {
		addresses := b.commonRow(addressBytes)
		b.await()
		b.add(step{action: doPostAddress, dst: addresses.at(b.rank)})
		b.arrive()
		b.await()
		addresses = addresses.filled()
		all := addresses.first
		all.len *= b.size
		b.add(step{action: doConfirm, src: all})
		for i := 1; i < b.size; i++ {
			if peer := b.after(b.rank, i); b.kind == alltoall || peer == b.root {
				b.add(step{action: doRead, peer: int32(peer), dst: b.blockFrom(peer), src: addresses.at(peer)})
			}
		}
		if b.arrive(); b.kind == alltoall || b.rank == b.root {
			b.copy(b.blockFrom(b.rank), b.blockFor(b.rank))
			b.await()
		}
	},
}
