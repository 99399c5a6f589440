package face

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// derived returns a function that gives a handle to the result of a constructor.
func derived(large bool, olds ...*Datatype) func(*datatype.Type, error) (*Datatype, error) {
	return func(inner *datatype.Type, err error) (*Datatype, error) {
		if err != nil {
			return nil, err
		}
		return (&Datatype{Type: inner, large: large, olds: olds}).register()
	}
}

func TypeContiguous(large bool, count int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.Contiguous(count, old.Type))
}

func TypeVector(large bool, count, length, stride int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.Vector(count, length, stride, old.Type))
}

func TypeCreateHvector(large bool, count, length, stride int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.Hvector(count, length, stride, old.Type))
}

func TypeIndexed(large bool, _ int, lengths, displacements []int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.Indexed(lengths, displacements, old.Type))
}

func TypeCreateHindexed(large bool, _ int, lengths, displacements []int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.Hindexed(lengths, displacements, old.Type))
}

func TypeCreateIndexedBlock(large bool, _, length int, displacements []int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.IndexedBlock(length, displacements, old.Type))
}

func TypeCreateHindexedBlock(large bool, _, length int, displacements []int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.HindexedBlock(length, displacements, old.Type))
}

func TypeCreateStruct(large bool, _ int, lengths, displacements []int, olds []*Datatype) (*Datatype, error) {
	inner := make([]*datatype.Type, len(olds))
	for i, old := range olds {
		inner[i] = old.Type
	}
	return derived(large, olds...)(datatype.Struct(lengths, displacements, inner))
}

func TypeCreateResized(large bool, old *Datatype, lower, extent int) (*Datatype, error) {
	return derived(large, old)(datatype.Resized(old.Type, lower, extent))
}

func TypeDup(old *Datatype) (*Datatype, error) {
	t, err := derived(false, old)(datatype.Dup(old.Type))
	if err != nil {
		return nil, err
	}
	t.committed.Store(old.committed.Load())
	if err := old.attributes.CopyTo(old, &t.attributes); err != nil {
		t.attributes.Discard(t)
		t.release()
		return nil, err
	}
	return t, nil
}

var (
	orders        = enum[int]{"MPI_ORDER_C": datatype.OrderC, "MPI_ORDER_FORTRAN": datatype.OrderFortran}
	distributions = enum[int]{
		"MPI_DISTRIBUTE_NONE": datatype.DistributeNone, "MPI_DISTRIBUTE_BLOCK": datatype.DistributeBlock,
		"MPI_DISTRIBUTE_CYCLIC": datatype.DistributeCyclic,
	}
)

// known translates a constant. One that is none becomes -1, which the constructor refuses.
func known(e enum[int], value int) int {
	if own, ok := e.fromC(value); ok {
		return own
	}
	return -1
}

func TypeCreateSubarray(large bool, _ int, sizes, subsizes, starts []int, order int, old *Datatype) (*Datatype, error) {
	return derived(large, old)(datatype.Subarray(sizes, subsizes, starts, known(orders, order), old.Type))
}

func TypeCreateDarray(large bool, ranks, rank, _ int, sizes, kinds, blockSizes, grid []int, order int, old *Datatype) (*Datatype, error) {
	for d := range kinds {
		kinds[d] = known(distributions, kinds[d])
		if blockSizes[d] == constant("MPI_DISTRIBUTE_DFLT_DARG") {
			blockSizes[d] = datatype.DefaultBlockSize
		}
	}
	return derived(large, old)(datatype.Darray(ranks, rank, sizes, kinds, blockSizes, grid, known(orders, order), old.Type))
}

var combiners = enum[datatype.Combiner]{
	"MPI_COMBINER_NAMED": datatype.CombinerNamed, "MPI_COMBINER_DUP": datatype.CombinerDup,
	"MPI_COMBINER_CONTIGUOUS": datatype.CombinerContiguous, "MPI_COMBINER_STRUCT": datatype.CombinerStruct,
	"MPI_COMBINER_VECTOR": datatype.CombinerVector, "MPI_COMBINER_HVECTOR": datatype.CombinerHvector,
	"MPI_COMBINER_INDEXED": datatype.CombinerIndexed, "MPI_COMBINER_HINDEXED": datatype.CombinerHindexed,
	"MPI_COMBINER_INDEXED_BLOCK": datatype.CombinerIndexedBlock, "MPI_COMBINER_HINDEXED_BLOCK": datatype.CombinerHindexedBlock,
	"MPI_COMBINER_SUBARRAY": datatype.CombinerSubarray, "MPI_COMBINER_DARRAY": datatype.CombinerDarray,
	"MPI_COMBINER_F90_REAL": datatype.CombinerF90Real, "MPI_COMBINER_F90_COMPLEX": datatype.CombinerF90Complex,
	"MPI_COMBINER_F90_INTEGER": datatype.CombinerF90Integer, "MPI_COMBINER_RESIZED": datatype.CombinerResized,
}

// contents sorts the arguments that made t into the arrays of MPI_Type_get_contents_c.
func (t *Datatype) contents() (integers, addresses, counts []int) {
	for _, a := range t.Recipe().Arguments {
		switch {
		case t.large && (a.Role == datatype.RoleCount || a.Role == datatype.RoleAddress):
			counts = append(counts, a.Values...)
		case a.Role == datatype.RoleAddress:
			addresses = append(addresses, a.Values...)
		default:
			for _, value := range a.Values {
				integers = append(integers, argumentToC(a.Role, value))
			}
		}
	}
	return integers, addresses, counts
}

func argumentToC(role datatype.Role, value int) int {
	switch {
	case role == datatype.RoleOrder:
		return orders.toC(value)
	case role == datatype.RoleDistribution:
		return distributions.toC(value)
	case role == datatype.RoleBlockSize && value == datatype.DefaultBlockSize:
		return constant("MPI_DISTRIBUTE_DFLT_DARG")
	}
	return value
}

var errLargeType = fault.New(fault.Type, "a large-count constructor made it; decode it with the _c form of this call")

func TypeGetEnvelopeC(t *Datatype) (int, int, int, int, int, error) {
	if t.Recipe().Combiner == datatype.CombinerNamed { // mpi4py asks this of every type that it touches
		return 0, 0, 0, 0, constant("MPI_COMBINER_NAMED"), nil
	}
	integers, addresses, counts := t.contents()
	return len(integers), len(addresses), len(counts), len(t.olds), combiners.toC(t.Recipe().Combiner), nil
}

func TypeGetEnvelope(t *Datatype) (int, int, int, int, error) {
	integers, addresses, _, olds, combiner, err := TypeGetEnvelopeC(t)
	if t.large {
		err = errLargeType
	}
	return integers, addresses, olds, combiner, err
}

func TypeGetContents(t *Datatype, maxIntegers, maxAddresses, maxOlds int, integers, addresses, olds Array) error {
	if t.large {
		return errLargeType
	}
	return TypeGetContentsC(t, maxIntegers, maxAddresses, 0, maxOlds, integers, addresses, Array{}, olds)
}

func TypeGetContentsC(t *Datatype, maxIntegers, maxAddresses, maxCounts, maxOlds int, integers, addresses, counts, olds Array) error {
	if t.Recipe().Combiner == datatype.CombinerNamed {
		return fault.New(fault.Type, "a named datatype has no contents")
	}
	i, a, c := t.contents()
	if len(i) > maxIntegers || len(a) > maxAddresses || len(c) > maxCounts || len(t.olds) > maxOlds {
		return blame("max_", fault.New(fault.Argument, "the contents are %d integers, %d addresses, %d large counts and %d datatypes",
			len(i), len(a), len(c), len(t.olds)))
	}
	if err := cmp.Or(integers.put(i), addresses.put(a), counts.put(c), olds.need(len(t.olds))); err != nil {
		return err
	}
	for k, old := range t.olds {
		twin, err := old.reissue()
		if err != nil {
			return err
		}
		olds.at(k).setHandle(twin.handle)
	}
	return nil
}

// reissue returns t if it is predefined, or else an equal type for the program to free.
func (t *Datatype) reissue() (*Datatype, error) {
	if t.isPredefined() {
		return t, nil
	}
	twin := &Datatype{Type: t.Type, large: t.large, olds: t.olds}
	twin.committed.Store(t.committed.Load())
	twin.name.Store(t.name.Load())
	return twin.register()
}
