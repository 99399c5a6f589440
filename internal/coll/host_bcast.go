package coll

// hostBarrier is dissemination among the leaders.
var hostBarrier = algorithm{
	name: "host-dissemination", spansHosts: true,
	cost: func(b *builder) float64 {
		levels := b.placement.hostLevels()
		return 2*b.withinHost(1, 0) + betweenHosts(levels, levels, 0)
	},
	build: func(b *builder) {
		b.fanInOnHost()
		b.asLeader(0, func() { dissemination.build(b) })
		b.bcastOnHost(0, ref{})
	},
}

// In each of these broadcasts a byte enters a host once. The deeper the tree, the fewer times it leaves one.
var (
	hostBinomialBcast = hostBcast("host-binomial", binomialTree)
	hostPipeline      = hostBcast("host-pipeline", binaryTree)
	hostChain         = hostBcast("host-chain", chain)
)

func hostBcast(name string, s shape) algorithm {
	return algorithm{
		name: name, spansHosts: true,
		cost: func(b *builder) float64 {
			hosts, pieces := b.placement.hosts, b.pieces(pipelinePiece)
			// The first piece takes so many sends in a row to reach the last host, and the rest follow it.
			depth, fan := b.placement.hostLevels(), b.placement.hostLevels()
			sends := depth
			switch s {
			case binaryTree:
				fan = min(2, hosts-1)
				sends = fan * depth
			case chain:
				depth, sends, fan = hosts-1, hosts-1, 1
			default:
			}
			sends += (pieces - 1) * fan
			return betweenHosts(depth, sends, sends*(b.bytes/pieces)) + b.withinHost(1, b.bytes/pieces)
		},
		build: func(b *builder) {
			off, n := b.piece(b.bytes, pipelinePiece)
			data, top := b.output().part(off, n), b.placement.hostOf(b.root)
			b.asLeader(b.root, func() {
				if number := b.after(b.rank, -top); number > 0 {
					// The next piece is asked for early, so that the link does not idle for a round trip.
					parent, next := b.after(top, s.parent(number)), b.output().part(off+n, n)
					b.recv(parent, keepIf(data, b.segment == 0))
					b.recv(parent, next)
					b.wait(min(next.len, 1))
				}
				b.passOn(s, top, data)
			})
			b.copy(data, b.bcastOnHost(b.root, data))
			b.wait(b.posted)
		},
	}
}

// broadcast is fanOut from rank 0, with one message for each host if there are several.
func (b *builder) broadcast(data ref) {
	if b.placement == nil {
		b.fanOut(0, data)
		return
	}
	b.wait(0)
	b.asLeader(0, func() { b.relay(binomialTree, 0, data) })
	b.copy(data, b.bcastOnHost(0, data))
}
