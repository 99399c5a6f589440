package comm

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Cartesian topology lays the ranks out on a grid, with the last dimension varying fastest.
type Cartesian struct {
	Dims     []int
	Periodic []bool
	strides  []int // the ranks from one coordinate to the next
	nodes    int
}

func newCartesian(dims []int, periodic []bool) *Cartesian {
	g := &Cartesian{Dims: dims, Periodic: periodic, strides: make([]int, len(dims)), nodes: 1}
	for dim, extent := range slices.Backward(dims) {
		g.strides[dim], g.nodes = g.nodes, g.nodes*extent
	}
	return g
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
	return c.splitInto(newCartesian(slices.Clone(dims), slices.Clone(periodic)), min(rank, 0))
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
func (c *Comm) Cartesian() (*Cartesian, error) {
	t, ok := c.topology.(*Cartesian)
	return t, c.checkTopology(ok, "Cartesian")
}

// CartSub splits a grid into grids of the dimensions that remain.
func (c *Comm) CartSub(remain []bool) (*Comm, error) {
	grid, err := c.Cartesian()
	if err != nil {
		return nil, err
	}
	if len(remain) != len(grid.Dims) {
		return nil, fault.New(fault.Dims, "%d flags for a grid of %d dimensions", len(remain), len(grid.Dims))
	}
	var dims []int
	var periodic []bool
	color := 0
	for i, extent := range grid.Dims {
		if remain[i] {
			dims, periodic = append(dims, extent), append(periodic, grid.Periodic[i])
		} else {
			color = color*extent + grid.coord(c.Rank(), i)
		}
	}
	return c.splitInto(newCartesian(dims, periodic), color)
}

// CheckRank returns nil if the rank is on the grid.
func (g *Cartesian) CheckRank(rank int) error {
	if uint(rank) >= uint(g.nodes) {
		return g.outside(rank)
	}
	return nil
}

//go:noinline
func (g *Cartesian) outside(rank int) error {
	return goruntime.NewError(func() error { return fault.New(fault.Rank, "rank %d is outside a grid of %d", rank, g.nodes) })
}

// coord returns one coordinate of a rank on the grid. Ranks fit in 32 bits, in which a division is faster.
func (g *Cartesian) coord(rank, dim int) int {
	return int(uint32(rank) / uint32(g.strides[dim]) % uint32(g.Dims[dim]))
}

// Coords returns the place of a rank on the grid.
func (g *Cartesian) Coords(rank int) ([]int, error) {
	if err := g.CheckRank(rank); err != nil {
		return nil, err
	}
	coords := make([]int, len(g.Dims))
	PlaceOf(g, rank, coords)
	return coords, nil
}

// PlaceOf is Coords for a rank that is on the grid. It fills one coordinate for each dimension.
func PlaceOf[T int | int32](g *Cartesian, rank int, coords []T) {
	rest := uint32(rank)
	for dim := len(coords) - 1; dim >= 0; dim-- {
		if extent := uint32(g.Dims[dim]); rest < extent {
			coords[dim], rest = T(rest), 0
		} else {
			coords[dim], rest = T(rest%extent), rest/extent
		}
	}
}

// Rank returns the rank at a place. Coordinates wrap round in periodic dimensions.
func (g *Cartesian) Rank(coords []int) (int, error) {
	if len(coords) != len(g.Dims) {
		return 0, fault.New(fault.Dims, "%d coordinates for a grid of %d dimensions", len(coords), len(g.Dims))
	}
	return RankAt(g, coords)
}

// RankAt is Rank for exactly one coordinate in each dimension, as Go or C holds them.
func RankAt[T int | int32](g *Cartesian, coords []T) (int, error) {
	rank := 0
	for dim, coord := range coords {
		wrapped, ok := g.wrap(dim, int(coord))
		if !ok {
			return 0, g.offTheEdge(dim, int(coord))
		}
		rank += wrapped * g.strides[dim]
	}
	return rank, nil
}

//go:noinline
func (g *Cartesian) offTheEdge(dim, coord int) error {
	return goruntime.NewError(func() error {
		return fault.New(fault.Argument, "coordinate %d is %d; that dimension is not periodic and runs from 0 to %d",
			dim, coord, g.Dims[dim]-1)
	})
}

func (g *Cartesian) wrap(dim, coord int) (int, bool) {
	extent := g.Dims[dim]
	if uint(coord) < uint(extent) {
		return coord, true
	}
	if coord %= extent; coord < 0 {
		coord += extent
	}
	return coord, g.Periodic[dim]
}

// Shift returns the ranks that lie distance before and after a rank along one dimension: ProcNull past an edge.
func (g *Cartesian) Shift(rank, dim, distance int) (source, dest int, err error) {
	if dim < 0 || dim >= len(g.Dims) {
		return 0, 0, goruntime.NewError(func() error {
			return fault.New(fault.Dims, "there is no dimension %d in a grid of %d", dim, len(g.Dims))
		})
	}
	extent, stride, from, periodic := g.Dims[dim], g.strides[dim], g.coord(rank, dim), g.Periodic[dim]
	if periodic && (distance > extent || distance < -extent) {
		distance %= extent
	}
	step := func(to int) int {
		switch {
		case uint(to) < uint(extent):
		case !periodic:
			return engine.ProcNull
		case to < 0:
			to += extent
		default:
			to -= extent
		}
		return rank + (to-from)*stride
	}
	return step(from - distance), step(from + distance), nil
}

func (g *Cartesian) neighbors(rank int) *coll.Neighbors {
	var ranks []int
	for dim := range g.Dims {
		before, after, _ := g.Shift(rank, dim, 1)
		ranks = append(ranks, before, after)
	}
	return &coll.Neighbors{Sources: ranks, Destinations: ranks, Cartesian: true}
}
