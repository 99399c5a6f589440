// Package match holds the queues in which messages and receives wait for each other.
//
// A queue is a list in order of age. A search first looks at the few oldest entries, which settles it for
// a program that receives in the order of sending. Only a search that goes deeper hashes the entries, each
// once for each shape of pattern in use, so the cost for each message does not grow with the depth.
//
// There is no I/O, clock or lock here. Entries are records of a slab.Pool that begin with a Node.
package match

import "github.com/sluice-mpi/sluice/internal/base/slab"

// Any, as a Key's Source or Tag, makes the key a pattern that matches every value there.
const Any = -1

// A Key is a message's envelope, or a receive's pattern.
type Key struct {
	Context     uint32
	Source, Tag int32
}

// Matches reports whether the pattern k accepts the envelope.
func (k Key) Matches(envelope Key) bool {
	return k.Context == envelope.Context &&
		(k.Source == envelope.Source || k.Source == Any) &&
		(k.Tag == envelope.Tag || k.Tag == Any)
}

// A Shape says which fields of a pattern are wildcards.
type Shape uint8

// The shapes are sums of these.
const (
	AnyTag Shape = 1 << iota
	AnySource
	Shapes // how many there are
)

// Shape returns the shape of a pattern.
func (k Key) Shape() Shape { return Shape(uint32(k.Tag)>>31 | uint32(k.Source)>>31<<1) }

// As returns the one pattern of the given shape that matches the envelope k.
func (k Key) As(shape Shape) Key {
	if shape&AnyTag != 0 {
		k.Tag = Any
	}
	if shape&AnySource != 0 {
		k.Source = Any
	}
	return k
}

// Hash spreads keys over 64 bits; the high ones are the best mixed.
func (k Key) Hash() uint64 {
	const golden = 0x9e3779b97f4a7c15
	h := (uint64(k.Context)<<32 | uint64(uint32(k.Source))) * golden
	return (h ^ h>>32 ^ uint64(uint32(k.Tag))) * golden
}

// A Node is the part of a record that queues use. It is in one queue at a time.
type Node struct {
	Key
	hashed uint8 // a bit for each shape under which it is in a table
	Marks  uint8 // for the queue's owner
	links  [Shapes + 1]link
	Seq    uint64 // a posted receive's age; zero in any other record
}

type link struct{ prev, next slab.ID }

// At returns the node of a record.
func At(pool *slab.Pool, id slab.ID) *Node { return (*Node)(pool.At(id)) }

// A Chain picks which of a node's links a List runs through. Chains below Order are the shapes'.
type Chain uint8

const (
	// Order is the chain of a queue, and of any list whose records are in no queue.
	Order = Chain(Shapes)
	// Spare is free in a queue that is never searched with a wildcard source.
	Spare = Chain(AnySource)
)

// Next returns the record after this one in its list, or zero.
func (n *Node) Next(c Chain) slab.ID { return n.links[c].next }

// A List is a doubly linked list of records. The zero value is empty.
type List struct{ Head, Tail slab.ID }

// Push appends the record id, whose node is n.
func (l *List) Push(pool *slab.Pool, c Chain, id slab.ID, n *Node) {
	n.links[c] = link{prev: l.Tail}
	if l.Tail == 0 {
		l.Head = id
	} else {
		At(pool, l.Tail).links[c].next = id
	}
	l.Tail = id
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
}
