package match

import (
	"math/bits"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// scanned is how many of the oldest entries a search reads before it turns to the table. Reading that many costs
// about as much as putting one in the table, finding it and taking it out.
const scanned = 6

const fewestBuckets = 128

// A table maps a pattern to the list of entries filed under it, oldest first, by linear probing. It is not a Go map
// because it has to work in a direct call, and its memory has to go back to the system after a burst.
//
// Invariant: the entries of a queue that are filed under a shape are older than those that are not.
type table struct {
	pool    *slab.Pool
	buckets []bucket
	used    int
	shift   uint8
	memory  *slab.Memory
}

// A bucket is vacant when its Head is zero.
type bucket struct {
	key Key
	List
}

// busy reports whether searches go to the table at once. A few entries that linger there do not make them.
func (t *table) busy() bool { return t.used > 3 }

func (t *table) home(key Key) int { return int(key.Hash() >> (t.shift % 32)) }

// slot returns key's bucket, or the vacant one where it belongs, and its index. The table has buckets.
func (t *table) slot(key Key) (b *bucket, i int) {
	goruntime.Inline(func() {
		for i = t.home(key); ; i = (i + 1) & (len(t.buckets) - 1) {
			if b = &t.buckets[i]; b.Head == 0 || b.key == key {
				return
			}
		}
	})
	return b, i
}

// add files the entries of a queue from id on, each under its key with the wildcards of a shape added.
// It returns a bit for each shape that those keys have.
func (t *table) add(id slab.ID, shape Shape) (shapes uint8) {
	chain := Chain(shape % Shapes)
	for id != 0 {
		if 2*t.used >= len(t.buckets) {
			t.grow()
		}
		n := At(t.pool, id)
		n.hashed |= 1 << chain
		key := n.As(shape)
		shapes |= 1 << (key.Shape() % Shapes)
		if b, _ := t.slot(key); b.Head == 0 {
			*b, n.links[chain] = bucket{key, List{id, id}}, link{}
			t.used++
		} else {
			b.Push(t.pool, chain, id, n)
		}
		id = n.Next(Order)
	}
	return shapes
}

// remove takes a node out from under every shape.
func (t *table) remove(n *Node) {
	for ; n.hashed != 0; n.hashed &= n.hashed - 1 {
		shape := Shape(bits.TrailingZeros8(n.hashed)) % Shapes
		if b, i := t.slot(n.As(shape)); b.Head == b.Tail {
			t.vacate(b, i)
		} else {
			b.Remove(t.pool, Chain(shape), n)
		}
	}
}

// vacate empties bucket b, whose index is i.
func (t *table) vacate(b *bucket, i int) {
	goruntime.Inline(func() {
		b.Head = 0
		if t.used--; t.buckets[(i+1)&(len(t.buckets)-1)].Head != 0 {
			t.closeGap(i)
		}
	})
}

// closeGap moves back the buckets that had been pushed past i, which is now vacant.
func (t *table) closeGap(i int) {
	mask := len(t.buckets) - 1
	for j := (i + 1) & mask; t.buckets[j].Head != 0; j = (j + 1) & mask {
		if (j-t.home(t.buckets[j].key))&mask >= (j-i)&mask {
			t.buckets[i], i = t.buckets[j], j
		}
	}
	t.buckets[i].Head = 0
}

// unhashed returns the oldest entry of a queue that is not filed under a shape, or zero. The queue is not empty.
func (t *table) unhashed(queue List, shape Shape) (oldest slab.ID) {
	bit := uint8(1) << (shape % Shapes)
	if At(t.pool, queue.Head).hashed&bit == 0 {
		return queue.Head
	}
	for id := queue.Tail; At(t.pool, id).hashed&bit == 0; id = At(t.pool, id).links[Order].prev {
		oldest = id
	}
	return oldest
}

//go:noinline
func (t *table) grow() {
	goruntime.Enter(func() { t.resize(max(fewestBuckets, 2*len(t.buckets))) })
}

func (t *table) resize(count int) {
	const size = int(unsafe.Sizeof(bucket{}))
	old := t.buckets
	t.buckets = unsafe.Slice((*bucket)(unsafe.Pointer(&t.memory.Map(count * size)[0])), count)
	t.shift = uint8(32 - bits.TrailingZeros(uint(count)))
	for _, b := range old {
		if b.Head != 0 {
			vacant, _ := t.slot(b.key)
			*vacant = b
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
