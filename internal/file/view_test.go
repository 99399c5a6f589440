package file

import (
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

func TestViewsMustAscend(t *testing.T) {
	pair := must(datatype.Vector(2, 1, 4, word))
	for name, c := range map[string]struct {
		filetype            *datatype.Type
		readOnly, readWrite error
	}{
		"ascending":         {must(datatype.Vector(3, 1, 2, pair)), nil, nil},
		"empty":             {must(datatype.Contiguous(0, word)), nil, nil},
		"overlapping":       {derived(datatype.CombinerIndexed, word, 2, 3, 1, 0, 1), nil, fault.IO},
		"repeated":          {must(datatype.Vector(2, 1, 0, word)), nil, fault.IO},
		"descending":        {derived(datatype.CombinerIndexed, word, 2, 1, 2, 3, 0), fault.IO, fault.IO},
		"descending within": {derived(datatype.CombinerHvector, pair, 2, 1, 8), fault.IO, fault.IO},
		"negative":          {must(datatype.IndexedBlock(1, []int{-1, 1}, word)), fault.IO, fault.IO},
		"not of etypes":     {octet, fault.Argument, fault.Argument},
	} {
		t.Run(name, func(t *testing.T) {
			v := View{Etype: word, Filetype: c.filetype}
			want(t, v.check(ReadOnly), c.readOnly)
			want(t, v.check(ReadWrite), c.readWrite)
		})
	}
}

func TestOnlyPortableDisplacementsScale(t *testing.T) {
	long := datatype.Basic(datatype.Signed, 8, 4)
	cyclic, byDefault := []int{datatype.DistributeCyclic}, []int{datatype.DefaultBlockSize}
	for name, c := range map[string]struct {
		inMemory *datatype.Type
		runs     []int // of two tiles, as offset and size
	}{
		"contiguous": {must(datatype.Dup(must(datatype.Contiguous(2, long)))), []int{0, 16}},
		"vector":     {must(datatype.Vector(2, 1, 3, long)), []int{0, 4, 12, 8, 28, 4}},
		"hvector":    {derived(datatype.CombinerHvector, long, 2, 1, 24), []int{0, 4, 24, 8, 52, 4}},
		"indexed":    {derived(datatype.CombinerIndexed, long, 1, 2, 3), []int{12, 16}},
		"hindexed":   {derived(datatype.CombinerHindexedBlock, long, 1, 2, 3), []int{3, 16}},
		"resized":    {must(datatype.Resized(long, 0, 16)), []int{0, 4, 16, 4}},
		"struct":     {must(datatype.Struct([]int{1, 1}, []int{0, 8}, []*datatype.Type{word, octet})), []int{0, 18}},
		"pair":       {datatype.Pair(word, long), []int{0, 24}},
		"darray":     {must(datatype.Darray(2, 1, []int{2}, cyclic, byDefault, []int{2}, datatype.OrderC, long)), []int{4, 4, 12, 4}},
	} {
		inFile := must(Represented(c.inMemory, External32{}))
		var runs []int
		for offset, size := range inFile.Pattern(0).Runs(0, 2*inFile.Size()) {
			runs = append(runs, offset, size)
		}
		if !slices.Equal(runs, c.runs) {
			t.Errorf("%s: the runs are %v, want %v", name, runs, c.runs)
		}
	}
}
