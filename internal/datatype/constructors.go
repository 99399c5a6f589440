package datatype

import (
	"cmp"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// Dup returns a type with the same type map as old.
func Dup(old *Type) (*Type, error) { return Make(Recipe{CombinerDup, nil, []*Type{old}}) }

// Resized returns old with other bounds.
func Resized(old *Type, lower, extent int) (*Type, error) {
	return Make(Recipe{CombinerResized, []int{lower, extent}, []*Type{old}})
}

// Contiguous returns count consecutive elements of old.
func Contiguous(count int, old *Type) (*Type, error) {
	return Make(Recipe{CombinerContiguous, []int{count}, []*Type{old}})
}

// Vector returns count blocks of length elements, which start stride elements apart.
func Vector(count, length, stride int, old *Type) (*Type, error) {
	return Make(Recipe{CombinerVector, []int{count, length, stride}, []*Type{old}})
}

// IndexedBlock returns blocks of length elements at displacements[i] elements from the origin.
func IndexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return Make(Recipe{CombinerIndexedBlock, append([]int{len(displacements), length}, displacements...), []*Type{old}})
}

// Struct returns blocks of lengths[i] elements of olds[i], at displacements[i] bytes from the origin.
// Unless a member has set its upper bound, the extent is padded as a C compiler pads a struct.
func Struct(lengths, displacements []int, olds []*Type) (*Type, error) {
	return Make(Recipe{CombinerStruct, slices.Concat([]int{len(olds)}, lengths, displacements), slices.Clone(olds)})
}

// Make returns the type that a constructor of MPI's makes. It keeps the recipe's slices.
func Make(r Recipe) (*Type, error) {
	s, err := r.shape()
	if err != nil {
		return nil, err
	}
	return derive(&s, &r)
}

func (r *Recipe) shape() (shape, error) {
	n := r.Numbers
	if r.Combiner == CombinerStruct {
		return structure(n[1:1+n[0]], n[1+n[0]:], r.Types)
	}
	old, unit := r.Types[0], 1
	if r.Combiner == CombinerVector || r.Combiner == CombinerIndexed || r.Combiner == CombinerIndexedBlock {
		unit = old.Extent()
	}
	switch r.Combiner {
	case CombinerResized:
		return old.resized(n[0], n[1]), nil
	case CombinerContiguous:
		return old.run(n[0]), checkCount(n[0])
	case CombinerVector, CombinerHvector:
		if err := cmp.Or(checkCount(n[0]), checkLengths(n[1:2])); err != nil {
			return shape{}, err
		}
		return old.run(n[1]).times(n[0], product(n[2], unit)), nil
	case CombinerIndexed, CombinerHindexed:
		return indexed(n[1:1+n[0]], n[1+n[0]:], unit, old)
	case CombinerIndexedBlock, CombinerHindexedBlock:
		return indexed(n[1:2], n[2:], unit, old)
	case CombinerSubarray:
		a := r.Arguments()
		return subarray(a[1].Values, a[2].Values, a[3].Values, n[len(n)-1], old)
	case CombinerDarray:
		a := r.Arguments()
		return darray(n[0], n[1], a[1].Values, a[2].Values, a[3].Values, a[4].Values, n[len(n)-1], old)
	default:
		return old.shape, nil
	}
}

// derive makes a type of a shape. With one old type, the signature is as many of it as fill the shape.
func derive(s *shape, r *Recipe) (*Type, error) {
	if s.overflow {
		return nil, fault.New(fault.Count, "the type's size or bounds pass the limit of 2^60 bytes")
	}
	t := new(Type)
	t.shape, t.row, t.recipe, t.members = *s, s.body.row(s.upper-s.lower), *r, t.onlyMember[:0]
	for _, old := range r.Types {
		t.depth = max(t.depth, old.depth+r.levels())
	}
	if t.depth > MaxDepth {
		return nil, fault.New(fault.Type, "types may nest at most %d deep", MaxDepth)
	}
	if r.Combiner == CombinerStruct {
		t.members = slices.Grow(t.members, len(r.Types))
		for i, old := range r.Types {
			t.addMember(old, r.Numbers[1+i])
		}
	} else if t.Size() > 0 {
		t.addMember(r.Types[0], t.Size()/r.Types[0].Size())
	}
	return t, nil
}

func checkCount(count int) error {
	if count < 0 {
		return fault.New(fault.Count, "the count is %d; it must not be negative", count)
	}
	return nil
}

func checkLengths(lengths []int) error {
	for i, length := range lengths {
		if length < 0 {
			return fault.New(fault.Argument, "the length of block %d is %d; it must not be negative", i, length)
		}
	}
	return nil
}

// indexed takes a length for each displacement, or one for all. All blocks are of one type, so only the lowest and
// the highest element decide the bounds.
func indexed(lengths, displacements []int, unit int, old *Type) (shape, error) {
	if err := checkLengths(lengths); err != nil || old.empty() {
		return shape{}, err
	}
	j := joiner{blocks: make([]block, 0, len(displacements))}
	body, row, extent := old.body, old.row, old.Extent()
	var one span  // a block at the origin
	var reach int // from its first element to its last
	lowest, highest, size, length := 2*MaxBytes, -2*MaxBytes, 0, 0
	for i, displacement := range displacements {
		if i < len(lengths) {
			length = lengths[i]
			one, reach = body.along(row, length), product(length-1, extent)
			one.size = product(length, body.size)
		}
		if length == 0 {
			continue
		}
		first := product(displacement, unit)
		if size += one.size; !inRange(size) || !inRange(first) || !inRange(reach) {
			return shape{overflow: true}, nil
		}
		lowest, highest = min(lowest, first+min(reach, 0)), max(highest, first+max(reach, 0))
		j.add(span{first + one.offset, one.size, one.layout})
	}
	if lowest > highest {
		return shape{}, nil
	}
	s := old.shape
	s.body = j.span()
	return s.stretched(lowest, highest), nil
}

func structure(lengths, displacements []int, olds []*Type) (shape, error) {
	if err := checkLengths(lengths); err != nil {
		return shape{}, err
	}
	u := union{joiner: joiner{blocks: make([]block, 0, len(olds))}}
	for i, old := range olds {
		u.add(old.run(lengths[i]).at(displacements[i]))
	}
	return u.shape().padded(), nil
}
