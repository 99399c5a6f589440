package short

import (
	"math"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
)

// A rank reads every post that it needs by itself. These bound that work. Beyond them, algorithms that share it are faster.
const (
	// slotCost is what a slot counts for in bytes, and is doubled where ranks take turns on a core.
	slotCost = 256
	// mostInStep is for calls in which each rank waits for all others.
	mostInStep = 32 << 10
	// mostAhead is for reductions in which ranks may run ahead.
	mostAhead = 64 << 10
)

// Takes reports whether a call is short. It gives all ranks the same answer.
func (r *Ring) Takes(kind Kind, bytes int) bool {
	return kind < Kinds && bytes <= r.longest[kind] && (bytes > 0 || kind.is(uneven|1<<Barrier|1<<Allgatherv))
}

// longestOf returns the most Bytes that a short call may have, which is negative if there is none.
func (r *Ring) longestOf(kind Kind) int {
	var each int
	slot := slotCost
	if r.crowded {
		slot *= 2
	}
	switch others := max(1, r.ranks-1); {
	case kind == Reduce:
		each = mostAhead / others
	case kind.is(fromRoot | toRoot):
		each = r.quarter
	case kind.is(scans):
		each = mostAhead/others - slot
	default:
		each = mostInStep/others - slot
	}
	return min(each, r.quarter/max(1, r.postBytes(kind, 1)))
}

// postBytes returns the size of a post with that length.
func (r *Ring) postBytes(kind Kind, length int) int {
	if kind.is(scatters) {
		return (r.ranks - 1) * length
	}
	return length
}

// A span is the ranks from first to end-1.
type span struct{ first, end int }

// roles returns the ranks that read this rank's post, and those whose posts it reads. Both may include itself.
func (r *Ring) roles(c *Call) (readers, writers span) {
	all, root := span{0, r.ranks}, span{c.Root, c.Root + 1}
	switch {
	case r.ranks == 1:
		return span{}, span{}
	case !c.Kind.is(fromRoot | toRoot | scans):
		return all, all
	case c.Kind.is(scans):
		return span{r.rank + 1, r.ranks}, span{0, r.rank}
	case c.Kind.is(fromRoot) && c.Root == r.rank:
		return all, span{}
	case c.Kind.is(fromRoot):
		return span{}, root
	case c.Root == r.rank:
		return span{}, all
	}
	return root, span{}
}

// Advance takes a call as far as it can. If it returns a Wait, call it again once that is over.
func (r *Ring) Advance(c *Call) (Wait, Outcome) {
	var readers span
	if !r.posted {
		var writers span
		readers, writers = r.roles(c)
		if r.overflowed = false; readers.first < readers.end {
			if w := r.post(c); w.Word != nil {
				return w, Done
			}
		}
		r.posted, r.next, r.writers = true, writers.first, writers
	}
	// The readers are woken last, because the barrier before that waits until the post has left this core.
	for stamp := r.number << kindBits; r.next < r.writers.end; r.next++ {
		if s := r.slot(r.next); r.next != r.rank && s.stamp.Load() < stamp {
			r.wake(readers)
			return Wait{&s.stamp, stamp, r.next}, Done
		}
	}
	outcome := r.check(c)
	if outcome == Done && c.Kind != Barrier || outcome == TooLong && c.Kind == Gatherv {
		r.deliver(c, outcome)
	}
	if r.writers.end-r.writers.first == r.ranks {
		r.cleared = r.number - 1 // each has posted in this call
	}
	if r.ranks > 1 && (r.index&(r.slots>>2-1) == 0 || c.Kind.is(uneven) || r.postBytes(c.Kind, c.Bytes) > inlineBytes) {
		cacheline.Release64(r.finished(r.rank), r.number)
		readers = span{0, r.ranks}
	}
	r.wake(readers)
	r.number, r.index, r.posted = r.number+1, (r.index+1)&(r.slots-1), false
	return Wait{}, outcome
}

// In a Scatterv and an Alltoallv, each block's place starts with its length.
const lengthBytes = 4

// post returns what it has to wait for, if it has done nothing.
func (r *Ring) post(c *Call) Wait {
	length := c.In.Len
	if c.Kind.is(scatters) {
		length = r.blockPitch(c)
	}
	n := r.postBytes(c.Kind, length)
	if r.overflowed = n > r.quarter; r.overflowed {
		n, length = 0, tooLong
	}
	s, offset := r.slot(r.rank), 0
	if n > inlineBytes || r.number > r.cleared+uint64(r.slots) {
		var w Wait
		if offset, w = r.reserve(n); w.Word != nil {
			return w
		}
	}
	switch s.length, s.offset = int32(length), uint32(offset); {
	case n == 0:
	case c.Kind.is(scatters):
		r.postBlocks(c, r.data(r.rank, s, 0, n), length)
	default:
		pack(r.data(r.rank, s, 0, n), c.In.Buffer)
	}
	cacheline.Release64(&s.stamp, r.number<<kindBits|uint64(c.Kind))
	return Wait{}
}

func (r *Ring) blockPitch(c *Call) int {
	if !c.Kind.is(uneven) {
		return c.Bytes
	}
	longest := 0
	for rank := range r.ranks {
		if rank != r.rank {
			longest = max(longest, c.In.Block(rank, 0).Len)
		}
	}
	return lengthBytes + min(longest, math.MaxInt32)
}

// check looks at the posts that the call reads, before it changes any of the caller's memory.
func (r *Ring) check(c *Call) Outcome {
	overflowed := r.overflowed
	for rank := r.writers.first; rank < r.writers.end; rank++ {
		if rank == r.rank {
			continue
		}
		s := r.slot(rank)
		kind, sent, expected := Kind(s.stamp.Load()), int(s.length), c.Bytes
		if c.Kind == Allgatherv {
			expected = c.Out.Block(rank, 0).Len
		}
		if kind != c.Kind || sent != expected && !kind.is(uneven) {
			r.Disagreement = Disagreement{rank, kind, sent, expected}
			return Disagreed
		}
		overflowed = overflowed || sent == tooLong
	}
	if !c.Kind.is(uneven) {
		return Done
	}
	if (!overflowed || c.Kind == Gatherv) && !r.checkBlocks(c) {
		return Disagreed
	}
	if overflowed {
		return TooLong
	}
	return Done
}

// checkBlocks lets a block of a Gatherv or a Scatterv be shorter than its place, as a message may.
func (r *Ring) checkBlocks(c *Call) bool {
	for rank := r.writers.first; rank < r.writers.end; rank++ {
		if rank == r.rank || r.slot(rank).length == tooLong {
			continue
		}
		if sent, expected := len(r.block(c, rank)), c.place(rank).Len; sent > expected || sent < expected && c.Kind == Alltoallv {
			r.Disagreement = Disagreement{rank, c.Kind, sent, expected}
			return false
		}
	}
	return true
}
