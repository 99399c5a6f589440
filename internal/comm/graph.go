package comm

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll"
)

// A Graph topology is known whole to every rank. The neighbors of rank r end at Edges[Index[r]], and
// start where those of r-1 end.
type Graph struct{ Index, Edges []int }

// GraphCreate returns a communicator of the first len(index) ranks, which keep their numbers.
func (c *Comm) GraphCreate(index, edges []int) (*Comm, error) {
	rank, err := c.GraphMap(index, edges)
	if err != nil {
		return nil, err
	}
	return c.splitInto(&Graph{slices.Clone(index), slices.Clone(edges)}, min(rank, 0))
}

// GraphMap returns the rank that GraphCreate would give this process, or Undefined.
func (c *Comm) GraphMap(index, edges []int) (int, error) {
	if len(index) > c.Size() {
		return 0, fault.New(fault.Argument, "a graph of %d nodes needs more than the communicator's %d ranks", len(index), c.Size())
	}
	end := 0
	for node, next := range index {
		if next < end {
			return 0, fault.New(fault.Argument, "index[%d] is %d; it must be at least %d", node, next, end)
		}
		end = next
	}
	if end != len(edges) {
		return 0, fault.New(fault.Argument, "the index counts %d edges, and there are %d", end, len(edges))
	}
	if err := checkNodes("edges", edges, len(index)); err != nil {
		return 0, err
	}
	return c.rankAmongFirst(len(index))
}

// Graph returns the communicator's graph, which the caller must not change.
func (c *Comm) Graph() (*Graph, error) {
	t, ok := c.topology.(*Graph)
	return t, c.checkTopology(ok, "graph")
}

// Neighbors returns those of any rank. The caller must not change them.
func (g *Graph) Neighbors(rank int) ([]int, error) {
	if rank < 0 || rank >= len(g.Index) {
		return nil, goruntime.NewError(func() error { return fault.New(fault.Rank, "rank %d is outside a graph of %d", rank, len(g.Index)) })
	}
	return g.edgesOf(rank), nil
}

func (g *Graph) edgesOf(rank int) []int {
	if rank == 0 {
		return g.Edges[:g.Index[0]]
	}
	return g.Edges[g.Index[rank-1]:g.Index[rank]]
}

func (g *Graph) neighbors(rank int) *coll.Neighbors {
	return &coll.Neighbors{Sources: g.edgesOf(rank), Destinations: g.edgesOf(rank)}
}
