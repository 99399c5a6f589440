package coll

import (
	"fmt"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A form is a way to run a call. Calls of different forms do not match.
type form int

const (
	blockingForm form = iota
	nonblockingForm
	persistentForm
)

func (f form) String() string { return [...]string{"blocking", "nonblocking", "persistent"}[f] }

// A summary is one rank's arguments to a call, as they concern one peer.
type summary struct {
	kind, form, root, element int
	rank                      int // for the error's text
	bytes                     int // that pass from the sender to the receiver
}

// A mismatch is two summaries that disagree.
type mismatch struct {
	found            difference
	sender, receiver summary
}

type difference int

const (
	aboutCall difference = iota + 1
	aboutRoot
	aboutElement
	aboutSize
)

// A check is SLUICE_CHECK's work before one call. Every rank sends each peer its summary; then all agree
// on one mismatch, so that either every rank runs the call, or none does.
type check struct {
	call           *operation
	form           form
	stage          *operation
	stages         int
	sent, received []summary
	own, agreed    [1]mismatch
}

func newCheck(o *operation, f form) *check {
	c := &check{call: o, form: f, sent: make([]summary, o.peers()), received: make([]summary, o.peers())}
	for peer := range c.sent {
		c.sent[peer] = c.summary(o.bytesTo(peer))
	}
	c.stage = o.prelude(Alltoall(datatype.Values(c.sent), datatype.Values(c.received)))
	return c
}

func (c *check) summary(bytes int) summary {
	o := c.call
	rank := o.rank
	if o.inter() {
		rank = o.engine.Rank() // both groups have a rank 0
	}
	return summary{int(o.kind), int(c.form), o.root, o.op.Size, rank, bytes}
}

// run returns the request that holds the check up, or else its verdict.
func (c *check) run() (engine.Request, error) {
	for {
		if next := c.stage.run(); next != 0 {
			return next, nil
		}
		if err := c.stage.end(); err != nil {
			return 0, err
		}
		switch c.stages++; {
		case c.stages == 1:
			c.own[0] = c.findMismatch()
		case c.stages == 2 && c.call.inter():
			// An Allreduce between groups gives each only the other's mismatch, so one more sends it back.
			if c.own[0].found == 0 {
				c.own = c.agreed
			}
		default:
			return 0, c.agreed[0].err(c.call.inter())
		}
		own := datatype.Values(c.own[:])
		c.stage = c.call.prelude(Allreduce(own, datatype.Values(c.agreed[:]), Op{Size: own.Len, Func: firstMismatch{}}))
	}
}

// findMismatch returns this rank's most basic mismatch: other differences follow from a wrong call or root.
func (c *check) findMismatch() (worst mismatch) {
	for peer, theirs := range c.received {
		mine := c.summary(c.call.bytesFrom(peer))
		var found difference
		switch {
		case theirs.kind != mine.kind || theirs.form != mine.form:
			found = aboutCall
		case c.call.kind.rooted() && !c.call.rootsAgree(peer, theirs.root):
			found = aboutRoot
		case theirs.bytes != mine.bytes:
			found = aboutSize
		case theirs.element != mine.element && mine.bytes > 0:
			found = aboutElement
		default:
			continue
		}
		if worst.found == 0 || found < worst.found {
			worst = mismatch{found, theirs, mine}
		}
	}
	return worst
}

func (c *mismatch) err(inter bool) error {
	name := func(of summary) string {
		if inter {
			return fmt.Sprintf("world rank %d", of.rank)
		}
		return fmt.Sprintf("rank %d", of.rank)
	}
	s, r := c.sender, c.receiver
	switch c.found {
	case aboutCall:
		return fault.New(fault.Mismatch, "%s called %v %v, but %s called %v %v",
			name(r), form(r.form), kind(r.kind), name(s), form(s.form), kind(s.kind))
	case aboutRoot:
		return fault.New(fault.Mismatch, "%v: %s gave root %d, but %s gave root %d", kind(r.kind), name(r), r.root, name(s), s.root)
	case aboutElement:
		return fault.New(fault.Mismatch, "%v: %s has elements of %d bytes, but %s of %d",
			kind(r.kind), name(r), r.element, name(s), s.element)
	case aboutSize:
		return fault.New(fault.Mismatch, "%v: %s expects %d bytes from %s, which has %d for it",
			kind(r.kind), name(r), r.bytes, name(s), s.bytes)
	}
	return nil
}

func (b *builder) rootsAgree(peer, theirs int) bool {
	if !b.inter() {
		return b.root == theirs
	}
	// In the root's group, just the rank that the other group names says Root.
	answers := func(root, named, rank int) bool {
		return named >= 0 && (root == Root && named == rank || root == engine.ProcNull && named != rank)
	}
	return answers(b.root, theirs, b.rank) || answers(theirs, b.root, peer)
}

// bytesTo returns how much this rank has for a peer, and bytesFrom how much it expects of one.
func (b *builder) bytesTo(peer int) int {
	toRoot := b.kind == gather || b.kind == gatherv || b.kind == reduce
	switch {
	case b.kind.neighbor():
		return sumOver(b.neighbors.Destinations, peer, b.blockFor)
	case toRoot && peer != b.root, b.kind.rooted() && !toRoot && !b.isRoot(&b.geometry):
		return 0
	case b.kind.scatters() && !b.inter():
		return b.share(peer)
	}
	return b.blockFor(peer).len
}

func (b *builder) bytesFrom(peer int) int {
	fromRoot := b.kind == bcast || b.kind == scatter || b.kind == scatterv
	switch {
	case b.kind.neighbor():
		return sumOver(b.neighbors.Sources, peer, b.blockFrom)
	case fromRoot && peer != b.root, b.kind.rooted() && !fromRoot && !b.isRoot(&b.geometry):
		return 0
	case b.kind.scatters() && !b.inter():
		return b.share(b.rank)
	case b.kind == bcast || b.kind.reduces():
		return b.bytes
	}
	return b.blockFrom(peer).len
}

func sumOver(neighbors []int, peer int, block func(int) ref) (bytes int) {
	for i, neighbor := range neighbors {
		if neighbor == peer {
			bytes += block(i).len
		}
	}
	return bytes
}
