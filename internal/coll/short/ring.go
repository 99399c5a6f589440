package short

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

const (
	cacheLine = 64
	// slotBytes is two lines, since processors fetch them in pairs.
	slotBytes   = 2 * cacheLine
	inlineBytes = slotBytes - 16

	leastSlots, mostSlots = 4, 256
	// A full ring costs a turn of the run queue. Ranks that have a core each do better with fewer pages to touch.
	mostSlotsUncrowded = 64
	// mostQuarter is the longest post. Beyond that, the writer's copy and the reader's should overlap.
	mostQuarter = 16 << 10
)

// A slot is one rank's post in one call.
type slot struct {
	stamp  atomic.Uint64 // the call's number, above its kind
	length int32         // of the data, or of the place for each block; or tooLong
	offset uint32        // of the data in the writer's part; 0 if it is inline
	inline [inlineBytes]byte
}

const (
	kindBits = 8
	tooLong  = -1
)

// A Layout divides the shared memory of some ranks. That starts with a word for each, which names the rank that it waits
// for. Then each has a part: the number of the last call that it has shown to be finished, its slots, and its payload area.
type Layout struct {
	ranks, slots, quarter int
}

// Plan returns the layout for at most so many bytes.
func Plan(ranks, most int) Layout {
	l := Layout{ranks: ranks}
	share := (most-l.headBytes())/ranks - slotBytes
	if l.slots = min(share*9/16/slotBytes, mostSlots); l.slots < leastSlots {
		return Layout{}
	}
	l.slots = 1 << (bits.Len(uint(l.slots)) - 1)
	l.quarter = min((share-l.slots*slotBytes)/4, mostQuarter) &^ (cacheLine - 1)
	return l
}

// PlanFor returns a small layout, for rings that serve only one call over and over. Its length must be known to all ranks.
func PlanFor(ranks int, kind Kind, bytes int) Layout {
	if kind.is(scatters) {
		bytes *= ranks - 1
	}
	return Layout{ranks: ranks, slots: 2 * leastSlots, quarter: (bytes + cacheLine) &^ (cacheLine - 1)}
}

func (l Layout) headBytes() int { return (4*l.ranks + slotBytes - 1) &^ (slotBytes - 1) }
func (l Layout) partBytes() int { return (1+l.slots)*slotBytes + 4*l.quarter }

// Bytes returns how much memory it takes, which is 0 if there was too little.
func (l Layout) Bytes() int { return l.headBytes() + l.ranks*l.partBytes() }

// A Ring is one rank's view of the rings of all. One goroutine at a time may use it, but any may call Takes.
type Ring struct {
	Layout
	rank    int
	crowded bool
	engine  *engine.Engine
	peers   []int32
	awaited []atomic.Uint32 // for each rank: the one that it last waited for, plus one
	parts   unsafe.Pointer
	pitch   int // of the parts
	scratch []byte
	barrier atomic.Uint32 // adding to it keeps later loads behind earlier stores
	longest [Kinds]int

	number     uint64 // of the call under way, or else of the next
	index      int    // of its slot
	writers    span   // whose posts it reads
	posted     bool   // in that call
	overflowed bool   // its post was too long
	next       int    // the rank whose post it needs next
	cleared    uint64 // every rank has finished this call

	using, used int       // the quarter being filled, and how much of it
	lastUse     [4]uint64 // the last call that posted in each quarter

	// These describe the last call.
	Unsent       []bool
	Disagreement Disagreement
}

// New returns the view of one of the peers on memory that is zero at first. A lone rank needs none.
func New(e *engine.Engine, peers []int32, rank int, l Layout, memory []byte) *Ring {
	r := &Ring{Layout: l, rank: rank, crowded: e.Crowding() > 1, engine: e, peers: peers, pitch: l.partBytes(), number: 1, index: 1}
	if len(peers) == 1 {
		r.Layout = Layout{1, mostSlots, mostQuarter}
	}
	if !r.crowded {
		r.slots = min(r.slots, mostSlotsUncrowded)
	}
	for kind := range Kinds {
		r.longest[kind] = r.longestOf(kind)
	}
	if r.ranks == 1 {
		return r
	}
	r.awaited = unsafe.Slice((*atomic.Uint32)(unsafe.Pointer(&memory[0])), l.ranks)
	r.parts = unsafe.Pointer(&memory[l.headBytes():l.Bytes()][0])
	r.scratch, r.Unsent = make([]byte, (bits.Len(uint(l.ranks-1))+1)*l.quarter), make([]bool, l.ranks)
	return r
}

// Slots returns how many calls a rank can get ahead of another.
func (r *Ring) Slots() int { return r.slots }

// Calls returns how many this rank has finished.
func (r *Ring) Calls() uint64 { return r.number - 1 }

func (r *Ring) part(rank int) unsafe.Pointer { return unsafe.Add(r.parts, rank*r.pitch) }

func (r *Ring) finished(rank int) *atomic.Uint64 { return (*atomic.Uint64)(r.part(rank)) }

func (r *Ring) slot(rank int) *slot {
	return (*slot)(unsafe.Add(r.part(rank), (1+r.index)*slotBytes))
}

// data returns n bytes of a rank's post, from an offset.
func (r *Ring) data(rank int, s *slot, offset, n int) []byte {
	start := unsafe.Pointer(&s.inline)
	if s.offset != 0 {
		start = unsafe.Add(r.part(rank), s.offset)
	}
	return unsafe.Slice((*byte)(unsafe.Add(start, offset)), n)
}

// A Wait is for a word that one rank will raise. The zero Wait is none.
type Wait struct {
	Word    *atomic.Uint64
	AtLeast uint64
	rank    int
}

// Announce comes before any wait that is more than a spin, and returns it as the engine needs it.
func (r *Ring) Announce(w Wait) engine.Condition {
	if own := &r.awaited[r.rank]; own.Load() != uint32(w.rank+1) {
		own.Store(uint32(w.rank + 1))
	}
	return engine.Condition{Word: w.Word, AtLeast: w.AtLeast, Blame: r.peers[w.rank : w.rank+1]}
}

// Withdraw may follow such a wait, and spares the other rank a look at this one's doorbell in each call.
func (r *Ring) Withdraw() { r.awaited[r.rank].Store(0) }

// wake follows a store that some of the ranks may be waiting for.
func (r *Ring) wake(ranks span) {
	goruntime.Inline(func() {
		if ranks.first == ranks.end {
			return
		}
		r.barrier.Add(1)
		for i := range r.awaited[ranks.first:ranks.end] {
			if r.awaited[ranks.first+i].Load() == uint32(r.rank+1) {
				r.engine.Wake(r.peers[ranks.first+i])
			}
		}
	})
}

// reserve makes sure of this call's slot, and returns the offset for n bytes of data, or else what to wait for first.
func (r *Ring) reserve(n int) (offset int, w Wait) {
	var needed uint64
	if slots := uint64(r.slots); r.number > r.cleared+slots {
		needed = (r.number - slots + slots/4 - 1) &^ (slots/4 - 1)
	}
	turns := n > inlineBytes && r.used+n > r.quarter
	if turns {
		needed = max(needed, r.lastUse[(r.using+1)&3])
	}
	if needed > r.cleared {
		w = r.clear(needed)
	}
	if w.Word != nil || n <= inlineBytes {
		return 0, w
	}
	if r.lastUse[0] == 0 {
		r.touchPayloadArea()
	}
	if turns {
		r.using, r.used = (r.using+1)&3, 0
	}
	offset, r.lastUse[r.using&3] = (1+r.slots)*slotBytes+r.using*r.quarter+r.used, r.number
	r.used += (n + cacheLine - 1) &^ (cacheLine - 1)
	return offset, w
}

// touchPayloadArea comes before its first use. A reader's first fault then maps many pages, where it would take one for each.
func (r *Ring) touchPayloadArea() {
	const page = 4096
	for offset := (1 + r.slots) * slotBytes; offset < r.partBytes(); offset += page {
		*(*byte)(unsafe.Add(r.part(r.rank), offset)) = 0
	}
}

// clear raises cleared to at least a call that each rank shows, or returns what to wait for first.
func (r *Ring) clear(needed uint64) Wait {
	least := r.number - 1
	for rank := range r.ranks {
		if rank == r.rank {
			continue
		}
		if least = min(least, r.finished(rank).Load()); least < needed {
			return Wait{r.finished(rank), needed, rank}
		}
	}
	r.cleared = least
	return Wait{}
}
