package coll

// Algorithms in shared memory run in rounds, on a team's arena (arena.go). The common area and each mailbox have two
// banks: the front one is being filled, and the back one holds the last round's data. In a round each rank waits for the
// last round to be complete, reads the back banks, writes the front banks, and arrives, by adding to a shared counter.
// A rank that needs nothing from a round goes on without waiting for it.
//
// Two banks are enough: nobody writes in round r+2 before everybody has arrived in round r+1, and so
// has finished reading round r.

const (
	// Each bank has a few bytes in the counter's own cache line, so that the smallest operands travel with it.
	inlineOffset = 8
	inlineBytes  = 24
	// nodeOffset is where the lines of the tree's nodes start. The positions and lengths of streams follow them, and then the common banks.
	nodeOffset = 4 * cacheLine
	// mostMembers leaves an arena's banks three quarters of its common area.
	mostMembers  = mostCommonUnits * unitBytes / 4 / (3 * cacheLine)
	pageBytes    = 4096
	mailboxBytes = unitBytes / 2
	// roundPiece is how much a rank with a core of its own copies between two rounds.
	roundPiece = 128 << 10
)

func positionOffset(ranks int) int { return nodeOffset + ranks*cacheLine }
func lengthOffset(ranks int) int   { return positionOffset(ranks) + ranks*cacheLine }

func bankOffset(ranks int) int {
	return roundUp(lengthOffset(ranks)+2*lengthCount(ranks)*lengthBytes, pageBytes)
}

func bankBytes(ranks int) int {
	return (commonUnits(ranks)*unitBytes - bankOffset(ranks) - shortLayout(ranks).Bytes()) / 2 / pageBytes * pageBytes
}

func (b *builder) await()  { b.add(step{action: doAwait}) }
func (b *builder) arrive() { b.add(step{action: doArrive}) }

// publish ends the work that one rank does for all, which began at step first. The ranks that drop out
// on the way skip to here.
func (b *builder) publish(first int) {
	b.add(step{action: doPublish})
	for i := first; i < len(b.plan.steps); i++ {
		b.plan.steps[i].count = len(b.plan.steps) - 1 - i
	}
}

// fetch waits for a published result, unless this rank keeps none of it.
func (b *builder) fetch(result ref, off int) {
	if dst, _ := b.wanted(off, result.len); dst.len > 0 {
		b.await()
		b.keep(result, off)
	}
}

// commonBank returns n bytes of the front bank that all ranks share.
func (b *builder) commonBank(n int) ref {
	if n <= inlineBytes {
		return ref{space: common, index: inlineBytes, off: inlineOffset, len: n}
	}
	return ref{space: common, index: int32(b.bank), off: bankOffset(b.size), len: n}
}

// commonRow returns n bytes for each rank in the common front bank.
func (b *builder) commonRow(n int) row {
	return newRow(b.commonBank(b.size*newRow(ref{}, n).pitch), n)
}

// tradedRow is commonRow for ranks that each read the others' operands. Each of two ranks then writes
// where it last read, so a line crosses between their cores once, and not twice.
func (b *builder) tradedRow(n int) row {
	r := b.commonRow(n)
	if b.size == 2 && b.size*r.pitch > inlineBytes {
		r.first.traded, r.pitch = true, b.bank/2
	}
	return r
}

// mailboxRow returns n bytes for each other rank in owner's mailbox.
func mailboxRow(in space, owner, n int) row {
	r := newRow(ref{space: in, index: int32(owner)}, n)
	r.gap = owner + 1
	return r
}

// commonSlot and mailboxSlot return the longest operand of which a row fits in a bank.
func (g *geometry) commonSlot() int  { return slot(g.bank / g.size) }
func (g *geometry) mailboxSlot() int { return slot(mailboxBytes / (g.size - 1)) }

// slot returns the longest operand whose pitch is at most n.
func slot(n int) int {
	if n < cacheLine {
		return min(n, cacheLine/2)
	}
	return n / cacheLine * cacheLine
}

// stride returns how much a rank should copy between two rounds. Short strides stay in cache and let
// readers overlap with writers; but a round costs more when ranks must take turns.
func (b *builder) stride() int { return int(roundPiece * b.crowding) }
