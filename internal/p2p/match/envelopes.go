package match

import "github.com/sluice-mpi/sluice/internal/base/slab"

// Envelopes finds the oldest message that a pattern matches. It serves any number of queues, each a List,
// provided that no pattern it is asked for matches messages in two of them.
type Envelopes struct{ table }

// NewEnvelopes returns an index for queues of the pool's records.
func NewEnvelopes(pool *slab.Pool, memory *slab.Memory) Envelopes {
	return Envelopes{table{pool: pool, memory: memory}}
}

// Add appends a message, whose node holds its envelope, to a queue.
func (x *Envelopes) Add(queue *List, id slab.ID, n *Node) {
	n.hashed = 0
	queue.Push(x.pool, Order, id, n)
}

// Remove takes a message out of its queue.
func (x *Envelopes) Remove(queue *List, n *Node) {
	queue.Remove(x.pool, Order, n)
	if n.hashed != 0 {
		x.remove(n)
	}
}

// Find returns the oldest message of the queue that the pattern matches, or zero.
func (x *Envelopes) Find(queue *List, pattern Key) slab.ID {
	left := scanned
	if x.busy() {
		left = 1
	}
	id, pool := queue.Head, x.pool
	for ; id != 0 && left > 0; left-- {
		n := At(pool, id)
		if pattern.Matches(n.Key) {
			return id
		}
		id = n.Next(Order)
	}
	if id == 0 {
		return 0
	}
	if shape := pattern.Shape(); At(pool, queue.Tail).hashed&(1<<(shape%Shapes)) == 0 {
		x.add(x.unhashed(*queue, shape), shape)
	}
	b, _ := x.slot(pattern)
	return b.Head
}
