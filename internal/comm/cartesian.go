package comm

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Cartesian topology lays the ranks out on a grid, with the last dimension varying fastest.
type Cartesian struct {
	Dims     []int
	Periodic []bool
}

// CartCreate returns a communicator of the first ranks that fill the grid. Ranks keep their numbers.
func (c *Comm) CartCreate(dims []int, periodic []bool) (*Comm, error) {
	if len(periodic) != len(dims) {
		return nil, fault.New(fault.Dims, "%d dimensions need as many periodic flags, not %d", len(dims), len(periodic))
	}
	rank, err := c.CartMap(dims)
	if err != nil {
		return nil, err
	}
	return c.splitInto(&Cartesian{slices.Clone(dims), slices.Clone(periodic)}, min(rank, 0))
}

// CartMap returns the rank that CartCreate would give this process, or Undefined.
func (c *Comm) CartMap(dims []int) (int, error) {
	nodes := 1
	for i, extent := range dims {
		if extent < 1 {
			return 0, fault.New(fault.Dims, "dimension %d is %d; it must be at least 1", i, extent)
		}
		if extent > c.Size()/nodes {
			return 0, fault.New(fault.Argument, "a grid of %v needs more than the communicator's %d ranks", dims, c.Size())
		}
		nodes *= extent
	}
	return c.rankAmongFirst(nodes)
}

// Cartesian returns the communicator's grid, which the caller must not change.
func (c *Comm) Cartesian() (*Cartesian, error) { return topologyOf[*Cartesian](c, "Cartesian") }

// CartSub splits a grid into grids of the dimensions that remain.
func (c *Comm) CartSub(remain []bool) (*Comm, error) {
	grid, err := c.Cartesian()
	if err != nil {
		return nil, err
	}
	if len(remain) != len(grid.Dims) {
		return nil, fault.New(fault.Dims, "%d flags for a grid of %d dimensions", len(remain), len(grid.Dims))
	}
	sub, color := &Cartesian{}, 0
	for i, coord := range grid.coords(c.Rank()) {
		if remain[i] {
			sub.Dims, sub.Periodic = append(sub.Dims, grid.Dims[i]), append(sub.Periodic, grid.Periodic[i])
		} else {
			color = color*grid.Dims[i] + coord
		}
	}
	return c.splitInto(sub, color)
}

func (g *Cartesian) nodes() int { return product(g.Dims) }

func product(extents []int) int {
	n := 1
	for _, extent := range extents {
		n *= extent
	}
	return n
}

// Coords returns the place of a rank on the grid.
func (g *Cartesian) Coords(rank int) ([]int, error) {
	if rank < 0 || rank >= g.nodes() {
		return nil, fault.New(fault.Rank, "rank %d is outside a grid of %d", rank, g.nodes())
	}
	return g.coords(rank), nil
}

func (g *Cartesian) coords(rank int) []int {
	coords := make([]int, len(g.Dims))
	for i, extent := range slices.Backward(g.Dims) {
		coords[i], rank = rank%extent, rank/extent
	}
	return coords
}

// Rank returns the rank at a place. Coordinates wrap round in periodic dimensions.
func (g *Cartesian) Rank(coords []int) (int, error) {
	if len(coords) != len(g.Dims) {
		return 0, fault.New(fault.Dims, "%d coordinates for a grid of %d dimensions", len(coords), len(g.Dims))
	}
	rank := 0
	for i, coord := range coords {
		wrapped, ok := g.wrap(i, coord)
		if !ok {
			return 0, fault.New(fault.Argument, "coordinate %d is %d; that dimension is not periodic and runs from 0 to %d",
				i, coord, g.Dims[i]-1)
		}
		rank = rank*g.Dims[i] + wrapped
	}
	return rank, nil
}

func (g *Cartesian) wrap(dim, coord int) (int, bool) {
	extent := g.Dims[dim]
	wrapped := (coord%extent + extent) % extent
	return wrapped, g.Periodic[dim] || wrapped == coord
}

// Shift returns the ranks that lie distance before and after a rank along one dimension: ProcNull past an edge.
func (g *Cartesian) Shift(rank, dim, distance int) (source, dest int, err error) {
	if dim < 0 || dim >= len(g.Dims) {
		return 0, 0, fault.New(fault.Dims, "there is no dimension %d in a grid of %d", dim, len(g.Dims))
	}
	if g.Periodic[dim] {
		distance %= g.Dims[dim] // so that no sum overflows
	}
	return g.step(rank, dim, -distance), g.step(rank, dim, distance), nil
}

func (g *Cartesian) step(rank, dim, distance int) int {
	stride := product(g.Dims[dim+1:])
	from := rank / stride % g.Dims[dim]
	to, ok := g.wrap(dim, from+distance)
	if !ok {
		return engine.ProcNull
	}
	return rank + (to-from)*stride
}

func (g *Cartesian) neighbors(rank int) *coll.Neighbors {
	var ranks []int
	for dim := range g.Dims {
		ranks = append(ranks, g.step(rank, dim, -1), g.step(rank, dim, 1))
	}
	return &coll.Neighbors{Sources: ranks, Destinations: ranks, Cartesian: true}
}
