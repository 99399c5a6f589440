package datatype

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// derive makes a type of a shape. With one old type, the signature is as many of it as fill the shape.
func derive(s shape, combiner Combiner, olds []*Type, arguments ...Argument) (*Type, error) {
	if s.overflow {
		return nil, fault.New(fault.Count, "the type's size or bounds pass the limit of 2^60 bytes")
	}
	t := &Type{shape: s, row: s.body.row(s.upper - s.lower), recipe: Recipe{combiner, arguments, olds}}
	for _, old := range olds {
		t.depth = max(t.depth, old.depth+1)
	}
	if t.depth > MaxDepth {
		return nil, fault.New(fault.Type, "types may nest at most %d deep", MaxDepth)
	}
	if len(olds) == 1 && t.Size() > 0 {
		t.addMember(olds[0], t.Size()/olds[0].Size())
	}
	return t, nil
}

func checkCount(count int) error {
	if count < 0 {
		return fault.New(fault.Count, "the count is %d; it must not be negative", count)
	}
	return nil
}

func checkLengths(lengths ...int) error {
	for i, length := range lengths {
		if length < 0 {
			return fault.New(fault.Argument, "the length of block %d is %d; it must not be negative", i, length)
		}
	}
	return nil
}

// Dup returns a type with the same type map as old.
func Dup(old *Type) (*Type, error) { return derive(old.shape, CombinerDup, []*Type{old}) }

// Resized returns old with other bounds.
func Resized(old *Type, lower, extent int) (*Type, error) {
	return derive(old.resized(lower, extent), CombinerResized, []*Type{old}, argument(RoleAddress, lower, extent))
}

// Contiguous returns count consecutive elements of old.
func Contiguous(count int, old *Type) (*Type, error) {
	if err := checkCount(count); err != nil {
		return nil, err
	}
	return derive(old.run(count), CombinerContiguous, []*Type{old}, argument(RoleCount, count))
}

// Vector returns count blocks of length elements, which start stride elements apart.
func Vector(count, length, stride int, old *Type) (*Type, error) {
	return vector(CombinerVector, count, length, product(stride, old.Extent()), argument(RoleCount, stride), old)
}

// Hvector is Vector with the stride in bytes.
func Hvector(count, length, stride int, old *Type) (*Type, error) {
	return vector(CombinerHvector, count, length, stride, argument(RoleAddress, stride), old)
}

func vector(combiner Combiner, count, length, stride int, given Argument, old *Type) (*Type, error) {
	if err := checkCount(count); err != nil {
		return nil, err
	}
	if err := checkLengths(length); err != nil {
		return nil, err
	}
	return derive(old.run(length).times(count, stride), combiner, []*Type{old}, argument(RoleCount, count, length), given)
}

// Indexed returns blocks of lengths[i] elements at displacements[i] elements from the origin.
func Indexed(lengths, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerIndexed, lengths, argument(RoleCount, displacements...), old)
}

// Hindexed is Indexed with the displacements in bytes.
func Hindexed(lengths, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerHindexed, lengths, argument(RoleAddress, displacements...), old)
}

// IndexedBlock is Indexed with one length for all blocks.
func IndexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerIndexedBlock, []int{length}, argument(RoleCount, displacements...), old)
}

// HindexedBlock is Hindexed with one length for all blocks.
func HindexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return indexed(CombinerHindexedBlock, []int{length}, argument(RoleAddress, displacements...), old)
}

// indexed takes a length for each displacement, or one for all.
func indexed(combiner Combiner, lengths []int, displacements Argument, old *Type) (*Type, error) {
	if err := checkLengths(lengths...); err != nil {
		return nil, err
	}
	unit := 1
	if displacements.Role == RoleCount {
		unit = old.Extent()
	}
	var u union
	for i, displacement := range displacements.Values {
		u.add(old.run(lengths[min(i, len(lengths)-1)]).at(product(displacement, unit)))
	}
	return derive(u.shape(), combiner, []*Type{old},
		argument(RoleCount, len(displacements.Values)), argument(RoleCount, lengths...), displacements)
}

// Struct returns blocks of lengths[i] elements of olds[i], at displacements[i] bytes from the origin.
// Unless a member has set its upper bound, the extent is padded as a C compiler pads a struct.
func Struct(lengths, displacements []int, olds []*Type) (*Type, error) {
	if err := checkLengths(lengths...); err != nil {
		return nil, err
	}
	var u union
	var members signature
	for i, old := range olds {
		u.add(old.run(lengths[i]).at(displacements[i]))
		members.addMember(old, lengths[i])
	}
	t, err := derive(u.shape().padded(), CombinerStruct, slices.Clone(olds),
		argument(RoleCount, len(olds)), argument(RoleCount, lengths...), argument(RoleAddress, displacements...))
	if err != nil {
		return nil, err
	}
	t.signature = members
	return t, nil
}
