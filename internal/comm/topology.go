package comm

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll"
)

// A topology never changes, so duplicates share it.
type topology interface {
	neighbors(rank int) *coll.Neighbors
}

// Topology returns the communicator's *Cartesian, *Graph or *DistGraph, or nil.
func (c *Comm) Topology() any { return c.topology }

// checkTopology is for a call that needs a kind of topology, which the communicator has or lacks.
func (c *Comm) checkTopology(has bool, kind string) error {
	if !has {
		return noTopology(kind)
	}
	return c.Err()
}

//go:noinline
func noTopology(kind string) error {
	return goruntime.NewError(func() error { return fault.New(fault.Topology, "the communicator has no %s topology", kind) })
}

// Neighbors returns the ranks that neighborhood collectives receive from and send to, in the order of their
// blocks. The caller must not change them.
func (c *Comm) Neighbors() (*coll.Neighbors, error) {
	if c.neighbors == nil {
		return nil, fault.New(fault.Topology, "the communicator has no Cartesian or graph topology")
	}
	return c.neighbors, c.Err()
}

func (c *Comm) setTopology(t topology) { c.topology, c.neighbors = t, t.neighbors(c.Rank()) }

// splitInto is Split with ranks in their old order, and a topology for the result.
func (c *Comm) splitInto(t topology, color int) (*Comm, error) {
	created, err := c.Split(color, 0)
	if created != nil {
		created.setTopology(t)
	}
	return created, err
}

func (c *Comm) rankAmongFirst(nodes int) (int, error) {
	if c.Rank() >= nodes {
		return Undefined, c.requireIntra()
	}
	return c.Rank(), c.requireIntra()
}

func checkNodes(what string, ranks []int, nodes int) error {
	for i, rank := range ranks {
		if rank < 0 || rank >= nodes {
			return fault.New(fault.Rank, "%s[%d] is %d; the graph has nodes 0 to %d", what, i, rank, nodes-1)
		}
	}
	return nil
}
