package face

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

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

// The arrays of numbers that MPI_Type_get_contents_c fills.
const (
	integerArray = iota
	addressArray
	countArray
)

func (t *Datatype) arrayFor(role datatype.Role) int {
	switch {
	case t.large && (role == datatype.RoleCount || role == datatype.RoleAddress):
		return countArray
	case role == datatype.RoleAddress:
		return addressArray
	}
	return integerArray
}

func (t *Datatype) arrayLengths(arguments *[6]datatype.Argument) (lengths [3]int) {
	for i := 0; i < len(arguments) && arguments[i].Values != nil; i++ {
		lengths[t.arrayFor(arguments[i].Role)] += len(arguments[i].Values)
	}
	return lengths
}

func argumentToC(role datatype.Role, value int) int {
	switch {
	case role == datatype.RoleOrder:
		return abi.orders[value]
	case role == datatype.RoleDistribution:
		return abi.distributions[value]
	case role == datatype.RoleBlockSize && value == datatype.DefaultBlockSize:
		return abi.defaultBlockSize
	}
	return value
}

var (
	errLargeType = fault.New(fault.Type, "a large-count constructor made it; decode it with the _c form of this call")
	errNamedType = fault.New(fault.Type, "a named datatype has no contents")
)

func TypeGetEnvelopeC(t *Datatype) (int, int, int, int, int, error) {
	arguments := t.Recipe().Arguments()
	n := t.arrayLengths(&arguments)
	return n[integerArray], n[addressArray], n[countArray], len(t.olds), abi.combiners[t.Recipe().Combiner], nil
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
		return errNamedType
	}
	arguments := t.Recipe().Arguments()
	n := t.arrayLengths(&arguments)
	if n[integerArray] > maxIntegers || n[addressArray] > maxAddresses || n[countArray] > maxCounts || len(t.olds) > maxOlds {
		return goruntime.NewError(func() error {
			return blame("max_", fault.New(fault.Argument, "the contents are %d integers, %d addresses, %d large counts and %d datatypes",
				n[integerArray], n[addressArray], n[countArray], len(t.olds)))
		})
	}
	if !integers.holds(n[integerArray]) || !addresses.holds(n[addressArray]) || !counts.holds(n[countArray]) || !olds.holds(len(t.olds)) {
		return errNullArray
	}
	rest := [...]Array{integers, addresses, counts}
	for i := 0; i < len(arguments) && arguments[i].Values != nil; i++ {
		into := &rest[t.arrayFor(arguments[i].Role)]
		for _, value := range arguments[i].Values {
			into.at(0).set(argumentToC(arguments[i].Role, value))
			*into = Array(into.at(1))
		}
	}
	for k, old := range t.olds {
		twin, err := old.reissue(max(t.made, t.revived.Load()))
		if err != nil {
			return err
		}
		olds.at(k).setHandle(twin.handle)
	}
	return nil
}

// reissue returns t if it is predefined, or else an equal type for the program to free. The caller has referred to t
// since some time on the clock of the spares. If t has been revived after that, its name is another type's.
// The twin is always committed, since a spare no longer tells whether it was.
func (t *Datatype) reissue(since uint64) (twin *Datatype, err error) {
	if t.isPredefined() {
		return t, nil
	}
	err = goruntime.NewError(func() (err error) {
		equal := &Datatype{Type: t.Type, large: t.large, olds: t.olds, made: t.made, bytes: t.bytes}
		equal.committed.Store(true)
		if name, revived := t.name.Load(), t.revived.Load(); revived <= since {
			equal.name.Store(name)
			equal.made = max(t.made, revived)
		}
		twin, err = equal.register()
		return err
	})
	return twin, err
}
