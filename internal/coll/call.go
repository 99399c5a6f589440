package coll

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Root is what the root of a collective on an intercommunicator passes as root. The rest of its
// group pass engine.ProcNull. The value is the standard ABI's.
const Root = -4

// InPlace stands where MPI_IN_PLACE does: for out in Scatter and Scatterv, and for in elsewhere.
func InPlace() datatype.Buffer { return datatype.Buffer{Len: -1} }

// A Combiner sets right[i] = left[i] op right[i] for count elements. It must not change left.
type Combiner interface {
	Combine(left, right unsafe.Pointer, count int)
}

// A ConfinedCombiner is one that not every thread may call. A nonblocking call with it implements task.Confined.
type ConfinedCombiner interface {
	Combiner
	MayRunHere() bool
}

// An Op is a reduction. It is always applied in rank order, so it need not commute.
type Op struct {
	Size  int // packed bytes of one element; the same on every rank
	Func  Combiner
	Shape *Shape // nil when Func takes packed elements
}

// A Shape is the layout in which an Op wants its operands. Element i has its data from
// i*Extent+TrueLower to i*Extent+TrueLower+TrueExtent, counted from the pointer that Func is given.
type Shape struct {
	Extent, TrueLower, TrueExtent int
	View                          func(base unsafe.Pointer, count int) datatype.Buffer
}

// Neighbors are the edges of one rank in a topology. They may repeat, and may be engine.ProcNull. They never change.
type Neighbors struct {
	Sources, Destinations []int
	// Cartesian says that both lists are (below, above) for each dimension. What a rank sends
	// below then arrives from above, even when one rank is both.
	Cartesian bool
}

// A Call is one collective with its arguments, for a Team to run.
//
// A single buffer that serves several ranks holds one equal block for each, in rank order (the remote
// group's, on an intercommunicator). The v forms take one buffer for each rank, and so serve the w
// forms too. Arguments that MPI ignores at a rank are ignored. Slices are kept, and must
// not change, until the call has finished; a persistent call keeps them for good. Lengths and the
// root are checked when the call is run; overlap is for the caller to check.
type Call struct {
	kind      kind
	root      int
	in, out   datatype.Buffer
	ins, outs []datatype.Buffer
	counts    []int
	op        Op
	neighbors *Neighbors

	// Set by prepare.
	inPlace           bool // in and out start at the same byte
	bytes             int  // the size that every rank knows: the vector, the largest block, or else 0
	inBlock, outBlock int  // the length of a block of in and of out
}

// Barrier finishes once every rank has started it.
func Barrier() Call { return Call{kind: barrier} }

// Bcast copies the root's buf to every rank.
func Bcast(buf datatype.Buffer, root int) Call {
	return Call{kind: bcast, in: buf, out: buf, root: root}
}

// Gather collects each rank's in as a block of the root's out.
func Gather(in, out datatype.Buffer, root int) Call {
	return Call{kind: gather, in: in, out: out, root: root}
}

// Gatherv collects rank i's in as the root's outs[i].
func Gatherv(in datatype.Buffer, outs []datatype.Buffer, root int) Call {
	return Call{kind: gatherv, in: in, outs: outs, root: root}
}

// Scatter gives each rank its block of the root's in.
func Scatter(in, out datatype.Buffer, root int) Call {
	return Call{kind: scatter, in: in, out: out, root: root}
}

// Scatterv gives rank i the root's ins[i].
func Scatterv(ins []datatype.Buffer, out datatype.Buffer, root int) Call {
	return Call{kind: scatterv, ins: ins, out: out, root: root}
}

// Allgather collects each rank's in as a block of every rank's out.
func Allgather(in, out datatype.Buffer) Call { return Call{kind: allgather, in: in, out: out} }

// Allgatherv collects rank i's in as every rank's outs[i].
func Allgatherv(in datatype.Buffer, outs []datatype.Buffer) Call {
	return Call{kind: allgatherv, in: in, outs: outs}
}

// Alltoall makes block j of rank i's in block i of rank j's out.
func Alltoall(in, out datatype.Buffer) Call { return Call{kind: alltoall, in: in, out: out} }

// Alltoallv makes ins[j] of rank i outs[i] of rank j.
func Alltoallv(ins, outs []datatype.Buffer) Call { return Call{kind: alltoallv, ins: ins, outs: outs} }

// AlltoallvInPlace swaps parts[j] of rank i with parts[i] of rank j.
func AlltoallvInPlace(parts []datatype.Buffer) Call {
	return Call{kind: alltoallv, in: InPlace(), outs: parts}
}

// Reduce combines every rank's in into the root's out.
func Reduce(in, out datatype.Buffer, op Op, root int) Call {
	return Call{kind: reduce, in: in, out: out, op: op, root: root}
}

// Allreduce combines every rank's in into every rank's out.
func Allreduce(in, out datatype.Buffer, op Op) Call {
	return Call{kind: allreduce, in: in, out: out, op: op}
}

// ReduceScatter combines every rank's in, and gives rank i the next counts[i] elements of the result.
// In place, out holds the whole input, and the result replaces its start.
func ReduceScatter(in, out datatype.Buffer, counts []int, op Op) Call {
	return Call{kind: reduceScatter, in: in, out: out, counts: counts, op: op}
}

// ReduceScatterBlock is ReduceScatter with equal counts.
func ReduceScatterBlock(in, out datatype.Buffer, op Op) Call {
	return Call{kind: reduceScatterBlock, in: in, out: out, op: op}
}

// Scan gives rank i the combination of ranks 0 to i.
func Scan(in, out datatype.Buffer, op Op) Call { return Call{kind: scan, in: in, out: out, op: op} }

// Exscan gives rank i the combination of ranks 0 to i-1. It leaves rank 0's out alone.
func Exscan(in, out datatype.Buffer, op Op) Call { return Call{kind: exscan, in: in, out: out, op: op} }

// NeighborAllgather sends in to each destination, and fills a block of out from each source.
func NeighborAllgather(n *Neighbors, in, out datatype.Buffer) Call {
	return Call{kind: neighborAllgather, neighbors: n, in: in, out: out}
}

// NeighborAllgatherv sends in to each destination, and fills outs[i] from source i.
func NeighborAllgatherv(n *Neighbors, in datatype.Buffer, outs []datatype.Buffer) Call {
	return Call{kind: neighborAllgatherv, neighbors: n, in: in, outs: outs}
}

// NeighborAlltoall sends a block of in to each destination, and fills a block of out from each source.
func NeighborAlltoall(n *Neighbors, in, out datatype.Buffer) Call {
	return Call{kind: neighborAlltoall, neighbors: n, in: in, out: out}
}

// NeighborAlltoallv sends ins[i] to destination i, and fills outs[i] from source i.
func NeighborAlltoallv(n *Neighbors, ins, outs []datatype.Buffer) Call {
	return Call{kind: neighborAlltoallv, neighbors: n, ins: ins, outs: outs}
}
