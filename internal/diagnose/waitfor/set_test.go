package waitfor

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSetsAgreeWithLists(t *testing.T) {
	const size = 24
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		var node Node
		var all []int32
		for range random.IntN(4) {
			list := make([]int32, 1+random.IntN(size))
			for i := range list {
				list[i] = random.Int32N(size)
			}
			node.Calls, all = append(node.Calls, SetOf(list...)), append(all, list...)
		}
		node.Needs = Union(node.Calls...)
		got := DecodeNode(node.Append(nil), size)
		if !slices.Equal(got.Needs, SetOf(all...)) || !slices.EqualFunc(got.Calls, node.Calls, slices.Equal) {
			t.Fatalf("the calls %v of ranks %v came back as %v", node.Calls, all, got)
		}
		for rank := range int32(size + 1) {
			if got.Needs.Has(rank) != slices.Contains(all, rank) {
				t.Fatalf("%v is wrong about rank %d of %v", got.Needs, rank, all)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	const size = 10
	whole := Node{Calls: []Set{SetOf(5, 1, 2, 3), SetOf(9)}, Needs: SetOf(4)}.Append(nil)
	for _, b := range [][]byte{whole, whole[:len(whole)-4], blocked(size).Append(nil), blocked(-1).Append(nil), nil} {
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		n := DecodeNode(b, size)
		for rank := range Union(append(n.Calls, n.Needs)...).All() {
			if rank < 0 || rank >= size {
				t.Fatalf("%v has a rank beyond the job", n)
			}
		}
	})
}
