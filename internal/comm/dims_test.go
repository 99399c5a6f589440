package comm

import (
	"errors"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

func TestDimsCreate(t *testing.T) {
	for _, c := range []struct {
		nodes      int
		dims, want []int
	}{
		{16, []int{0, 0, 0}, []int{4, 2, 2}},
		{6, []int{0, 3, 0}, []int{2, 3, 1}},
		{1, nil, nil},
		{5040, []int{0, 0, 0}, []int{21, 16, 15}},
		{72, []int{0, 0}, []int{9, 8}},
		{1<<31 - 1, []int{0, 0}, []int{1<<31 - 1, 1}},
		{2095133040, []int{0, 0, 0}, []int{1292, 1287, 1260}},
		{2095133040, make([]int, 100), append([]int{19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2}, slices.Repeat([]int{1}, 86)...)},
	} {
		if err := DimsCreate(c.nodes, c.dims); err != nil || !slices.Equal(c.dims, c.want) {
			t.Errorf("%d nodes: got %v, %v; want %v", c.nodes, c.dims, err, c.want)
		}
	}
	for nodes, dims := range map[int][]int{0: {0}, 7: {0, 3}, 8: {2, 2}, 9: {-1, 0}, 2: nil, 1 << 40: {0}} {
		if err := DimsCreate(nodes, dims); !errors.Is(err, fault.Dims) {
			t.Errorf("%d nodes in %v gave %v", nodes, dims, err)
		}
	}
}

// leastSpread tries every factorization of n into parts more factors.
func leastSpread(n, parts, low, high int) int {
	if parts == 1 {
		return max(high, n) - min(low, n)
	}
	best := 1 << 30
	for d := 1; d <= n; d++ {
		if n%d == 0 {
			best = min(best, leastSpread(n/d, parts-1, min(low, d), max(high, d)))
		}
	}
	return best
}

func TestDimsCreateIsAsBalancedAsCanBe(t *testing.T) {
	for nodes := 1; nodes <= 1000; nodes++ {
		for parts := 1; parts <= 5; parts++ {
			dims := make([]int, parts)
			err := DimsCreate(nodes, dims)
			slices.Reverse(dims)
			if err != nil || product(dims) != nodes || !slices.IsSorted(dims) || dims[parts-1]-dims[0] != leastSpread(nodes, parts, nodes, 1) {
				t.Fatalf("%d nodes: got %v reversed, %v", nodes, dims, err)
			}
		}
	}
}

func BenchmarkDimsCreateWithMostDivisors(b *testing.B) {
	for b.Loop() {
		for parts := 1; parts <= 20; parts++ {
			if err := DimsCreate(2095133040, make([]int, parts)); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func product(extents []int) int {
	n := 1
	for _, extent := range extents {
		n *= extent
	}
	return n
}
