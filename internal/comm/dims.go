package comm

import (
	"math"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// DimsCreate fills the zeros in dims, in non-increasing order, so that the product of dims is nodes.
// It makes the largest and smallest of them as close as can be. Of such choices it takes the one whose small
// extents are greatest, which gives programs the grids that they know from MPICH.
func DimsCreate(nodes int, dims []int) error {
	if nodes < 1 || nodes > math.MaxInt32 {
		return fault.New(fault.Dims, "a grid of %d nodes; it takes 1 to %d", nodes, math.MaxInt32)
	}
	rest, open := nodes, 0
	for i, extent := range dims {
		switch {
		case extent < 0:
			return fault.New(fault.Dims, "dimension %d is %d; give its extent, or 0 to have it chosen", i, extent)
		case extent == 0:
			open++
		case rest%extent != 0:
			return fault.New(fault.Dims, "the extents given in %v do not divide %d nodes", dims, nodes)
		default:
			rest /= extent
		}
	}
	if open == 0 && rest != 1 {
		return fault.New(fault.Dims, "the extents %v make %d nodes, not %d", dims, nodes/rest, nodes)
	}
	search := factorSearch{divisors: divisors(rest, make([]int, 32)), parts: open, spread: math.MaxInt}
	search.extend(make([]int, 0, 8), rest)
	for i := range dims {
		if dims[i] != 0 {
			continue
		}
		dims[i] = 1
		if len(search.best) > 0 {
			dims[i], search.best = search.best[0], search.best[1:]
		}
	}
	return nil
}

// divisors returns those of n above 1, in increasing order.
func divisors(n int, room []int) []int {
	found := room[:0]
	for d := uint32(1); int(d)*int(d) <= n; d++ {
		if uint32(n)%d == 0 {
			found = append(found, int(d))
		}
	}
	for _, d := range slices.Backward(found) {
		if d*d != n {
			found = append(found, n/d)
		}
	}
	return found[1:]
}

// A factorSearch tries non-increasing lists of factors in lexical order, by branch and bound.
// The trailing ones of a list are left out.
type factorSearch struct {
	divisors []int
	parts    int
	best     []int
	spread   int // of best
}

// liftsSmallEnd reports whether factors exceeds the best list, when both are read backward.
func (s *factorSearch) liftsSmallEnd(factors []int) bool {
	if len(factors) != len(s.best) {
		return len(factors) > len(s.best)
	}
	for i, factor := range slices.Backward(factors) {
		if factor != s.best[i] {
			return factor > s.best[i]
		}
	}
	return false
}

func (s *factorSearch) extend(factors []int, rest int) {
	left := s.parts - len(factors)
	if rest == 1 {
		if len(factors) == 0 {
			return
		}
		least := 1
		if left == 0 {
			least = factors[len(factors)-1]
		}
		if spread := factors[0] - least; spread < s.spread || spread == s.spread && s.liftsSmallEnd(factors) {
			s.best, s.spread = append(s.best[:0], factors...), spread
		}
		return
	}
	if left == 0 {
		return
	}
	// Of the factors still to come, the first is at least their geometric mean and the last at most that.
	mean := float64(rest)
	switch {
	case left == 2:
		mean = math.Sqrt(mean)
	case left > 2:
		mean = math.Exp(math.Log(mean) / float64(left))
	}
	const slack = 1e-6
	start, _ := slices.BinarySearch(s.divisors, int(math.Ceil(mean-slack)))
	for _, d := range s.divisors[start:] {
		first := d
		if len(factors) > 0 {
			first = factors[0]
		}
		if d > rest || len(factors) > 0 && d > factors[len(factors)-1] || first-int(mean+slack) > s.spread {
			return
		}
		if rest%d == 0 {
			s.extend(append(factors, d), rest/d)
		}
	}
}
