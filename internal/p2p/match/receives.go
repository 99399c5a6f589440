package match

import (
	"math/bits"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// Receives is the queue of posted receives. It finds the oldest one that matches an envelope.
// In the table, a receive is filed once, under its own pattern.
type Receives struct {
	table
	List
	seq    uint64 // of the newest receive
	hashed uint64 // every receive up to this Seq is in the table
	shapes uint8  // a bit for each shape of pattern that has been in the table since it was last empty
}

// NewReceives returns an empty queue of the pool's records.
func NewReceives(pool *slab.Pool, memory *slab.Memory) Receives {
	return Receives{table: table{pool: pool, memory: memory}}
}

// NewProbes returns such a queue for blocked probes. They share the pool, and no Seq of theirs is a receive's.
func NewProbes(pool *slab.Pool, memory *slab.Memory) Receives {
	q := NewReceives(pool, memory)
	q.seq = 1 << 63
	return q
}

// Add appends a receive, whose node holds its pattern.
func (q *Receives) Add(id slab.ID, n *Node) {
	q.seq++
	n.Seq, n.hashed = q.seq, 0
	q.Push(q.pool, Order, id, n)
}

// Remove takes a receive out.
func (q *Receives) Remove(n *Node) {
	n.Seq = 0
	q.List.Remove(q.pool, Order, n)
	if n.hashed != 0 {
		q.remove(n)
	}
}

// Oldest returns the first receive if DropBefore may be used, which is while none is in the table. Otherwise it is zero.
func (q *Receives) Oldest() slab.ID {
	if q.used != 0 {
		return 0
	}
	return q.Head
}

// DropBefore takes out all that is older than a receive, or all if that is zero. The caller has zeroed their Seq.
func (q *Receives) DropBefore(id slab.ID) {
	if q.Head = id; id == 0 {
		q.Tail = 0
	} else {
		At(q.pool, id).links[Order].prev = 0
	}
}

// Take is Find and Remove. It is inlined as far as the oldest receive.
func (q *Receives) Take(envelope Key) (id slab.ID) {
	goruntime.Inline(func() {
		if id = q.Head; id == 0 {
			return
		}
		if n := At(q.pool, id); n.hashed == 0 && n.Matches(envelope) {
			n.Seq = 0
			q.DropBefore(n.Next(Order))
		} else {
			id, _ = q.search(envelope, true)
		}
	})
	return id
}

// Find returns the oldest receive that matches the envelope and its node, or zero.
func (q *Receives) Find(envelope Key) (slab.ID, *Node) { return q.search(envelope, false) }

// search takes the receive out if asked, since that is cheaper while its bucket is at hand.
func (q *Receives) search(envelope Key, take bool) (slab.ID, *Node) {
	if !q.busy() {
		id, pool := q.Head, q.pool
		for left := scanned; id != 0 && left > 0; left-- {
			n := At(pool, id)
			if n.Matches(envelope) {
				if take {
					q.Remove(n)
				}
				return id, n
			}
			id = n.Next(Order)
		}
		if id == 0 {
			return 0, nil
		}
	}
	if q.hashed != q.seq {
		q.hash()
	}
	if q.shapes != 1<<exact {
		envelope = q.oldestPattern(envelope)
	}
	b, i := q.slot(envelope)
	id := b.Head
	if id == 0 {
		return 0, nil
	}
	n := At(q.pool, id)
	if take {
		n.Seq, n.hashed = 0, 0
		q.List.Remove(q.pool, Order, n)
		if id == b.Tail {
			q.vacate(b, i)
		} else {
			b.Remove(q.pool, Chain(exact), n)
		}
	}
	return id, n
}

// hash files the rest of the queue.
func (q *Receives) hash() {
	if q.used == 0 {
		q.shapes = 0
	}
	q.shapes |= q.add(q.unhashed(q.List, exact), exact)
	q.hashed = q.seq
}

// oldestPattern returns the pattern of the oldest receive in the table that matches the envelope, if any does.
func (q *Receives) oldestPattern(envelope Key) Key {
	oldest, seq := envelope, ^uint64(0)
	for shapes := q.shapes; shapes != 0; shapes &= shapes - 1 {
		b, _ := q.slot(envelope.As(Shape(bits.TrailingZeros8(shapes))))
		if b.Head != 0 && At(q.pool, b.Head).Seq < seq {
			oldest, seq = b.key, At(q.pool, b.Head).Seq
		}
	}
	return oldest
}

// After returns the oldest receive that is newer than seq, or zero. It walks back from the newest.
func (q *Receives) After(seq uint64) slab.ID {
	if q.Head == 0 || At(q.pool, q.Head).Seq > seq {
		return q.Head
	}
	var first slab.ID
	for id := q.Tail; id != 0; {
		n := At(q.pool, id)
		if n.Seq <= seq {
			break
		}
		first, id = id, n.links[Order].prev
	}
	return first
}
