package face

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/comm"
)

// facts let the shim answer for the first objects of a kind without crossing into Go. Each kind of fact is a struct
// of capi/core/bridge.h, which explains its fields.
type facts[F any] [2048]struct {
	handle atomic.Uint32
	of     F
}

// of returns nil for an object past the first.
func (f *facts[F]) of(h Handle) *F {
	if i := h.slot(); i < len(f) {
		return &f[i].of
	}
	return nil
}

func (f *facts[F]) publish(h Handle, fact F) {
	if place := f.of(h); place != nil {
		*place = fact
		f.republish(h)
	}
}

// republish is for a spare, whose facts are still in their place.
func (f *facts[F]) republish(h Handle) {
	if i := h.slot(); i < len(f) {
		cacheline.Release(&f[i].handle, uint32(h))
	}
}

// withdraw must come before the handle's removal.
func (f *facts[F]) withdraw(h Handle) {
	if i := h.slot(); i < len(f) {
		cacheline.Release(&f[i].handle, 0)
	}
}

// arrayAddress is for an array that the object keeps reachable, and never changes.
func arrayAddress[T any](array []T) Address { return addressOf(unsafe.SliceData(array)) }

type groupFact struct {
	rank, size int32
	members    Address
}

func (g *Group) publish() {
	shared.groups.publish(g.handle, groupFact{int32(g.Rank()), int32(g.Size()), arrayAddress(g.Members())})
}

type commFact struct {
	rank, size, usable, remoteSize, topology, first, second, weighted int32

	axes  Address
	lists [4]Address
}

// An axis is one dimension of a Cartesian grid, with this rank's place along it.
type axis struct{ extent, periodic, stride, coord int32 }

func axesOf(grid *comm.Cartesian, rank int) []axis {
	axes := make([]axis, len(grid.Dims))
	for dim, stride := len(axes)-1, 1; dim >= 0; dim, stride = dim-1, stride*grid.Dims[dim] {
		axes[dim] = axis{int32(grid.Dims[dim]), int32(flag(grid.Periodic[dim])), int32(stride), int32(rank / stride % grid.Dims[dim])}
	}
	return axes
}

func (c *Comm) publish() {
	f := commFact{rank: int32(c.Rank()), size: int32(c.Size()), usable: int32(flag(c.Err() == nil)), topology: int32(c.topologyKind())}
	if c.IsInter() {
		f.remoteSize = int32(c.PeerSize())
	}
	switch t := c.Topology().(type) {
	case *comm.Cartesian:
		c.axes = axesOf(t, c.Rank())
		f.first, f.axes = int32(len(t.Dims)), arrayAddress(c.axes)
	case *comm.Graph:
		f.first, f.second = int32(len(t.Index)), int32(len(t.Edges))
		f.lists = [4]Address{arrayAddress(t.Index), arrayAddress(t.Edges)}
	case *comm.DistGraph:
		f.first, f.second, f.weighted = int32(len(t.Sources)), int32(len(t.Destinations)), int32(flag(t.Weighted))
		f.lists = [4]Address{arrayAddress(t.Sources), arrayAddress(t.Destinations), arrayAddress(t.SourceWeights), arrayAddress(t.DestinationWeights)}
	}
	shared.comms.publish(c.handle, f)
}

type datatypeFact struct {
	plain, element                              int32
	size, lower, extent, trueLower, trueExtent  int
	combiner, integers, addresses, counts, olds int
}

func (t *Datatype) publish() {
	f := datatypeFact{
		plain: int32(flag(t.committed.Load() && t.Dense())), element: int32(t.ElementSize()),
		size: t.Size(), lower: t.Lower(), extent: t.Extent(), trueLower: t.TrueLower(), trueExtent: t.TrueExtent(),
	}
	f.integers, f.addresses, f.counts, f.olds, f.combiner, _ = TypeGetEnvelopeC(t)
	shared.datatypes.publish(t.handle, f)
}

type opFact struct {
	commutes int
	function Address
}

func (o *Op) publish() {
	f := opFact{commutes: flag(o.commutes)}
	if !o.extended {
		f.function = o.function
	}
	shared.ops.publish(o.handle, f)
}
