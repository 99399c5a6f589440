package face

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/comm"
)

// No topology renumbers the ranks, so every call ignores reorder.

func (c *Comm) topologyKind() int {
	switch c.Topology().(type) {
	case *comm.Cartesian:
		return abi.cart
	case *comm.Graph:
		return abi.graph
	case *comm.DistGraph:
		return abi.distGraph
	}
	return undefined
}

func TopoTest(c *Comm) (int, error) { return c.topologyKind(), nil }

func DimsCreate(nodes, n int, into Array) error {
	if n < 0 {
		return blame("ndims", fault.New(fault.Dims, "it is %d, and must not be negative", n))
	}
	dims, err := into.ints(n)
	if err != nil {
		return blame("dims", err)
	}
	if err := comm.DimsCreate(nodes, dims); err != nil {
		if nodes <= 0 {
			return blame("nnodes", err)
		}
		return blame("dims", err)
	}
	return into.put(dims)
}

func truths(flags []int) []bool {
	values := make([]bool, len(flags))
	for i, f := range flags {
		values[i] = f != 0
	}
	return values
}

// putUpTo stores the first of the values in the array called name, which has that much room.
func (a Array) putUpTo(room int, values []int, name string) error {
	n := min(room, len(values))
	if !a.holds(n) {
		return blame(name, badArray(n))
	}
	for i, value := range values[:n] {
		a.setInt32(i, value)
	}
	return nil
}

func CartCreate(c *Comm, _ int, dims, periods []int, _ bool) (*Comm, error) {
	if _, err := CartMap(c, 0, dims, nil); err != nil {
		return nil, err
	}
	return c.child(c.CartCreate(dims, truths(periods)))
}

func CartMap(c *Comm, _ int, dims, _ []int) (int, error) {
	rank, err := c.CartMap(dims)
	if !c.IsInter() {
		err = blame("dims", err)
	}
	return rank, err
}

func CartSub(c *Comm, remain Array) (*Comm, error) {
	grid, err := c.Cartesian()
	if err != nil {
		return nil, blame("comm", err)
	}
	flags, err := remain.ints(len(grid.Dims))
	if err != nil {
		return nil, blame("remain_dims", err)
	}
	return c.child(c.CartSub(truths(flags)))
}

func CartRank(c *Comm, coords Array) (int, error) {
	grid, err := c.Cartesian()
	if err != nil {
		return 0, blame("comm", err)
	}
	if !coords.holds(len(grid.Dims)) {
		return 0, blame("coords", errNullArray)
	}
	rank, err := comm.RankAt(grid, coords.int32s(len(grid.Dims)))
	return rank, blame("coords", err)
}

func CartdimGet(c *Comm) (int, error) {
	grid, err := c.Cartesian()
	if err != nil {
		return 0, blame("comm", err)
	}
	return len(grid.Dims), nil
}

func tooFewDims(room int, grid *comm.Cartesian) error {
	return goruntime.NewError(func() error {
		return blame("maxdims", fault.New(fault.Argument, "it is %d, and the grid has %d dimensions", room, len(grid.Dims)))
	})
}

func CartGet(c *Comm, room int, dims, periods, coords Array) error {
	grid, err := c.Cartesian()
	switch {
	case err != nil:
		return blame("comm", err)
	case room < len(grid.Dims):
		return tooFewDims(room, grid)
	case !dims.holds(len(grid.Dims)):
		return blame("dims", errNullArray)
	case !periods.holds(len(grid.Dims)):
		return blame("periods", errNullArray)
	case !coords.holds(len(grid.Dims)):
		return blame("coords", errNullArray)
	}
	for dim, extent := range grid.Dims {
		dims.setInt32(dim, extent)
		periods.setInt32(dim, flag(grid.Periodic[dim]))
	}
	comm.PlaceOf(grid, c.Rank(), coords.int32s(len(grid.Dims)))
	return nil
}

func CartCoords(c *Comm, rank, room int, into Array) error {
	grid, err := c.Cartesian()
	switch {
	case err != nil:
		return blame("comm", err)
	case room < len(grid.Dims):
		return tooFewDims(room, grid)
	}
	if err := grid.CheckRank(rank); err != nil {
		return err
	}
	if !into.holds(len(grid.Dims)) {
		return blame("coords", errNullArray)
	}
	comm.PlaceOf(grid, rank, into.int32s(len(grid.Dims)))
	return nil
}

func CartShift(c *Comm, dim, distance int) (source, dest int, err error) {
	grid, err := c.Cartesian()
	if err != nil {
		return 0, 0, blame("comm", err)
	}
	source, dest, err = grid.Shift(c.Rank(), dim, distance)
	return source, dest, blame("direction", err)
}

func edgesOf(index []int, edges Array) ([]int, error) {
	if len(index) == 0 {
		return nil, nil
	}
	values, err := edges.ints(index[len(index)-1])
	return values, blame("edges", err)
}

func GraphCreate(c *Comm, _ int, index []int, edges Array, _ bool) (*Comm, error) {
	ends, err := edgesOf(index, edges)
	if err != nil {
		return nil, err
	}
	return c.child(c.GraphCreate(index, ends))
}

func GraphMap(c *Comm, _ int, index []int, edges Array) (int, error) {
	ends, err := edgesOf(index, edges)
	if err != nil {
		return 0, err
	}
	return c.GraphMap(index, ends)
}

func GraphdimsGet(c *Comm) (nodes, edges int, err error) {
	graph, err := c.Graph()
	if err != nil {
		return 0, 0, blame("comm", err)
	}
	return len(graph.Index), len(graph.Edges), nil
}

func GraphGet(c *Comm, indexRoom, edgesRoom int, index, edges Array) error {
	graph, err := c.Graph()
	if err != nil {
		return blame("comm", err)
	}
	if err := index.putUpTo(indexRoom, graph.Index, "index"); err != nil {
		return err
	}
	return edges.putUpTo(edgesRoom, graph.Edges, "edges")
}

func (c *Comm) graphNeighbors(rank int) ([]int, error) {
	graph, err := c.Graph()
	if err != nil {
		return nil, blame("comm", err)
	}
	return graph.Neighbors(rank)
}

func GraphNeighborsCount(c *Comm, rank int) (int, error) {
	neighbors, err := c.graphNeighbors(rank)
	return len(neighbors), err
}

func GraphNeighbors(c *Comm, rank, room int, into Array) error {
	neighbors, err := c.graphNeighbors(rank)
	if err != nil {
		return err
	}
	return into.putUpTo(room, neighbors, "neighbors")
}

// unweighted is MPI_UNWEIGHTED, in both ABIs.
const unweighted = 10

func weightsOf(a Array, n int, name string) ([]int, error) {
	if a.address == unweighted {
		return make([]int, n), nil
	}
	weights, err := a.ints(n)
	return weights, blame(name, err)
}

func DistGraphCreate(c *Comm, _ int, sources, degrees []int, destinations, weights Array, hints *Info, _ bool) (*Comm, error) {
	total := 0
	for i, degree := range degrees {
		if degree < 0 {
			return nil, blame("degrees", fault.New(fault.Argument, "element %d is %d, and must not be negative", i, degree))
		}
		total += degree
	}
	ends, err := destinations.ints(total)
	if err != nil {
		return nil, blame("destinations", err)
	}
	loads, err := weightsOf(weights, total, "weights")
	if err != nil {
		return nil, err
	}
	edges := make([]comm.Edge, 0, total)
	for i, source := range sources {
		for range degrees[i] {
			edges = append(edges, comm.Edge{Source: source, Destination: ends[len(edges)], Weight: loads[len(edges)]})
		}
	}
	return hints.hinted(c.child(c.DistGraphCreate(edges, weights.address != unweighted)))
}

func DistGraphCreateAdjacent(c *Comm, _ int, sources []int, sourceWeights Array, _ int, destinations []int, destWeights Array, hints *Info, _ bool) (*Comm, error) {
	in, inErr := weightsOf(sourceWeights, len(sources), "sourceweights")
	out, outErr := weightsOf(destWeights, len(destinations), "destweights")
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	return hints.hinted(c.child(c.DistGraphCreateAdjacent(comm.DistGraph{
		Sources: sources, Destinations: destinations, SourceWeights: in, DestinationWeights: out,
		Weighted: sourceWeights.address != unweighted && destWeights.address != unweighted,
	})))
}

func DistGraphNeighborsCount(c *Comm) (in, out int, weighted bool, err error) {
	graph, err := c.DistGraph()
	if err != nil {
		return 0, 0, false, blame("comm", err)
	}
	return len(graph.Sources), len(graph.Destinations), graph.Weighted, nil
}

func DistGraphNeighbors(c *Comm, inRoom int, sources, sourceWeights Array, outRoom int, destinations, destWeights Array) error {
	graph, err := c.DistGraph()
	if err != nil {
		return blame("comm", err)
	}
	if err = sources.putUpTo(inRoom, graph.Sources, "sources"); err == nil {
		err = destinations.putUpTo(outRoom, graph.Destinations, "destinations")
	}
	if err == nil && graph.Weighted && sourceWeights.address != unweighted {
		err = sourceWeights.putUpTo(inRoom, graph.SourceWeights, "sourceweights")
	}
	if err == nil && graph.Weighted && destWeights.address != unweighted {
		err = destWeights.putUpTo(outRoom, graph.DestinationWeights, "destweights")
	}
	return err
}
