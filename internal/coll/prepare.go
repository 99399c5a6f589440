package coll

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// prepare checks a call's arguments, replaces InPlace by the memory that it stands for, and works
// out the sizes. Algorithms then need not tell the in-place forms apart, unless they overwrite input.
func (c *Call) prepare(g *geometry) error {
	if c.kind == barrier {
		return nil
	}
	if c.kind.rooted() {
		if err := c.checkRoot(g); err != nil || c.root == engine.ProcNull {
			return err
		}
	}
	var err error
	switch {
	case c.kind.reduces():
		err = c.prepareReduction(g)
	case c.kind.neighbor():
		err = c.prepareNeighbor()
	case c.kind == bcast:
		c.bytes = c.in.Len
	case c.kind == alltoall || c.kind == alltoallv:
		err = c.prepareAlltoall(g)
	case c.kind == scatter || c.kind == scatterv:
		c.inBlock, err = c.prepareBlocks(g, &c.out, &c.in, c.ins)
	default:
		c.outBlock, err = c.prepareBlocks(g, &c.in, &c.out, c.outs)
	}
	if err == nil && c.in.Len|c.out.Len < 0 {
		return c.notInPlace()
	}
	return err
}

func (c *Call) notInPlace() error {
	return fault.New(fault.Buffer, "%v: this buffer cannot be in place at this rank", c.kind)
}

func (c *Call) checkRoot(g *geometry) error {
	switch {
	case c.root >= 0 && c.root < g.peers():
		return nil
	case !g.inter():
		return fault.New(fault.Root, "%v: root is %d; the ranks are 0 to %d", c.kind, c.root, g.size-1)
	case c.root == Root || c.root == engine.ProcNull:
		return nil
	}
	return fault.New(fault.Root, "%v: root is %d; allowed are the remote ranks 0 to %d, Root and ProcNull",
		c.kind, c.root, g.remote-1)
}

// isRoot says whether this rank is the root of a rooted call.
func (c *Call) isRoot(g *geometry) bool {
	return c.root == Root || c.root == g.rank && !g.inter()
}

// blockOf checks one side of a call that has a block for each of n ranks: parts in a v form, or else
// whole. It returns the length of a block of whole.
func (c *Call) blockOf(whole datatype.Buffer, parts []datatype.Buffer, n int, uneven bool) (int, error) {
	switch {
	case uneven && len(parts) != n:
		return 0, fault.New(fault.Count, "%v: %d buffers for %d ranks; give one for each", c.kind, len(parts), n)
	case uneven || n == 0:
		return 0, nil
	case whole.Len < 0:
		return 0, c.notInPlace()
	case whole.Len%n != 0:
		return 0, fault.New(fault.Count, "%v: %d bytes do not make %d equal blocks", c.kind, whole.Len, n)
	}
	return whole.Len / n, nil
}

// prepareBlocks serves the gathers and scatters, where one side is a rank's own block and the other
// is everyone's.
func (c *Call) prepareBlocks(g *geometry, own, whole *datatype.Buffer, parts []datatype.Buffer) (int, error) {
	regular := kinds[c.kind].regular
	if c.kind.rooted() && !c.isRoot(g) {
		*whole = datatype.Buffer{}
		if regular {
			c.bytes = own.Len
		}
		return 0, nil
	}
	block, err := c.blockOf(*whole, parts, g.peers(), !regular)
	if err != nil || g.inter() {
		if c.root == Root {
			*own = datatype.Buffer{}
		}
		return block, err
	}
	var place datatype.Buffer
	if regular {
		place, c.bytes = whole.Slice(g.rank*block, block), block
	} else {
		place = parts[g.rank]
	}
	if c.kind == allgatherv {
		for _, part := range parts {
			c.bytes = max(c.bytes, part.Len)
		}
	}
	if own.Len < 0 {
		*own = place
	}
	return block, c.checkOwnBlock(own.Len, place.Len)
}

func (c *Call) checkOwnBlock(one, other int) error {
	if one == other {
		return nil
	}
	return fault.New(fault.Count, "%v: this rank's own block has %d bytes on one side and %d on the other; they must be equal",
		c.kind, one, other)
}

func (c *Call) prepareAlltoall(g *geometry) (err error) {
	uneven := c.kind == alltoallv
	if c.inPlace = c.in.Len < 0; c.inPlace {
		if g.inter() {
			return c.notInPlace()
		}
		c.in, c.ins = c.out, c.outs
	}
	if c.inBlock, err = c.blockOf(c.in, c.ins, g.peers(), uneven); err != nil {
		return err
	}
	if c.outBlock, err = c.blockOf(c.out, c.outs, g.peers(), uneven); err != nil || g.inter() {
		return err
	}
	if uneven {
		return c.checkOwnBlock(c.ins[g.rank].Len, c.outs[g.rank].Len)
	}
	c.bytes, c.inPlace = c.inBlock, c.in.Base == c.out.Base
	return c.checkOwnBlock(c.inBlock, c.outBlock)
}

func (c *Call) prepareNeighbor() (err error) {
	if c.neighbors == nil {
		return fault.New(fault.Topology, "%v: the communicator has no topology", c.kind)
	}
	uneven := c.kind == neighborAllgatherv || c.kind == neighborAlltoallv
	if c.kind == neighborAlltoall || c.kind == neighborAlltoallv {
		if c.inBlock, err = c.blockOf(c.in, c.ins, len(c.neighbors.Destinations), uneven); err != nil {
			return err
		}
	}
	c.outBlock, err = c.blockOf(c.out, c.outs, len(c.neighbors.Sources), uneven)
	return err
}

func (c *Call) prepareReduction(g *geometry) error {
	if g.inter() && c.kind.scans() {
		return fault.New(fault.Comm, "%v needs an intracommunicator", c.kind)
	}
	receives := c.kind != reduce || c.isRoot(g)
	whole := c.in.Len < 0
	switch {
	case c.root == Root:
		c.in = c.out // only its length is used
	case whole && (g.inter() || !receives):
		return c.notInPlace()
	case whole:
		c.in = c.out
	}
	if !receives || c.kind == exscan && g.rank == 0 {
		c.out, receives = datatype.Buffer{}, false
	}
	if c.in.Len|c.out.Len < 0 {
		return c.notInPlace()
	}
	c.bytes, c.inPlace = c.in.Len, c.in.Base == c.out.Base
	if c.bytes > 0 && (c.op.Func == nil || c.op.Size <= 0) {
		return fault.New(fault.Op, "%v: no operation was given", c.kind)
	}
	if c.bytes > 0 && c.bytes%c.op.Size != 0 {
		return fault.New(fault.Count, "%v: %d bytes are no whole number of %d-byte elements", c.kind, c.bytes, c.op.Size)
	}
	want := c.bytes
	if c.kind.scatters() {
		var err error
		if want, err = c.prepareShares(g); err != nil {
			return err
		}
		if whole {
			c.out = c.out.Slice(0, want)
		}
	}
	if receives && c.out.Len != want {
		return fault.New(fault.Count, "%v: the result has %d bytes, but its buffer has %d", c.kind, want, c.out.Len)
	}
	return nil
}

// prepareShares checks how a reduce-scatter divides its result, and returns this rank's share.
func (c *Call) prepareShares(g *geometry) (int, error) {
	elements := c.bytes / max(c.op.Size, 1)
	if c.kind == reduceScatterBlock {
		if elements%g.size != 0 {
			return 0, fault.New(fault.Count, "%v: %d elements do not make %d equal blocks", c.kind, elements, g.size)
		}
		c.inBlock = c.bytes / g.size
		return c.inBlock, nil
	}
	if len(c.counts) != g.size {
		return 0, fault.New(fault.Count, "%v: %d counts for %d ranks; give one for each", c.kind, len(c.counts), g.size)
	}
	total := 0
	for i, count := range c.counts {
		if count < 0 || c.op.Size > 0 && count > elements {
			return 0, fault.New(fault.Count, "%v: count %d is %d; allowed are 0 to %d", c.kind, i, count, elements)
		}
		total += count
	}
	if total*c.op.Size != c.bytes {
		return 0, fault.New(fault.Count, "%v: the counts add up to %d, but the input has %d elements", c.kind, total, elements)
	}
	return c.share(g.rank), nil
}

// share returns the bytes that a rank gets from a reduce-scatter.
func (c *Call) share(rank int) int {
	if c.kind == reduceScatter {
		return c.counts[rank] * c.op.Size
	}
	return c.inBlock
}
