package datatype

import "slices"

// The constructors that only the C face has, which calls Make.

func Hvector(count, length, stride int, old *Type) (*Type, error) {
	return Make(Recipe{CombinerHvector, []int{count, length, stride}, []*Type{old}})
}

func listed(combiner Combiner, lengths, displacements []int, old *Type) (*Type, error) {
	return Make(Recipe{combiner, slices.Concat([]int{len(displacements)}, lengths, displacements), []*Type{old}})
}

func Indexed(lengths, displacements []int, old *Type) (*Type, error) {
	return listed(CombinerIndexed, lengths, displacements, old)
}

func Hindexed(lengths, displacements []int, old *Type) (*Type, error) {
	return listed(CombinerHindexed, lengths, displacements, old)
}

func HindexedBlock(length int, displacements []int, old *Type) (*Type, error) {
	return listed(CombinerHindexedBlock, []int{length}, displacements, old)
}
