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
	t := new(Type)
	t.recipe = r
	if err := t.recipe.build(&t.shape); err != nil {
		return nil, err
	}
	return t.finish()
}

func (r *Recipe) build(s *shape) error {
	n := r.Numbers
	if r.Combiner == CombinerStruct {
		return s.structure(n[1:1+n[0]], n[1+n[0]:], r.Types)
	}
	old, unit := r.Types[0], 1
	if r.Combiner == CombinerVector || r.Combiner == CombinerIndexed || r.Combiner == CombinerIndexedBlock {
		unit = old.Extent()
	}
	switch *s = old.shape; r.Combiner {
	case CombinerResized:
		s.resize(n[0], n[1])
	case CombinerContiguous:
		s.repeatAlong(old.row, n[0], old.Extent())
		return checkCount(n[0])
	case CombinerVector, CombinerHvector:
		if err := cmp.Or(checkCount(n[0]), checkLengths(n[1:2])); err != nil {
			return err
		}
		s.repeatAlong(old.row, n[1], old.Extent())
		s.repeat(n[0], product(n[2], unit))
	case CombinerIndexed, CombinerHindexed:
		return s.indexed(n[1:1+n[0]], n[1+n[0]:], unit, old)
	case CombinerIndexedBlock, CombinerHindexedBlock:
		return s.indexed(n[1:2], n[2:], unit, old)
	case CombinerSubarray:
		a := r.Arguments()
		return s.subarray(a[1].Values, a[2].Values, a[3].Values, n[len(n)-1], old)
	case CombinerDarray:
		a := r.Arguments()
		return s.darray(n[0], n[1], a[1].Values, a[2].Values, a[3].Values, a[4].Values, n[len(n)-1], old)
	default: // a duplicate
	}
	return nil
}

// finish completes a type that has its shape and its recipe. With one old type, the signature is as many of it as
// fill the shape.
func (t *Type) finish() (*Type, error) {
	r := &t.recipe
	if t.overflow {
		return nil, fault.New(fault.Count, "the type's size or bounds pass the limit of 2^60 bytes")
	}
	t.row, t.members = t.body.row(t.Extent()), t.onlyMember[:0]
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

// indexed turns old's shape into that of a list of its blocks. It takes a length for each displacement, or one for
// all. All blocks are of one type, so only the lowest and the highest element decide the bounds.
func (s *shape) indexed(lengths, displacements []int, unit int, old *Type) error {
	if err := checkLengths(lengths); err != nil {
		return err
	}
	lowest, highest, elements, extent := 2*MaxBytes, -2*MaxBytes, 0, old.Extent()
	var length, reach int // of a block, and from its first element to its last
	for i, displacement := range displacements {
		if i < len(lengths) {
			length, reach = lengths[i], product(lengths[i]-1, extent)
		}
		if length > 0 {
			first := product(displacement, unit)
			s.overflow = s.overflow || !inRange(first) || !inRange(reach)
			lowest, highest = min(lowest, first+min(reach, 0)), max(highest, first+max(reach, 0))
			elements = min(elements+min(length, 2*MaxBytes), 2*MaxBytes)
		}
	}
	if elements == 0 || old.empty() {
		*s = shape{}
		return nil
	}
	if s.overflow = s.overflow || !inRange(product(elements, old.Size())); !s.overflow && old.Size() > 0 {
		s.body = old.blocks(lengths, displacements, unit)
	}
	s.stretch(lowest, highest)
	return nil
}

// blocks joins those of a list whose bounds have been checked.
func (t *Type) blocks(lengths, displacements []int, unit int) span {
	j := joiner{blocks: make([]block, 0, len(displacements))}
	for i, displacement := range displacements {
		s := t.body.along(t.row, lengths[min(i, len(lengths)-1)])
		s.offset += displacement * unit
		j.add(s)
	}
	return j.span()
}

func (s *shape) structure(lengths, displacements []int, olds []*Type) error {
	if err := checkLengths(lengths); err != nil {
		return err
	}
	u := union{joiner: joiner{blocks: make([]block, 0, len(olds))}}
	for i, old := range olds {
		member := old.shape
		member.repeatAlong(old.row, lengths[i], old.Extent())
		member.displace(displacements[i])
		u.add(&member)
	}
	*s = u.shape()
	s.pad()
	return nil
}
