// Package match holds the queues in which messages and receives wait for each other.
//
// A queue is a list in order of age. A search first reads the few oldest entries, which settles it for a program
// that receives in about the order of sending. Only a search that goes deeper puts the entries in a hash table, so
// the cost for each message does not grow with the depth. Searches then go straight to the table until it is nearly
// empty. All but Trim works in a direct call.
//
// There is no I/O, clock or lock here. Entries are records of a slab.Pool that begin with a Node.
package match

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// Any, as a Key's Source or Tag, makes the key a pattern that matches every value there.
const Any = -1

// A Key is a message's envelope, or a receive's pattern.
type Key struct {
	Context     uint32
	Source, Tag int32
}

// Matches reports whether the pattern k accepts the envelope.
func (k Key) Matches(envelope Key) bool {
	return (k.Tag == envelope.Tag || k.Tag == Any) &&
		(k.Source == envelope.Source || k.Source == Any) &&
		k.Context == envelope.Context
}

// A Shape says which fields of a pattern are wildcards.
type Shape uint8

// The shapes are sums of these.
const (
	AnyTag Shape = 1 << iota
	AnySource
	Shapes // how many there are

	exact Shape = 0
)

// Shape returns the shape of a pattern.
func (k Key) Shape() Shape { return Shape(uint32(k.Tag)>>31 | uint32(k.Source)>>31<<1) }

// As returns the one pattern of the given shape that matches the envelope k.
func (k Key) As(shape Shape) Key {
	k.Tag |= -int32(shape & AnyTag)
	k.Source |= -int32(shape & AnySource >> 1)
	return k
}

// Hash spreads keys over 32 bits; the high ones are the best mixed. Multiples of the golden ratio keep apart, so
// consecutive tags do not collide. The source is scrambled first, since programs derive tags from ranks.
func (k Key) Hash() uint32 {
	const golden = 0x9e3779b9
	h := uint32(k.Source)*0x6a09e667 + k.Context*0x3b67ae85
	return ((h ^ h>>16) + uint32(k.Tag)) * golden
}

// A Node is the part of a record that queues use. It is in one queue at a time.
type Node struct {
	Key
	hashed uint8 // a bit for each shape under which it is in a table; see table.add
	Marks  uint8 // for the queue's owner
	links  [Shapes + 1]link
	Seq    uint64 // the age of a posted receive or a blocked probe; zero in any other record
}

type link struct{ prev, next slab.ID }

// At returns the node of a record.
func At(pool *slab.Pool, id slab.ID) *Node { return (*Node)(pool.At(id)) }

// A Chain picks which of a node's links a List runs through. Chains below Order are the shapes'.
type Chain uint8

const (
	// Order is the chain of a queue, and of any list whose records are in no queue.
	Order = Chain(Shapes)
	// Extra and Spare are free in a queue that is never searched with a wildcard source.
	Extra = Chain(AnySource)
	Spare = Chain(AnySource + AnyTag)
)

// Next returns the record after this one in its list, or zero.
func (n *Node) Next(c Chain) slab.ID { return n.links[c].next }

// Previous returns the one before it.
func (n *Node) Previous(c Chain) slab.ID { return n.links[c].prev }

// A List is a doubly linked list of records. The zero value is empty.
type List struct{ Head, Tail slab.ID }

// Push appends the record id, whose node is n.
func (l *List) Push(pool *slab.Pool, c Chain, id slab.ID, n *Node) {
	goruntime.Inline(func() {
		tail := l.Tail
		n.links[c], l.Tail = link{prev: tail}, id
		if tail == 0 {
			l.Head = id
		} else {
			At(pool, tail).links[c].next = id
		}
	})
}

// PushFront prepends the record id, whose node is n.
func (l *List) PushFront(pool *slab.Pool, c Chain, id slab.ID, n *Node) {
	n.links[c] = link{next: l.Head}
	if l.Head == 0 {
		l.Tail = id
	} else {
		At(pool, l.Head).links[c].prev = id
	}
	l.Head = id
}

// Remove unlinks a node that is in the list.
func (l *List) Remove(pool *slab.Pool, c Chain, n *Node) {
	goruntime.Inline(func() {
		at := n.links[c]
		if at.prev == 0 {
			l.Head = at.next
		} else {
			At(pool, at.prev).links[c].next = at.next
		}
		if at.next == 0 {
			l.Tail = at.prev
		} else {
			At(pool, at.next).links[c].prev = at.prev
		}
	})
}
