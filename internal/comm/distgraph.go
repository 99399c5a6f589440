package comm

import (
	"cmp"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A DistGraph is one rank's part of a distributed graph topology: the edges that end and start at it.
type DistGraph struct {
	Sources, Destinations             []int
	SourceWeights, DestinationWeights []int // one for each edge, if Weighted
	Weighted                          bool
}

func (g *DistGraph) neighbors(int) *coll.Neighbors {
	return &coll.Neighbors{Sources: g.Sources, Destinations: g.Destinations}
}

// DistGraph returns this rank's part of the communicator's graph, which the caller must not change.
func (c *Comm) DistGraph() (*DistGraph, error) {
	t, ok := c.topology.(*DistGraph)
	return t, c.checkTopology(ok, "distributed graph")
}

// DistGraphCreateAdjacent returns a communicator of the same ranks, each of which gives its own part of the graph.
func (c *Comm) DistGraphCreateAdjacent(part DistGraph) (*Comm, error) {
	err := cmp.Or(c.requireIntra(), checkNodes("sources", part.Sources, c.Size()), checkNodes("destinations", part.Destinations, c.Size()))
	if err == nil && part.Weighted {
		err = cmp.Or(checkWeights(part.SourceWeights, len(part.Sources)), checkWeights(part.DestinationWeights, len(part.Destinations)))
	}
	if err != nil {
		return nil, err
	}
	for _, list := range []*[]int{&part.Sources, &part.Destinations, &part.SourceWeights, &part.DestinationWeights} {
		*list = slices.Clone(*list)
	}
	return c.cloneWith(&part)
}

func checkWeights(weights []int, edges int) error {
	if len(weights) != edges {
		return fault.New(fault.Argument, "%d edges need as many weights, not %d", edges, len(weights))
	}
	if i := slices.IndexFunc(weights, func(w int) bool { return w < 0 }); i >= 0 {
		return fault.New(fault.Argument, "weight %d is %d; a weight is 0 or more", i, weights[i])
	}
	return nil
}

func (c *Comm) cloneWith(t topology) (*Comm, error) {
	created, err := c.clone()
	if err == nil {
		created.setTopology(t)
	}
	return created, err
}

// An Edge of a distributed graph.
type Edge struct{ Source, Destination, Weight int }

// An edgeEnd is an edge as it is sent to the rank at one of its ends.
type edgeEnd struct {
	weight   int64
	peer     int32
	incoming bool
}

// DistGraphCreate returns a communicator of the same ranks, each of which gives any edges of the graph.
// A rank's neighbors are in the order of the ranks that gave them, and then in the order given.
func (c *Comm) DistGraphCreate(edges []Edge, weighted bool) (*Comm, error) {
	if err := c.requireIntra(); err != nil {
		return nil, err
	}
	outgoing := make([][]edgeEnd, c.Size())
	for i, e := range edges {
		if min(e.Source, e.Destination) < 0 || max(e.Source, e.Destination) >= c.Size() {
			return nil, fault.New(fault.Rank, "edge %d is from %d to %d; the ranks are 0 to %d", i, e.Source, e.Destination, c.Size()-1)
		}
		if e.Weight < 0 {
			return nil, fault.New(fault.Argument, "edge %d has weight %d; a weight is 0 or more", i, e.Weight)
		}
		outgoing[e.Source] = append(outgoing[e.Source], edgeEnd{int64(e.Weight), int32(e.Destination), false})
		outgoing[e.Destination] = append(outgoing[e.Destination], edgeEnd{int64(e.Weight), int32(e.Source), true})
	}
	ends, err := c.deliver(outgoing)
	if err != nil {
		return nil, err
	}
	part := &DistGraph{Weighted: weighted}
	for _, end := range ends {
		ranks, weights := &part.Destinations, &part.DestinationWeights
		if end.incoming {
			ranks, weights = &part.Sources, &part.SourceWeights
		}
		if *ranks = append(*ranks, int(end.peer)); weighted {
			*weights = append(*weights, int(end.weight))
		}
	}
	return c.cloneWith(part)
}

// deliver sends each rank its list, and returns the lists that came, joined in rank order.
func (c *Comm) deliver(lists [][]edgeEnd) ([]edgeEnd, error) {
	team, err := c.Team()
	if err != nil {
		return nil, err
	}
	counts, ins, outs := make([]int64, len(lists)), make([]datatype.Buffer, len(lists)), make([]datatype.Buffer, len(lists))
	for rank, list := range lists {
		counts[rank], ins[rank] = int64(len(list)), datatype.Values(list)
	}
	if err := team.Run(new(coll.Alltoall(coll.InPlace(), datatype.Values(counts)))); err != nil {
		return nil, err
	}
	var total int64
	for _, n := range counts {
		total += n
	}
	ends := make([]edgeEnd, total)
	rest := ends
	for rank, n := range counts {
		outs[rank], rest = datatype.Values(rest[:n]), rest[n:]
	}
	return ends, team.Run(new(coll.Alltoallv(ins, outs)))
}
