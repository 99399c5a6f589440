package coll

import "math"

// A streamed call takes a single round (rounds.go), however long its data. Within it, data flows between pairs of ranks
// through pipes in the round's common bank. Each rank has a position, a word that only it raises: how far it has written
// what it sends, and read what it receives. So a reader copies out while the writer copies in, a rank waits only for
// those that it has data from or must make room, and a writer whose data fits its pipe leaves without waiting at all.
//
// Invariants:
//  1. A rank opens a stream after the last round is complete, so all have finished the call before the last.
//  2. Positions start at zero. A rank has three words that calls use in turn, and clears the next call's before it
//     joins this call's round. By 1, nobody is still looking at that one.
//  3. A writer posts the lengths of its blocks before it first raises its position.
//  4. Every rank ends at position finished, so none is left waiting when ranks disagree about a length.
//  5. A rank that has raised its position wakes its followers before it waits for any rank that could be waiting for it.

const (
	finished = math.MaxInt
	// everyPeer stands for all other ranks, as those that read a block or are to be woken.
	everyPeer = -1
	// mostPaired is the most ranks for which a bank has a pipe between every two.
	mostPaired = 16
	// shortestPipe is the least that is worth streaming blocks of unknown length through.
	shortestPipe = 16 << 10
)

// lengthCount returns how many lengths the ranks of an arena may post in a call.
func lengthCount(ranks int) int {
	if ranks <= mostPaired {
		return ranks * ranks
	}
	return ranks
}

// open begins the first segment of a streamed call, and does nothing in a later one.
func (b *builder) open() {
	if b.segment == 0 {
		b.await()
		b.add(step{action: doOpen})
	}
}

// joinRound comes once a writer has given its readers something to do, since the counter's line is slow to fetch.
func (b *builder) joinRound() {
	if b.segment == 0 {
		b.add(step{action: doJoin})
	}
}

func (b *builder) signal(position int) { b.add(step{action: doSignal, at: position}) }
func (b *builder) wake(peer int)       { b.add(step{action: doWake, peer: int32(peer)}) }

func (b *builder) follow(peer, position int) {
	b.add(step{action: doFollow, peer: int32(peer), at: position})
}

// pipes are the rings of a rooted call. Their positions count bytes.
type pipes struct {
	pitch  int // from one to the next
	piece  int // what a segment moves through each
	length int // a whole number of pieces; 0 if no two fit
}

func (b *builder) pipes() pipes {
	p := pipes{pitch: b.bank}
	if b.kind != bcast {
		p.pitch = slot(b.bank / (b.size - 1))
	}
	if p.piece = b.pieceSize(min(slot(p.pitch/2), roundPiece)); 2*p.piece <= p.pitch {
		p.length = p.pitch / p.piece * p.piece
	}
	return p
}

// fills returns how many times a block fills its pipe.
func (p pipes) fills(bytes int) int { return max(1, ceilDiv(bytes, p.length)) }

// A flow is one segment of a rooted call.
type flow struct {
	*builder
	pipes
	off int
}

// flowOf begins the next segment of a rank whose longest block has so many bytes.
func (b *builder) flowOf(longest int) flow {
	f := flow{builder: b, pipes: b.pipes()}
	f.off, _ = b.piece(longest, f.pipes.piece)
	b.open()
	return f
}

// of returns this segment's part of a block.
func (f *flow) of(block ref) ref { return block.part(f.off, f.pipes.piece) }

// place returns n bytes of the pipe that belongs to a rank other than the root.
func (f *flow) place(rank, n int) ref {
	number := 0
	if f.kind != bcast {
		number = f.after(rank, -f.root) - 1
	}
	return ref{space: pipe, index: int32(f.bank), off: bankOffset(f.size) + number*f.pitch + f.off%f.length, len: n}
}

// makeRoom waits until a reader has left the place of this segment's piece.
func (f *flow) makeRoom(reader int) {
	if f.off >= f.length {
		f.follow(reader, f.off-f.length+f.pipes.piece)
	}
}

// write puts a piece of a block in owner's pipe. If this rank has nothing else to do in the segment, last lets the reader
// start before the piece is whole.
func (f *flow) write(reader, owner int, block ref, last bool) {
	if f.segment == 0 {
		f.add(step{action: doPostLength, peer: int32(reader), src: block, count: block.len})
	}
	src := f.of(block)
	if src.len == 0 {
		return
	}
	if reader != everyPeer {
		f.makeRoom(reader)
	}
	f.add(step{action: doStreamOut, peer: int32(reader), dst: f.place(owner, src.len), src: src, at: f.off, head: f.off%f.length == 0, signals: last})
}

// read takes a piece of a block out of owner's pipe.
func (f *flow) read(writer, owner int, block ref) {
	if dst := f.of(block); dst.len > 0 {
		f.add(f.reading(writer, block.len, step{dst: dst, src: f.place(owner, dst.len)}))
	}
}

// reading completes a step that has an operand in a writer's pipe.
func (f *flow) reading(writer, expected int, s step) step {
	s.action, s.peer, s.count, s.at, s.head = doStreamIn, int32(writer), expected, f.off, f.off%f.length == 0
	return s
}

// advance ends the segment's work on pipes.
func (f *flow) advance() {
	if f.plan.more {
		f.signal(f.off + f.pipes.piece)
	} else {
		f.signal(finished)
	}
}
