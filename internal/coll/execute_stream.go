package coll

import (
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// The executor's steps on the pipes of a streamed call (stream.go).

// A writer raises its position after each chunk of a piece. A short one lets the reader start early, and each costs a trip
// of the position's line.
const shortestChunk, longestChunk = 4 << 10, 16 << 10

// streaming is what a rank keeps of an arena's streamed calls.
type streaming struct {
	word   int  // which of each rank's three positions the current one uses
	bank   int  // of its round
	turned bool // the traded halves of that bank have changed places
	fence  atomic.Uint32
	routes []route // by reader; nil until a long block is written
}

// performStreamed is perform for the steps of a stream.
func (o *operation) performStreamed(s *step) engine.Request {
	a := o.arena
	switch s.action {
	case doOpen:
		a.stream.word, a.stream.bank, a.stream.turned = (a.stream.word+1)%positionWords, a.front, a.turned[a.front]
		cacheline.Release64(&a.positions(o.rank)[(a.stream.word+1)%positionWords], 0)
	case doJoin:
		if o.join(0) {
			o.complete()
		}
	case doSignal:
		o.raise(s.at)
	case doWake:
		if a.stream.fence.Add(1); s.peer == everyPeer {
			o.engine.Wake(a.others...)
		} else {
			o.engine.Wake(o.team.local.Peers[s.peer])
		}
	case doFollow:
		next, _ := o.followPeer(s.peer, s.at)
		return next
	case doPostLength:
		o.postStreamLength(s)
	case doCheckLength:
		o.streamLength(s)
	case doStreamOut:
		o.streamOut(s)
	case doStreamIn:
		return o.streamIn(s)
	case doSwap:
		swap(o.resolve(&s.dst), o.resolve(&s.right), o.resolve(&s.src))
	default:
	}
	return 0
}

func (o *operation) position(rank int) *atomic.Uint64 {
	return &o.arena.positions(rank)[o.arena.stream.word]
}

func (o *operation) raise(position int) { cacheline.Release64(o.position(o.rank), uint64(position)) }

func (o *operation) followPeer(peer int32, position int) (next engine.Request, reached bool) {
	return o.reach(o.position(int(peer)), uint64(position), o.team.local.Peers[peer:peer+1])
}

// lengthWord returns where the length of a block is posted: twice its bytes, and one more if it bypasses the cache.
func (o *operation) lengthWord(writer, reader int) *atomic.Uint64 {
	index := writer
	if o.kind == scatter || o.kind == scatterv {
		index = reader
	} else if !o.kind.rooted() {
		index = writer*o.size + reader
	}
	return o.arena.streamLength(2*index + o.arena.stream.bank)
}

// postStreamLength stores only what has changed, so that in a loop the line stays in the reader's cache.
func (o *operation) postStreamLength(s *step) {
	value := 2 * uint64(s.count)
	if s.src.len > 0 && o.isTimed(s.peer, o.resolve(&s.src)) && o.routeTo(s.peer).bypassesNext() {
		value++
	}
	if word := o.lengthWord(o.rank, int(s.peer)); word.Load() != value {
		cacheline.Release64(word, value)
	}
}

// streamLength checks the length of a peer's block. As with a message, Gatherv and Scatterv take one that is short.
func (o *operation) streamLength(s *step) (sent int, bypassed bool) {
	value := o.lengthWord(int(s.peer), o.rank).Load()
	if sent = int(value / 2); o.err == nil && (sent > s.count || sent < s.count && o.kind != gatherv && o.kind != scatterv) {
		o.err = fault.New(classOf(sent, s.count), "%v: rank %d sent %d bytes where this rank expects %d", o.kind, s.peer, sent, s.count)
	}
	return sent, value%2 == 1
}

func (o *operation) streamOut(s *step) {
	dst, src := o.resolve(&s.dst), o.resolve(&s.src)
	chunk, done := src.Len, 0
	if s.signals && o.crowding <= 1 {
		chunk = min(max((s.at+src.Len)/4&^(cacheLine-1), shortestChunk), longestChunk)
	}
	var sampled time.Duration
	if s.head && o.isTimed(s.peer, src) {
		sampled, done = o.routeTo(s.peer).sample(dst.Contiguous(), src.Contiguous()), sampleBytes
	}
	bypass := o.lengthWord(o.rank, int(s.peer)).Load()%2 == 1
	for ; done < src.Len; done += chunk {
		if s.signals && done > 0 {
			o.raise(s.at + done)
		}
		n := min(chunk, src.Len-done)
		if to, from := dst.Slice(done, n), src.Slice(done, n); bypass {
			cacheline.Bypass(to.Contiguous(), from.Contiguous())
		} else {
			move(to, from, overwritingLines)
		}
	}
	if bypass && sampled != 0 {
		o.routeTo(s.peer).noteBypassed(src.Len-sampleBytes, sampled)
	}
}

// streamIn copies or combines as much as the writer has written, until it has the whole piece.
func (o *operation) streamIn(s *step) engine.Request {
	unit := max(o.op.Size, 1)
	for o.streamed < s.dst.len {
		if next, reached := o.followPeer(s.peer, s.at+o.streamed+unit); !reached {
			return next
		}
		sent, bypassed := o.streamLength(s)
		end := min(min(int(o.position(int(s.peer)).Load()), sent)-s.at, s.dst.len)
		if end < o.streamed+unit {
			break // the writer has no more
		}
		// Lines that the writer will not fetch are better left unchanged.
		takes := o.crowding <= 1 && (o.kind != bcast || o.size == 2)
		if bypassed && s.head && o.streamed < sampleBytes {
			end = min(end, o.streamed+roundUp(sampleBytes-o.streamed, unit))
		} else if bypassed {
			takes = false
		}
		if o.streamed += o.takeIn(s, end-o.streamed, takes); s.signals {
			o.raise(s.at + o.streamed)
		}
	}
	o.streamed = 0
	return 0
}

// takeIn does up to n more bytes of a doStreamIn, and returns how many.
func (o *operation) takeIn(s *step, n int, takes bool) int {
	part := func(r *ref) datatype.Buffer { return o.resolve(r).Slice(o.streamed, n) }
	if s.right.len == 0 {
		how := fetchingLines
		if takes {
			how = takingLines
		} else if o.crowding > 1 {
			how = overwritingLines
		}
		move(part(&s.dst), part(&s.src), how)
		return n
	}
	n = o.pieceSize(min(n, longestChunk))
	dst, left, right := part(&s.dst), part(&s.src), part(&s.right)
	if o.combineInto(dst, left, right); takes && s.theirsIsLeft {
		cacheline.Own(left.Contiguous())
	} else if takes && dst != right {
		cacheline.Own(right.Contiguous())
	}
	return n
}

func swap(dst, shared, src datatype.Buffer) {
	if dst.Layout == nil && src.Layout == nil {
		cacheline.Swap(dst.Contiguous(), shared.Contiguous(), src.Contiguous())
		return
	}
	datatype.Copy(dst, shared)
	datatype.Copy(shared, src)
}
