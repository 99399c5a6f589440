package datatype

import (
	"math"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A Layout is an endless row of equal cells, each stride bytes after the last. A cell is one run of bytes,
// or a list of blocks; a block is a run, or the start of another Layout. The user of a Layout says how
// many bytes it wants, so no count is stored and none makes a description grow.
//
// Invariants:
//  1. Every offset is measured from the first packed byte of what holds it. So each address that a copy
//     forms is that of a byte of the user's data, whatever the type's bounds or origin.
//  2. No cell or block is empty.
//  3. A block or span that has a Layout covers a whole number of its cells.
//  4. A cell of at most smallCellBytes nests at most once.
type Layout struct {
	size   int // packed bytes in a cell
	stride int
	blocks []block // nil when a cell is one run
	words  *words  // the same cell again, if its runs are short
	// nesting is 0 if the cell holds only runs, and otherwise one more than that of its deepest block's layout.
	nesting int
}

// list makes a new Layout that of a cell of blocks, which it keeps.
func (l *Layout) list(blocks []block, stride int) *Layout {
	l.size, l.stride, l.blocks = blocks[len(blocks)-1].end, stride, blocks
	for _, b := range blocks {
		if b.layout != nil {
			l.nesting = max(l.nesting, b.layout.nesting+1)
		}
	}
	if l.nesting > 1 && l.size <= smallCellBytes {
		l.blocks, l.nesting = l.runs(), 0
	}
	if l.nesting == 0 {
		l.words = wordsOf(l.blocks)
	}
	return l
}

// runs lists those of one cell.
func (l *Layout) runs() []block {
	var j joiner
	l.visitCell(0, 0, l.size, func(offset, size, count, stride int) bool {
		for i := range count {
			j.add(span{offset: offset + i*stride, size: size})
		}
		return true
	})
	return j.blocks
}

// blockAt returns the index of the block that holds a packed byte of the cell.
func (l *Layout) blockAt(position int) int {
	low, high := 0, len(l.blocks)-1
	for position > 0 && low < high {
		if middle := (low + high) >> 1; l.blocks[middle].end > position {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

type block struct {
	offset int     // from the cell's first packed byte
	end    int     // packed bytes in the cell, up to and including this block
	layout *Layout // nil for a run
}

// words lists where each word of a cell lies. An irregular list of short runs is copied far faster by
// words than by blocks, whose lengths the processor cannot predict.
type words struct {
	size    int // 4 or 8
	offsets []int32
}

// mostWords is how many words a block may have on average. It keeps the list no larger than the blocks.
const mostWords = 6

// wordsOf returns nil unless the runs are short and of whole words, within 2 GiB of the first.
func wordsOf(blocks []block) *words {
	size, total := 8, blocks[len(blocks)-1].end
	for _, b := range blocks {
		if b.end&7 != 0 {
			size = 4
		}
		if b.end&3 != 0 || b.offset < math.MinInt32 || b.offset > math.MaxInt32-total {
			return nil
		}
	}
	if total/size > mostWords*len(blocks) {
		return nil
	}
	offsets, n, done := make([]int32, total/size), 0, 0
	for _, b := range blocks {
		for at := b.offset; done < b.end; at, n, done = at+size, n+1, done+size {
			offsets[n] = int32(at)
		}
	}
	return &words{size, offsets}
}

// A span is size packed bytes, of which the first lies at offset from some origin.
type span struct {
	offset, size int
	layout       *Layout
}

// row returns the layout of endless copies of s, stride bytes apart; nil if they form one run.
func (s span) row(stride int) *Layout {
	inner := s.layout
	switch {
	case s.size == 0, inner == nil && stride == s.size:
		return nil
	case inner == nil:
		return &Layout{size: s.size, stride: stride}
	case stride == s.size/inner.size*inner.stride:
		return inner // each copy takes up where the last left off
	case s.size == inner.size:
		return &Layout{size: s.size, stride: stride, blocks: inner.blocks, words: inner.words, nesting: inner.nesting}
	}
	both := new(struct { // in one allocation
		Layout
		only [1]block
	})
	both.only[0] = block{end: s.size, layout: inner}
	return both.list(both.only[:], stride)
}

// times returns count copies of s, stride bytes apart.
func (s span) times(count, stride int) span {
	if count <= 1 {
		return s.along(nil, count)
	}
	return s.along(s.row(stride), count)
}

// along returns the first count copies of s in a row made from it.
func (s span) along(row *Layout, count int) span {
	switch {
	case count == 0 || s.size == 0:
		return span{}
	case count == 1:
		return s
	}
	return span{s.offset, s.size * count, row}
}

// A joiner puts spans end to end in the packed stream.
type joiner struct {
	offset   int // of the first
	blocks   []block
	size     int
	afterRun bool // the last is a run
	next     int  // where that ends
}

func (j *joiner) add(s span) {
	goruntime.Inline(func() {
		if s.size == 0 {
			return
		}
		n := len(j.blocks)
		if n == 0 {
			j.offset = s.offset
		}
		if j.size += s.size; j.afterRun && s.layout == nil && s.offset == j.next {
			j.blocks[n-1].end = j.size
		} else {
			j.blocks = append(j.blocks, block{s.offset - j.offset, j.size, s.layout})
		}
		j.next, j.afterRun = s.offset+s.size, s.layout == nil
	})
}

// start returns the packed bytes before block i.
func start(blocks []block, i int) int {
	if i == 0 {
		return 0
	}
	return blocks[i-1].end
}

// span returns all that was added, as a plain row if the blocks are alike and evenly spaced.
func (j *joiner) span() span {
	if len(j.blocks) == 0 {
		return span{}
	}
	first := span{j.offset, j.blocks[0].end, j.blocks[0].layout}
	if len(j.blocks) == 1 {
		return first
	}
	stride, even := j.blocks[1].offset, true
	for i, b := range j.blocks {
		if even = b == (block{i * stride, (i + 1) * first.size, first.layout}); !even {
			break
		}
	}
	if even {
		return first.times(len(j.blocks), stride)
	}
	if len(j.blocks) < cap(j.blocks)/2 {
		j.blocks = slices.Clone(j.blocks)
	}
	l := new(Layout).list(j.blocks, 0)
	return span{j.offset, l.size, l}
}
