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
	id := queue.Head
	for tried := 0; id != 0; tried++ {
		if tried == scanned {
			return x.findDeep(queue, pattern)
		}
		n := At(x.pool, id)
		if pattern.Matches(n.Key) {
			break
		}
		id = n.Next(Order)
	}
	return id
}

func (x *Envelopes) findDeep(queue *List, pattern Key) slab.ID {
	shape := pattern.Shape()
	for id := x.unhashed(*queue, 1<<shape); id != 0; {
		n := At(x.pool, id)
		x.add(shape, id, n)
		id = n.Next(Order)
	}
	return x.oldest(pattern)
}
