package coll

import "math/bits"

const (
	// scratchLimit is the scratch memory that a segment aims to stay within. Only an element that is too
	// large to be cut can take it past twice this.
	scratchLimit = 1 << 20
	// pieceLimit is the longest message, unless one element is longer.
	pieceLimit = scratchLimit / 2
	// pipelinePiece is long enough to hide the cost of a message, and short enough to stay in cache.
	pipelinePiece = 128 << 10
	cacheLine     = 64
)

// A geometry is all that an algorithm knows of its team.
type geometry struct {
	rank, size int
	remote     int     // the size of the other group; 0 on an intracommunicator
	crowding   float64 // ranks for each core, at least 1
	bank       int     // bytes in a common bank of the arena; 0 without one
	mailbox    int     // bytes in each whole mailbox
	// placement is nil on one host. With it, crowding is 1, and the arena is that of this rank's host:
	// bank may then differ between ranks, and must steer no choice that reaches another host.
	placement       *placement
	groupsSpanHosts bool // the two groups of an intercommunicator are not all on one host
}

func (g *geometry) inter() bool { return g.remote > 0 }

// peers returns the size of the group that roots and blocks refer to.
func (g *geometry) peers() int {
	if g.inter() {
		return g.remote
	}
	return g.size
}

// levels returns the height of a binary tree over the ranks.
func (g *geometry) levels() int { return bits.Len(uint(g.size - 1)) }

// after returns the rank that lies distance places further round the circle.
func (g *geometry) after(rank, distance int) int { return (rank + distance + g.size) % g.size }

// A space is a piece of memory that exists only when a schedule runs.
type space uint8

const (
	input       space = iota // Call.in
	output                   // Call.out
	inputs                   // Call.ins[index]
	outputs                  // Call.outs[index]
	scratch                  // private to one segment
	common                   // the arena; index is the distance between its two banks
	mailbox                  // the two banks at the start of the mailbox of rank index
	wideMailbox              // all of that mailbox, as one bank
	pipe                     // the common bank of the streamed call; index is as for common
)

// A ref is a range of packed bytes in a space.
type ref struct {
	space    space
	back     bool // in shared memory: the bank that the last round filled, not the one being filled
	traded   bool // in the common area: the two halves of the bank change places at each use; see tradedRow
	index    int32
	off, len int
}

// part returns n bytes of r from offset off, or as many of them as r has.
func (r ref) part(off, n int) ref {
	off = min(off, r.len)
	r.off, r.len = r.off+off, min(n, r.len-off)
	return r
}

// filled returns r as it is read after the next round.
func (r ref) filled() ref {
	r.back = true
	return r
}

type action uint8

const (
	doSend             action = iota // start sending src to peer
	doRecv                           // start receiving dst from peer
	doWait                           // finish the oldest transfers, until at most count are left
	doCopy                           // dst = src
	doCombine                        // dst = src op right
	doArrive                         // join the round, and swap the banks
	doAwait                          // wait until the round last joined is complete
	doElect                          // as doArrive, but all except the last to arrive skip count steps
	doEnter                          // join a round that has no count of arrivals, and swap the banks
	doMeet                           // arrive at node peer; the first of the two to do so skips count steps
	doPublish                        // complete the round of doElect or doEnter
	doPostBlockLength                // store count, the length of a block, in dst
	doCheckBlockLength               // check that the length from peer in src is count
	doPostAddress                    // store in dst the address of the input, or 0 if attach will not serve
	doConfirm                        // if an address in src is 0, start again with another algorithm
	doShort                          // run the whole call in the rings of package short
	doSurvey                         // set moreRounds from what the ranks have left of an Alltoallv, which is in src
	doRead                           // fill dst with this rank's block of peer's input, whose address is in src

	doOpen        // begin a streamed call, in the front bank
	doJoin        // as doArrive, for such a call
	doSignal      // raise this rank's position to at
	doWake        // wake peer, which may have missed that
	doFollow      // wait until the position of peer is at least at
	doPostLength  // post count, the length of the block for peer; src is that block if it is to go by doStreamOut
	doCheckLength // check that the length from peer is count
	doStreamOut   // dst = src, where dst is in a pipe to peer, from position at
	doStreamIn    // doCopy, or doCombine if there is a right, as peer writes from position at of its block of count bytes
	doSwap        // dst = right, and then right = src
)

type step struct {
	action          action
	remote          bool // peer is in the other group
	signals         bool // a stream's step raises the position as it goes
	head            bool // it is at the start of its pipe
	theirsIsLeft    bool // of its operands, src is the one in the pipe
	peer            int32
	count, at       int
	dst, src, right ref
}

// A plan is one segment of a rank's schedule.
type plan struct {
	algorithm *algorithm
	steps     []step
	scratch   int
	more      bool   // another segment follows
	next      cursor // where it starts
}

type cursor struct {
	segment         int
	pairing, offset int // for exchange
}

// A builder writes the segments of one call at one rank.
type builder struct {
	geometry
	Call
	cursor
	plan       *plan
	group      group // what the peers of transfers are numbers in
	across     bool  // transfers go to the other group
	posted     int   // transfers started in this segment
	moreRounds int   // that an Alltoallv takes after its first
}

// build writes the segment that starts at from into p.
func (b *builder) build(p *plan, a *algorithm, from cursor) {
	*p = plan{algorithm: a, steps: p.steps[:0]}
	b.plan, b.cursor, b.across, b.posted = p, from, false, 0
	a.build(b)
	if p.scratch > 0 || !p.more {
		if b.posted > 0 || b.segment > 0 {
			b.wait(0)
		}
	}
	p.next = cursor{b.segment + 1, b.pairing, b.offset}
}

func (b *builder) add(s step) { b.plan.steps = append(b.plan.steps, s) }

// transfer adds a send or a receive, even of nothing.
func (b *builder) transfer(a action, peer int, r ref) {
	b.add(step{action: a, remote: b.across, peer: int32(b.group.rankOf(peer)), dst: r, src: r})
	b.posted++
}

// send and recv leave out empty messages, which both sides see to be empty.
func (b *builder) send(peer int, src ref) {
	if src.len > 0 {
		b.transfer(doSend, peer, src)
	}
}

func (b *builder) recv(peer int, dst ref) {
	if dst.len > 0 {
		b.transfer(doRecv, peer, dst)
	}
}

// sendrecv swaps data with two peers and waits for it. The receive goes first, so that it is expected.
func (b *builder) sendrecv(to int, src ref, from int, dst ref) {
	b.recv(from, dst)
	b.send(to, src)
	b.wait(0)
}

func (b *builder) wait(keep int) {
	if n := len(b.plan.steps); n > 0 && b.plan.steps[n-1].action == doWait {
		b.plan.steps[n-1].count = min(keep, b.plan.steps[n-1].count)
		return
	}
	b.add(step{action: doWait, count: keep})
}

func (b *builder) copy(dst, src ref) {
	if src.len > 0 && dst != src {
		b.add(step{action: doCopy, dst: dst, src: src})
	}
}

// combine sets right = left op right. If right has just been copied, one pass does both.
func (b *builder) combine(left, right ref) {
	if left.len == 0 {
		return
	}
	s := step{action: doCombine, dst: right, src: left, right: right}
	if last := len(b.plan.steps) - 1; last >= 0 && b.plan.steps[last].action == doCopy && b.plan.steps[last].dst == right {
		s.right, b.plan.steps = b.plan.steps[last].src, b.plan.steps[:last]
	}
	b.add(s)
}

// temp returns n bytes of scratch memory, which last until the end of the segment.
func (b *builder) temp(n int) ref {
	r := ref{space: scratch, off: b.plan.scratch, len: n}
	b.plan.scratch += roundUp(n, cacheLine)
	return r
}

func (b *builder) input() ref  { return ref{space: input, len: b.in.Len} }
func (b *builder) output() ref { return ref{space: output, len: b.out.Len} }

// blockFor returns what goes to peer i, and blockFrom where its data belongs.
func (b *builder) blockFor(i int) ref {
	switch b.kind {
	case scatterv, alltoallv, neighborAlltoallv:
		return ref{space: inputs, index: int32(i), len: b.ins[i].Len}
	case scatter, alltoall, neighborAlltoall:
		return ref{space: input, off: i * b.inBlock, len: b.inBlock}
	default:
		return b.input()
	}
}

func (b *builder) blockFrom(i int) ref {
	switch b.kind {
	case gatherv, allgatherv, alltoallv, neighborAllgatherv, neighborAlltoallv:
		return ref{space: outputs, index: int32(i), len: b.outs[i].Len}
	case scatter, scatterv:
		return b.output()
	default:
		return ref{space: output, off: i * b.outBlock, len: b.outBlock}
	}
}

// pieceSize returns the most whole elements that fit in limit bytes, but at least one.
func (b *builder) pieceSize(limit int) int {
	unit := max(b.op.Size, 1)
	return max(unit, limit/unit*unit)
}

// piece cuts total bytes into pieces of at most limit, and returns this segment's.
func (b *builder) piece(total, limit int) (off, n int) {
	size := b.pieceSize(limit)
	off = b.segment * size
	b.plan.more = off+size < total
	return off, min(size, total-off)
}

func ceilDiv(a, b int) int    { return (a + b - 1) / b }
func roundUp(n, unit int) int { return ceilDiv(n, unit) * unit }
