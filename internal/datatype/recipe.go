package datatype

import "slices"

// A Combiner names the constructor that made a type.
type Combiner uint8

// The combiners of MPI 5.0.
const (
	CombinerNamed Combiner = iota
	CombinerDup
	CombinerContiguous
	CombinerVector
	CombinerHvector
	CombinerIndexed
	CombinerHindexed
	CombinerIndexedBlock
	CombinerHindexedBlock
	CombinerStruct
	CombinerSubarray
	CombinerDarray
	CombinerF90Real
	CombinerF90Complex
	CombinerF90Integer
	CombinerResized
)

// A Role says in which of MPI_Type_get_contents' arrays a constructor's argument belongs.
type Role uint8

// The roles. All but the first two are integers, and the last three are constants that each ABI numbers.
const (
	RoleCount   Role = iota // an integer, or a large count after a large-count constructor
	RoleAddress             // an address, or a large count after a large-count constructor
	RoleInteger
	RoleOrder
	RoleDistribution
	RoleBlockSize
)

// An Argument is one or more numbers that were given to a constructor.
type Argument struct {
	Role   Role
	Values []int
}

// A Recipe is the call that made a type.
type Recipe struct {
	Combiner Combiner
	Numbers  []int // the arguments in the order of MPI's constructor, with its arrays written out
	Types    []*Type
}

// Recipe returns the call that made t. The caller must not change it.
func (t *Type) Recipe() *Recipe { return &t.recipe }

// Arguments divides the numbers by their roles. The arguments that are left over are empty.
func (r *Recipe) Arguments() (all [6]Argument) {
	n := r.Numbers
	switch r.Combiner {
	case CombinerContiguous, CombinerVector, CombinerIndexed, CombinerIndexedBlock:
		all[0] = Argument{RoleCount, n}
	case CombinerHvector, CombinerHindexedBlock:
		all[0], all[1] = Argument{RoleCount, n[:2]}, Argument{RoleAddress, n[2:]}
	case CombinerHindexed, CombinerStruct:
		all[0], all[1] = Argument{RoleCount, n[:1+n[0]]}, Argument{RoleAddress, n[1+n[0]:]}
	case CombinerResized:
		all[0] = Argument{RoleAddress, n}
	case CombinerSubarray:
		d, lists := n[0], n[1:]
		all[0], all[1], all[2] = Argument{RoleInteger, n[:1]}, Argument{RoleCount, lists[:d]}, Argument{RoleCount, lists[d : 2*d]}
		all[3], all[4] = Argument{RoleCount, lists[2*d : 3*d]}, Argument{RoleOrder, lists[3*d:]}
	case CombinerDarray:
		d, lists := n[2], n[3:]
		all[0], all[1], all[2] = Argument{RoleInteger, n[:3]}, Argument{RoleCount, lists[:d]}, Argument{RoleDistribution, lists[d : 2*d]}
		all[3], all[4], all[5] = Argument{RoleBlockSize, lists[2*d : 3*d]}, Argument{RoleInteger, lists[3*d : 4*d]}, Argument{RoleOrder, lists[4*d:]}
	default:
		all[0] = Argument{RoleInteger, n}
	}
	return all
}

// levels is how much deeper the type nests than its old ones. Each dimension of an array counts, as it does in the layout.
func (r *Recipe) levels() int {
	switch r.Combiner {
	case CombinerSubarray:
		return r.Numbers[0]
	case CombinerDarray:
		return r.Numbers[2]
	default:
		return 1
	}
}

// Labelled returns a new predefined type like t that decodes as a call with these integers: a Fortran kind.
func (t *Type) Labelled(combiner Combiner, integers []int) *Type {
	twin := *t
	twin.unit, twin.recipe = &twin, Recipe{combiner, slices.Clone(integers), nil}
	return &twin
}
