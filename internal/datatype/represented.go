package datatype

import (
	"iter"
	"slices"
)

// Basics yields, in order, each run of one basic type in count elements of t.
func (t *Type) Basics(count int) iter.Seq2[*Type, int] {
	return func(yield func(basic *Type, count int) bool) { t.walk(count, yield) }
}

// Represented returns t as it lies in a file where each basic type has the given size and no alignment.
// Displacements that count elements scale with them, and those in bytes stay, as MPI says.
func (t *Type) Represented(sizeOf func(basic *Type) (int, error)) (*Type, error) {
	return (&representer{sizeOf, map[*Type]*Type{}}).of(t)
}

type representer struct {
	sizeOf func(basic *Type) (int, error)
	done   map[*Type]*Type
}

func (r *representer) of(t *Type) (twin *Type, err error) {
	if twin = r.done[t]; twin != nil {
		return twin, nil
	}
	olds := slices.Clone(t.recipe.Types)
	if t.pair[0].Kind != 0 {
		olds = []*Type{t.members[0].of, t.members[len(t.members)-1].of}
	}
	for i := range olds {
		if olds[i], err = r.of(olds[i]); err != nil {
			return nil, err
		}
	}
	switch {
	case t.scalar.Kind != 0:
		var size int
		size, err = r.sizeOf(t)
		twin = Basic(Byte, size, size)
		twin.align = 1
	case t.pair[0].Kind != 0:
		twin, err = Struct([]int{1, 1}, []int{0, olds[0].Size()}, olds)
	case t.recipe.Combiner == CombinerNamed: // a marker
		twin = t
	default:
		twin, err = Make(Recipe{t.recipe.Combiner, t.recipe.Numbers, olds})
	}
	r.done[t] = twin
	return twin, err
}
