package coll

// countShared tells the report of the blocks that an Alltoall on one host moves with no message. Other
// collectives in shared memory have no traffic from one rank to another.
func (o *operation) countShared(p *plan) {
	// A short Alltoallv counts once it knows that it is short.
	if p.algorithm.inArena && o.placement == nil && (o.kind == alltoall || o.kind == alltoallv && p.algorithm != &shortAlgorithm) {
		o.countBlocks(p.algorithm)
	}
}

func (o *operation) countBlocks(a *algorithm) {
	for peer := range o.size {
		if n := o.blockFor(peer).len; peer != o.rank && n > 0 && (a != &sharedAlltoallv || !o.isLong(o.blockFor(peer))) {
			o.engine.CountShared(&o.team.local, peer, n)
		}
	}
}
