package file

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A coverage says which bytes of a chunk ranks have supplied. Counting them would not do, since ranks may
// overlap. It has a bit for each grain, the largest power of two that divides every number seen so far.
type coverage struct {
	words []uint64
	shift int // a grain is 1<<shift bytes
	bytes int
}

const unknownGrain = -1

// reset empties a coverage of so many bytes.
func (c *coverage) reset(bytes int) { c.words, c.shift, c.bytes = c.words[:0], unknownGrain, bytes }

func (c *coverage) add(stripes []datatype.Stripe) {
	all := int32(c.bytes)
	for _, s := range stripes {
		all |= s.Offset | s.Size | s.Stride
	}
	if shift := bits.TrailingZeros32(uint32(all)); c.shift == unknownGrain || shift < c.shift {
		c.refine(shift)
	}
	for _, s := range stripes {
		c.mark(int(s.Offset)>>c.shift, int(s.Size)>>c.shift, int(s.Count), int(s.Stride)>>c.shift)
	}
}

func (c *coverage) refine(shift int) {
	coarse := coverage{slices.Clone(c.words), c.shift, c.bytes}
	n := c.bytes>>shift/64 + 1 // the last bit stays clear, and ends every run
	c.words, c.shift = slices.Grow(c.words[:0], n)[:n], shift
	clear(c.words)
	for from, to := range coarse.runs() {
		c.markRun(from>>shift, to>>shift)
	}
}

// mark takes a stripe in grains.
func (c *coverage) mark(at, size, count, stride int) {
	if count > 1 && stride <= 32 && count*stride >= 4*64 {
		// Every 64 runs fill whole words, and their bits repeat from then on.
		var period [33]uint64
		scratch := coverage{words: period[:]}
		for i := range 64 {
			scratch.markRun(at%64+i*stride, at%64+i*stride+size)
		}
		for ; count >= 64; at, count = at+64*stride, count-64 {
			words := c.words[at/64:]
			for i := range min(stride+1, len(words)) {
				words[i] |= period[i]
			}
		}
	}
	for ; count > 0; at, count = at+stride, count-1 {
		c.markRun(at, at+size)
	}
}

func (c *coverage) markRun(from, to int) {
	for from < to {
		n := min(to-from, 64-from&63)
		c.words[from>>6] |= ^uint64(0) >> (64 - n) << (from & 63)
		from += n
	}
}

// runs yields the start and end of each unbroken part, in bytes.
func (c *coverage) runs() iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		for from := c.find(0, 0); from >= 0; {
			to := c.find(from, ^uint64(0))
			if !yield(from<<c.shift, to<<c.shift) {
				return
			}
			from = c.find(to, 0)
		}
	}
}

// find returns the first grain at or after from whose bit differs from those of other, which are all 0 or all 1, or -1.
func (c *coverage) find(from int, other uint64) int {
	for i, mask := from/64, ^uint64(0)<<(from%64); i < len(c.words); i, mask = i+1, ^uint64(0) {
		if word := (c.words[i] ^ other) & mask; word != 0 {
			return i*64 + bits.TrailingZeros64(word)
		}
	}
	return -1
}
