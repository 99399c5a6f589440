package match

import (
	"math/bits"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// scanned is how many of the oldest entries a search reads before it turns to the table.
const scanned = 4

const fewestBuckets = 128

// A table maps a pattern to the list of entries filed under it, by linear probing. It is not a Go map
// because its memory has to go back to the system after a burst.
type table struct {
	pool    *slab.Pool
	memory  *slab.Memory
	buckets []bucket
	shift   uint8
	used    int
	steps   int // buckets and entries visited, which tests hold to a budget
}

// A bucket is vacant when its list is empty.
type bucket struct {
	key Key
	List
}

func (t *table) home(key Key) int { return int(key.Hash() >> (t.shift % 64)) }

// slot returns the index of key's bucket, or of the vacant one where it belongs.
func (t *table) slot(key Key) int {
	i := t.home(key)
	for t.steps++; t.buckets[i].Head != 0 && t.buckets[i].key != key; t.steps++ {
		i = (i + 1) & (len(t.buckets) - 1)
	}
	return i
}

func (t *table) oldest(key Key) slab.ID {
	if t.used == 0 {
		return 0
	}
	return t.buckets[t.slot(key)].Head
}

func (t *table) add(shape Shape, id slab.ID, n *Node) {
	if 2*t.used >= len(t.buckets) {
		t.grow()
	}
	key := n.As(shape)
	b := &t.buckets[t.slot(key)]
	if b.Head == 0 {
		b.key = key
		t.used++
	}
	b.Push(t.pool, Chain(shape), id, n)
	n.hashed |= 1 << shape
}

// remove takes a node out from under every shape.
func (t *table) remove(n *Node) {
	for ; n.hashed != 0; n.hashed &= n.hashed - 1 {
		shape := Shape(bits.TrailingZeros8(n.hashed))
		i := t.slot(n.As(shape))
		if t.buckets[i].Remove(t.pool, Chain(shape), n); t.buckets[i].Head == 0 {
			t.vacate(i)
		}
	}
}

// vacate closes the gap at i by moving back the buckets that had been pushed past it.
func (t *table) vacate(i int) {
	mask := len(t.buckets) - 1
	for j := (i + 1) & mask; t.buckets[j].Head != 0; j = (j + 1) & mask {
		if (j-t.home(t.buckets[j].key))&mask >= (j-i)&mask {
			t.buckets[i], i = t.buckets[j], j
		}
	}
	t.buckets[i].List = List{}
	t.used--
}

// unhashed returns the oldest entry of a list that has none of the bits. Such entries are all at its end.
func (t *table) unhashed(l List, shapes uint8) slab.ID {
	var first slab.ID
	for id := l.Tail; id != 0; t.steps++ {
		n := At(t.pool, id)
		if n.hashed&shapes != 0 {
			break
		}
		first, id = id, n.links[Order].prev
	}
	return first
}

//go:noinline
func (t *table) grow() {
	goruntime.Enter(func() { t.resize(max(fewestBuckets, 2*len(t.buckets))) })
}

func (t *table) resize(count int) {
	const size = int(unsafe.Sizeof(bucket{}))
	old := t.buckets
	t.buckets = unsafe.Slice((*bucket)(unsafe.Pointer(&t.memory.Map(count * size)[0])), count)
	t.shift = uint8(64 - bits.TrailingZeros(uint(count)))
	for _, b := range old {
		if b.Head != 0 {
			t.buckets[t.slot(b.key)] = b
		}
	}
	if old != nil {
		t.memory.Unmap(unsafe.Slice((*byte)(unsafe.Pointer(&old[0])), len(old)*size))
	}
}

// Trim shrinks a table that is mostly vacant, and reports whether it could shrink further.
func (t *table) Trim() bool {
	if fit := max(fewestBuckets, 4<<bits.Len(uint(t.used))); fit < len(t.buckets) {
		t.resize(fit)
	}
	return len(t.buckets) > fewestBuckets
}
