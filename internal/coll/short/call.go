package short

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A Kind is one of MPI's collectives.
type Kind uint8

// The kinds.
const (
	Barrier Kind = iota
	Bcast
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	Alltoall
	Alltoallv
	Reduce
	Allreduce
	ReduceScatter
	ReduceScatterBlock
	Scan
	Exscan
	Kinds
)

// Each of these has a bit for the kinds that it holds for.
const (
	fromRoot = 1<<Bcast | 1<<Scatter | 1<<Scatterv
	toRoot   = 1<<Gather | 1<<Gatherv | 1<<Reduce
	scans    = 1<<Scan | 1<<Exscan
	reduces  = 1<<Reduce | 1<<Allreduce | 1<<ReduceScatter | 1<<ReduceScatterBlock | scans
	// A post has a block for each other rank.
	scatters = 1<<Scatter | 1<<Scatterv | 1<<Alltoall | 1<<Alltoallv
	// Only the two ends of a block know its length.
	uneven = 1<<Gatherv | 1<<Scatterv | 1<<Alltoallv
)

func (k Kind) is(set uint32) bool { return set>>(k&31)&1 != 0 }

// A Call is a collective whose arguments have been checked. In place, In is the memory that holds the input.
type Call struct {
	Kind Kind
	Root int
	// Bytes is the size that every rank knows: the vector, the largest block, or else 0.
	Bytes   int
	In, Out Side
	// Skip is how many bytes of a reduction's result come before those that belong in Out.
	Skip int
	// A reduction has a Loop, or else a Combiner of elements of ElementSize bytes.
	Loop        op.Loop
	Combiner    Combiner
	ElementSize int
}

// A Combiner sets right[i] = left[i] op right[i] for count elements. It must not change left.
type Combiner interface {
	Combine(left, right unsafe.Pointer, count int)
}

// A Side is what a rank sends or receives. If it has a block for each rank, those are Parts, or else the ones that Counts
// and Displacements give, or else equal pieces of the buffer.
type Side struct {
	datatype.Buffer
	Parts []datatype.Buffer
	// These are C's arrays, which count elements of Unit bytes from the buffer's Base.
	Counts, Displacements *Ints
	Unit                  int
}

// Ints is a C array.
type Ints = [1 << 30]int32

// Block returns that of a rank. bytes is the length of an equal piece.
func (s *Side) Block(rank, bytes int) datatype.Buffer {
	switch {
	case s.Counts != nil:
		if n := int(s.Counts[rank]) * s.Unit; n > 0 {
			return datatype.Buffer{Base: unsafe.Add(s.Base, int(s.Displacements[rank])*s.Unit), Len: n}
		}
		return datatype.Buffer{}
	case s.Parts != nil:
		return s.Parts[rank]
	}
	return s.Slice(rank*bytes, bytes)
}

// An Outcome says how a call has ended.
type Outcome uint8

// The outcomes.
const (
	Done Outcome = iota
	// TooLong is for a v form with a block that does not fit. Every rank of a Scatterv or an Alltoallv gets it, and
	// nothing has moved. In a Gatherv only the block's sender and the root do, and Ring.Unsent tells the root what is left.
	TooLong
	// Disagreed has its details in Ring.Disagreement.
	Disagreed
)

// A Disagreement is a post that does not fit the call that reads it.
type Disagreement struct {
	Rank           int
	Kind           Kind
	Sent, Expected int
}
