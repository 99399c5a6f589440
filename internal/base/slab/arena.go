package slab

import (
	"math/bits"
	"slices"
	"unsafe"
)

const (
	sharedSpan = 256 << 10
	// BlockOverhead is the most that a block takes beyond its length. It keeps blocks on cache lines.
	BlockOverhead = 2 * blockAlign
	blockAlign    = 64
	// Blocks of very different lengths are kept apart, so that a short one does not pin the room of long ones.
	classes = 3
)

// A Block names bytes in an Arena. Zero names none.
type Block uint64

// An Arena hands out contiguous blocks of any length. Small ones are cut in turn from a shared span, which
// is reused when all of them are back; a large one has a span to itself.
type Arena struct {
	memory  *Memory
	spans   []span
	current [classes]int // the spans being cut, or -1
	pinned  int64
	empty   []int // mapped, and holding no block
	vacant  []int // unmapped
}

type span struct {
	bytes      []byte
	used, live int
	stale      bool // empty since the last Trim
}

// NewArena returns an empty arena.
func NewArena(memory *Memory) Arena { return Arena{memory: memory, current: [classes]int{-1, -1, -1}} }

// Get returns a block of n bytes, with arbitrary contents.
func (a *Arena) Get(n int) Block {
	need := blockAlign + (n+blockAlign-1)&^(blockAlign-1)
	current := &a.current[min(classes-1, (bits.Len(uint(need>>10))+2)/3)]
	at := *current
	switch {
	case need > sharedSpan/4:
		at = a.open(need)
	case at < 0 || a.spans[at].used+need > sharedSpan:
		at = a.open(sharedSpan)
		*current = at
	}
	s := &a.spans[at]
	block := Block(at)<<32 | Block(s.used+blockAlign)
	*(*Block)(unsafe.Pointer(&s.bytes[s.used])) = block
	s.used += need
	a.pinned += int64(need)
	s.live++
	return block
}

// open returns an empty span of at least n bytes.
func (a *Arena) open(n int) int {
	const searched = 16
	for i := len(a.empty) - 1; i >= max(0, len(a.empty)-searched); i-- {
		if at := a.empty[i]; n <= len(a.spans[at].bytes) && len(a.spans[at].bytes) <= 2*n {
			a.empty = append(a.empty[:i], a.empty[i+1:]...)
			a.spans[at].stale = false
			return at
		}
	}
	// Unmapping as much as is mapped keeps spans of changing sizes from piling up between trims.
	for freed := 0; freed < n && len(a.empty) > 0; a.empty = a.empty[1:] {
		freed += len(a.spans[a.empty[0]].bytes)
		a.unmap(a.empty[0])
	}
	at := len(a.spans)
	if last := len(a.vacant) - 1; last >= 0 {
		at, a.vacant = a.vacant[last], a.vacant[:last]
	} else {
		a.spans = append(a.spans, span{})
	}
	a.spans[at].bytes = a.memory.Map(n)
	return at
}

func (a *Arena) unmap(at int) {
	a.memory.Unmap(a.spans[at].bytes)
	a.spans[at] = span{}
	a.vacant = append(a.vacant, at)
}

// Bytes returns the first n bytes of a block.
func (a *Arena) Bytes(b Block, n int) []byte { return a.spans[b>>32].bytes[uint32(b):][:n:n] }

// BlockOf returns the block whose Bytes are b, which is not empty.
func BlockOf(b []byte) Block { return *(*Block)(unsafe.Add(unsafe.Pointer(&b[0]), -blockAlign)) }

// Put takes a block back.
func (a *Arena) Put(b Block) {
	at := int(b >> 32)
	s := &a.spans[at]
	if s.live--; s.live > 0 {
		return
	}
	a.pinned -= int64(s.used)
	s.used = 0
	a.empty = append(a.empty, at)
	if class := slices.Index(a.current[:], at); class >= 0 {
		a.current[class] = -1
	}
}

// Pinned returns the bytes that cannot be reused yet: live blocks, and dead ones that share a span with them.
func (a *Arena) Pinned() int64 { return a.pinned }

// Trim unmaps the spans that have been empty since the last Trim, and reports whether any span is left.
func (a *Arena) Trim() bool {
	kept := a.empty[:0]
	for _, at := range a.empty {
		if a.spans[at].stale {
			a.unmap(at)
		} else {
			a.spans[at].stale = true
			kept = append(kept, at)
		}
	}
	a.empty = kept
	return len(a.vacant) < len(a.spans)
}
