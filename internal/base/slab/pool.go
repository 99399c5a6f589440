package slab

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// An ID names a record in a Pool. Zero names none.
type ID = uint32

const (
	chunkBits = 10
	// ChunkRecords is how many records are mapped and unmapped together.
	ChunkRecords = 1 << chunkBits
)

// A Pool hands out pointer-free records of one size. A free record's first four bytes link it to the next;
// the rest keep what they held, or are zero if the record was never used.
//
// A record never moves. All methods but Trim work in a direct call.
type Pool struct {
	origins []uintptr // for each chunk, where record 0 would be if the chunk reached back to it
	size    uintptr
	chunks  []unsafe.Pointer // nil where one was unmapped
	free    ID
	live    int
	peak    int // of live, since the last Trim

	fresh, freshEnd ID // never used, so their pages are not yet resident
	mapped          int
	hole            int // no chunk below this is unmapped
	liveAtSweep     int
	memory          *Memory
}

// NewPool returns an empty pool of records of the given size, a multiple of 8.
func NewPool(memory *Memory, size uintptr) Pool {
	return Pool{memory: memory, size: size, liveAtSweep: -1}
}

// At returns the record that id names. It checks nothing: see Lookup. Making the pointer from an integer is safe
// because chunks keeps the memory alive, and it never moves.
//
//go:nocheckptr
func (p *Pool) At(id ID) unsafe.Pointer {
	origin := unsafe.Add(unsafe.Pointer(unsafe.SliceData(p.origins)), uintptr(id>>chunkBits)*unsafe.Sizeof(p.origins[0]))
	return unsafe.Add(nil, *(*uintptr)(origin)+uintptr(id)*p.size)
}

// Lookup is At for an id that may be stale or made up: it returns nil when no record is mapped there.
func (p *Pool) Lookup(id ID) unsafe.Pointer {
	if c := int(id >> chunkBits); c < len(p.chunks) && p.chunks[c] != nil {
		return p.At(id)
	}
	return nil
}

// Live returns the number of records handed out.
func (p *Pool) Live() int { return p.live }

// Get hands out a record, the most recently used one first.
func (p *Pool) Get() (id ID, record unsafe.Pointer) {
	goruntime.Inline(func() {
		if p.free == 0 {
			p.refill()
		}
		id = p.free
		record = p.At(id)
		p.free = *(*ID)(record)
		p.live++
		p.peak = max(p.peak, p.live)
	})
	return id, record
}

// refill puts a record that was never used on the empty free list.
//
//go:noinline
func (p *Pool) refill() {
	if p.fresh == p.freshEnd {
		goruntime.Enter(p.grow)
	}
	p.free, *(*ID)(p.At(p.fresh)) = p.fresh, 0
	p.fresh++
}

// Put takes a record back.
func (p *Pool) Put(id ID, record unsafe.Pointer) {
	*(*ID)(record) = p.free
	p.free = id
	p.live--
}

func (p *Pool) grow() {
	for p.hole < len(p.chunks) && p.chunks[p.hole] != nil {
		p.hole++
	}
	if p.hole == len(p.chunks) {
		p.chunks, p.origins = append(p.chunks, nil), append(p.origins, 0)
	}
	p.chunks[p.hole] = unsafe.Pointer(&p.memory.Map(ChunkRecords * int(p.size))[0])
	p.origins[p.hole] = uintptr(p.chunks[p.hole]) - uintptr(p.hole)*ChunkRecords*p.size
	p.fresh, p.freshEnd = max(1, ID(p.hole)<<chunkBits), ID(p.hole+1)<<chunkBits
	p.mapped++
	p.liveAtSweep = -1
}

// Trim unmaps the empty chunks that were not needed since the last Trim, and reports whether more than
// one is left. The first chunk stays.
func (p *Pool) Trim() bool {
	needed := p.peak/ChunkRecords + 1
	settled := p.peak == p.live
	p.peak = p.live
	if p.mapped > 1 && p.peak == 0 && needed == 1 {
		p.empty()
	} else if p.mapped > 2*needed && (!settled || p.live != p.liveAtSweep) {
		p.sweep(needed)
		if p.liveAtSweep = -1; settled {
			p.liveAtSweep = p.live
		}
	}
	return p.mapped > 1
}

// empty is sweep for a pool with nothing handed out, which need not walk its free records.
func (p *Pool) empty() {
	for c := 1; c < len(p.chunks); c++ {
		if p.chunks[c] != nil {
			p.unmap(c)
		}
	}
	p.mapped, p.free, p.fresh, p.freshEnd = 1, 0, 1, ChunkRecords
}

func (p *Pool) unmap(c int) {
	p.memory.Unmap(unsafe.Slice((*byte)(p.chunks[c]), ChunkRecords*p.size))
	p.chunks[c], p.hole = nil, min(p.hole, c)
}

func (p *Pool) sweep(needed int) {
	unused := make([]int16, len(p.chunks))
	for id := p.free; id != 0; id = *(*ID)(p.At(id)) {
		unused[id>>chunkBits]++
	}
	newest := int(p.freshEnd-1) >> chunkBits
	if p.fresh != p.freshEnd {
		unused[newest] += int16(p.freshEnd - p.fresh)
	}
	doomed := make([]bool, len(p.chunks))
	for c := len(p.chunks) - 1; c > 0 && p.mapped > needed; c-- {
		if doomed[c] = unused[c] == ChunkRecords; doomed[c] {
			p.mapped--
		}
	}
	link := &p.free
	for id := p.free; id != 0; id = *(*ID)(p.At(id)) {
		if !doomed[id>>chunkBits] {
			*link = id
			link = (*ID)(p.At(id))
		}
	}
	*link = 0
	if doomed[newest] {
		p.fresh = p.freshEnd
	}
	for c, gone := range doomed {
		if gone {
			p.unmap(c)
		}
	}
}

// Mapped reports whether any of the records from first up to end is mapped.
func (p *Pool) Mapped(first, end ID) bool {
	for id := first; id < end; id += ChunkRecords {
		if p.Lookup(id) != nil {
			return true
		}
	}
	return false
}
