package face

import (
	"math/bits"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
)

// Programs make and free the same datatype, group or operation in every step, and a direct call cannot allocate.
// So a registry keeps such objects after they are freed, in a set-associative cache, and gives each a new handle
// when an equal one is asked for. An object enters the cache when it is made, where the runtime is at hand.
//
// Invariants, under the registry's lock:
//  1. An object in the cache keeps its slot, and so stays reachable. The slot and the spare name each other.
//  2. The slot of an idle spare has no handle, so the program's old one is invalid.
//  3. The cache never accounts for more than spareBytes.
const (
	spareSetBits = 6
	spareWays    = 8
	spareBytes   = 2 << 20
	largestSpare = spareBytes / 8
)

type spare struct {
	hash   hash
	handle Handle // its latest; 0 in an empty way
	bytes  int32
	idle   bool // it has been freed
}

type spares struct {
	ways  [spareWays << spareSetBits]spare
	bytes int
	hand  uint // goes round, and picks what to evict

	reuses atomic.Uint64 // so far. It is a clock, which tells one life of a spare from the next
}

// A hash sums up what an object was made from. Equal hashes prove nothing, so whoever takes a spare checks it.
type hash uint64

func (h hash) with(value int) hash { return hash(bits.RotateLeft64(uint64(h), 13)) + hash(value) }

func (h hash) withList(l List) hash {
	for i := range l.length {
		h = h.with(l.at(i).get())
	}
	return h
}

// firstWay is Fibonacci hashing.
func (h hash) firstWay() uint { return uint(h*0x9e3779b97f4a7c15>>(64-spareSetBits)) * spareWays }

// reuse returns an idle spare, or nil. The caller stores the new handle in it, and ends that if it does not suit.
// It may run in a direct call.
func (r *registry[T, P]) reuse(sum hash) (o *T, h Handle) {
	set := r.spares.ways[sum.firstWay():][:spareWays]
	r.mu.Lock()
	for i := range set {
		if s := &set[i]; s.hash == sum && s.idle {
			h = s.handle.next()
			s.handle, s.idle = h, false
			cacheline.Release64(&r.spares.reuses, r.spares.reuses.Load()+1)
			e := r.entry(h)
			cacheline.Release(&e.handle, uint32(h))
			o = e.object.Load()
			break
		}
	}
	r.mu.Unlock()
	return o, h
}

// keep enters an object that has just got its handle, and keeps about so many bytes reachable.
func (r *registry[T, P]) keep(h Handle, sum hash, bytes int) {
	if bytes > largestSpare {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.spares
	for ; s.bytes+bytes > spareBytes; s.hand++ {
		r.evict(s.hand % uint(len(s.ways)))
	}
	s.hand++
	first := sum.firstWay()
	way := first + s.hand%spareWays
	for i := first; i < first+spareWays; i++ {
		if s.ways[i].handle == 0 {
			way = i
			break
		}
	}
	r.evict(way)
	s.ways[way], r.entry(h).spare = spare{hash: sum, handle: h, bytes: int32(bytes)}, uint32(way+1)
	s.bytes += bytes
}

// forget takes an object that is in use out of the cache, because it no longer equals a new one.
func (r *registry[T, P]) forget(h Handle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if way := r.entry(h).spare; way != 0 {
		r.evict(uint(way - 1))
	}
}

func (r *registry[T, P]) evict(way uint) {
	s := &r.spares.ways[way]
	if s.handle == 0 {
		return
	}
	if r.entry(s.handle).spare = 0; s.idle {
		r.vacate(s.handle)
	}
	r.spares.bytes -= int(s.bytes)
	*s = spare{}
}
