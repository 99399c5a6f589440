package coll

// streamCost prices a rooted call whose ranks wait for each other hops times in a row. A writer may be a call ahead.
func (b *builder) streamCost(hops int, path, mean float64) float64 {
	return b.inRounds(hops, path, mean) - b.lockstep()/2
}

// sharedBcast has one pipe, which all ranks read.
var sharedBcast = algorithm{
	name: "shared", inArena: true,
	cost: func(b *builder) float64 {
		p := b.pipes()
		work := copies(b.pieces(p.piece), b.bytes)
		return b.streamCost(p.fills(b.bytes), work+copies(1, min(b.bytes, longestChunk)), work)
	},
	build: func(b *builder) {
		f := b.flowOf(b.bytes)
		if b.rank != b.root {
			f.receive(b.output())
			return
		}
		reader := b.after(b.rank, 1)
		if b.size > 2 {
			reader = everyPeer
			for i := 1; i < b.size; i++ {
				f.makeRoom(b.after(b.rank, i))
			}
		}
		f.write(reader, b.rank, b.output(), true)
		f.advance()
		b.joinRound()
		b.wake(everyPeer)
	},
}

// receive is the segment of a rank that only reads what the root writes.
func (f *flow) receive(block ref) {
	f.joinRound()
	f.read(f.root, f.rank, block)
	f.advance()
	f.wake(f.root)
}

// sharedBlocksCost serves the gathers and the scatters. In a v form only the root knows the lengths.
func sharedBlocksCost(b *builder) float64 {
	p := b.pipes()
	switch {
	case p.length == 0:
		return never
	case !kinds[b.kind].regular:
		return unlessShort(p.length, b.crowding)
	}
	pieces := b.pieces(p.piece)
	// The root has a core to itself only while the others that share it have nothing to do.
	atRoot, each := copies(pieces*b.size, b.size*b.bytes)+float64(b.size)*lineCost, copies(pieces, b.bytes)
	return b.streamCost(p.fills(b.bytes), atRoot+each*(b.crowding-1), each)
}

// unlessShort prices a stream of blocks whose lengths not all ranks know: it is the best if its pipes are long enough for
// any, and otherwise the worst. Where ranks share a core, each filling of a pipe costs a turn.
func unlessShort(pipe int, crowding float64) float64 {
	if pipe >= shortestPipe && (crowding <= 1 || copies(0, pipe) >= switchCost) {
		return 0
	}
	return lastResort
}

// longestOf returns the length of the root's longest block for another rank.
func (b *builder) longestOf(block func(rank int) ref) (longest int) {
	for i := 1; i < b.size; i++ {
		longest = max(longest, block(b.after(b.rank, i)).len)
	}
	return longest
}

var sharedGather = algorithm{
	name: "shared", inArena: true,
	cost: sharedBlocksCost,
	build: func(b *builder) {
		if b.rank != b.root {
			f := b.flowOf(b.in.Len)
			f.send(b.root, b.input())
			return
		}
		longest := b.longestOf(b.blockFrom)
		f := b.flowOf(longest)
		b.joinRound()
		// The root copies its own block while the others fill their pipes, unless that would keep them waiting for room.
		if longest <= f.length && b.segment == 0 {
			b.copy(b.blockFrom(b.rank), b.input())
		}
		for i := 1; i < b.size; i++ {
			peer := b.after(b.rank, i)
			f.read(peer, peer, b.blockFrom(peer))
		}
		f.advance()
		if b.wake(everyPeer); longest > f.length && !b.plan.more {
			b.copy(b.blockFrom(b.rank), b.input())
		}
	},
}

// send is the segment of a rank that only writes, to one reader.
func (f *flow) send(reader int, block ref) {
	f.write(reader, f.rank, block, true)
	f.advance()
	f.joinRound()
	f.wake(reader)
}

var sharedScatter = algorithm{
	name: "shared", inArena: true,
	cost: sharedBlocksCost,
	build: func(b *builder) {
		if b.rank != b.root {
			f := b.flowOf(b.out.Len)
			f.receive(b.output())
			return
		}
		f := b.flowOf(b.longestOf(b.blockFor))
		for i := 1; i < b.size; i++ {
			peer := b.after(b.rank, i)
			f.write(peer, peer, b.blockFor(peer), i == b.size-1)
		}
		f.advance()
		b.joinRound()
		if b.wake(everyPeer); !b.plan.more {
			b.copy(b.output(), b.blockFor(b.rank))
		}
	},
}

// streamedReduce is the binomial tree with a pipe on each edge. A rank combines straight from its children's pipes into
// its own, so all levels work at once.
var streamedReduce = algorithm{
	name: "streamed", inArena: true,
	cost: func(b *builder) float64 {
		p := b.pipes()
		if p.length == 0 {
			return never
		}
		pieces, levels := b.pieces(p.piece), b.levels()
		path := copies(pieces*levels, levels*b.bytes) + copies(levels, levels*min(b.bytes, longestChunk))
		return b.streamCost(levels*p.fills(b.bytes), path, copies(2*pieces, 3*b.bytes/2))
	},
	build: func(b *builder) {
		f := b.flowOf(b.bytes)
		children, parent := b.branches(b.root, make([]int, 0, mostLevels))
		if len(children) == 0 {
			f.send(parent, b.input())
			return
		}
		b.joinRound()
		value, result := f.of(b.input()), f.of(b.output())
		if b.rank != b.root {
			if b.segment == 0 {
				b.add(step{action: doPostLength, peer: int32(parent), count: b.bytes})
			}
			f.makeRoom(parent)
			result = f.place(b.rank, value.len)
		}
		for i, child := range children {
			s := step{src: value, right: f.place(child, value.len)}
			if child < b.rank {
				s.src, s.right, s.theirsIsLeft = s.right, s.src, true
			}
			if s.dst = s.right; i == len(children)-1 {
				s.dst, s.signals = result, b.rank != b.root
			} else if s.dst.space == input {
				s.dst = b.temp(value.len)
			}
			b.add(f.reading(child, b.bytes, s))
			value = s.dst
		}
		if f.advance(); b.rank != b.root {
			b.wake(parent)
		}
		for _, child := range children {
			b.wake(child)
		}
	},
}
