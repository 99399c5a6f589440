package match

import "github.com/sluice-mpi/sluice/internal/base/slab"

// Receives is the queue of posted receives. It finds the oldest one that matches an envelope.
type Receives struct {
	table
	List
	seq     uint64
	byShape [Shapes]int // hashed receives
}

// NewReceives returns an empty queue of the pool's records.
func NewReceives(pool *slab.Pool, memory *slab.Memory) Receives {
	return Receives{table: table{pool: pool, memory: memory}}
}

// Add appends a receive, whose node holds its pattern.
func (q *Receives) Add(id slab.ID, n *Node) {
	q.seq++
	n.Seq, n.hashed = q.seq, 0
	q.Push(q.pool, Order, id, n)
}

// Remove takes a receive out.
func (q *Receives) Remove(n *Node) {
	q.List.Remove(q.pool, Order, n)
	n.Seq = 0
	if n.hashed != 0 {
		q.byShape[n.Shape()]--
		q.remove(n)
	}
}

// Plain reports whether no receive is hashed.
func (q *Receives) Plain() bool { return q.used == 0 }

// DropBefore takes out all of a plain queue that is older than a receive, or all if that is zero.
// The caller has zeroed their Seq.
func (q *Receives) DropBefore(id slab.ID) {
	if q.Head = id; id == 0 {
		q.Tail = 0
	} else {
		At(q.pool, id).links[Order].prev = 0
	}
}

// Find returns the oldest receive that matches the envelope and its node, or zero.
func (q *Receives) Find(envelope Key) (slab.ID, *Node) {
	for id, tried := q.Head, 0; id != 0; tried++ {
		if tried == scanned {
			return q.findDeep(envelope)
		}
		n := At(q.pool, id)
		if n.Matches(envelope) {
			return id, n
		}
		id = n.Next(Order)
	}
	return 0, nil
}

func (q *Receives) findDeep(envelope Key) (oldest slab.ID, node *Node) {
	for id := q.unhashed(q.List, 1<<Shapes-1); id != 0; {
		n := At(q.pool, id)
		q.byShape[n.Shape()]++
		q.add(n.Shape(), id, n)
		id = n.Next(Order)
	}
	for shape := range Shapes {
		if q.byShape[shape] == 0 {
			continue
		}
		if id := q.oldest(envelope.As(shape)); id != 0 && (oldest == 0 || At(q.pool, id).Seq < node.Seq) {
			oldest, node = id, At(q.pool, id)
		}
	}
	return oldest, node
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
