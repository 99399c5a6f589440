package coll

// The linear gather and scatter move each block straight between its rank and the root, a batch at a time.
// They need no scratch memory, and no rank but the root need know the other blocks' lengths.

// Short blocks are on their way before the root asks, so only bytes make it wait.
func linearCost(b *builder) float64 {
	return b.estimate(batches(0, b.size*b.bytes), messages(b.size-1, (b.size-1)*b.bytes), messages(1, b.bytes))
}

var linear = algorithm{name: "linear", cost: linearCost, build: buildLinear}

func buildLinear(b *builder) {
	pairings := 1
	if b.isRoot(&b.geometry) {
		pairings = b.peers()
	}
	b.exchange(pairings, linearPairing)
}

func linearPairing(b *builder, i int) pairing {
	isRoot, peer := b.isRoot(&b.geometry), b.root
	if isRoot {
		peer = (b.rank + 1 + i) % b.peers() // its own block is last, and is copied while the others travel
	}
	l, own := pairing{peer: peer}, isRoot && peer == b.root
	sends := isRoot == (b.kind == scatter || b.kind == scatterv)
	if sends || own {
		l.send = b.blockFor(peer)
	}
	if !sends || own {
		l.recv = b.blockFrom(peer)
	}
	return l
}
