package waitfor

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// A Set holds ranks as ascending runs, each with its first and last. So the sources of a wildcard take little room.
type Set [][2]int32

// SetOf returns the set of some ranks.
func SetOf(ranks ...int32) (s Set) {
	for _, rank := range slices.Sorted(slices.Values(ranks)) {
		s = s.extend([2]int32{rank, rank})
	}
	return s
}

// Union returns a new set of the ranks that are in any of the sets.
func Union(sets ...Set) (s Set) {
	runs := slices.Concat(sets...)
	slices.SortFunc(runs, func(a, b [2]int32) int { return int(a[0] - b[0]) })
	for _, run := range runs {
		s = s.extend(run)
	}
	return s
}

// extend adds a run that starts no earlier than the set's last.
func (s Set) extend(run [2]int32) Set {
	if last := len(s) - 1; last >= 0 && run[0] <= s[last][1]+1 {
		s[last][1] = max(s[last][1], run[1])
		return s
	}
	return append(s, run)
}

// All yields the ranks in order.
func (s Set) All() iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, run := range s {
			for rank := run[0]; rank <= run[1]; rank++ {
				if !yield(rank) {
					return
				}
			}
		}
	}
}

// Has reports whether a rank is in the set.
func (s Set) Has(rank int32) bool {
	i, _ := slices.BinarySearchFunc(s, rank, func(run [2]int32, rank int32) int { return int(run[1] - rank) })
	return i < len(s) && s[i][0] <= rank
}

func (s Set) single() bool { return len(s) == 1 && s[0][0] == s[0][1] }

// String returns "rank 3" or "ranks 0, 1, 4-9".
func (s Set) String() string {
	const shown = 24
	if s.single() {
		return fmt.Sprint("rank ", s[0][0])
	}
	var runs []string
	for _, run := range s[:min(len(s), shown)] {
		switch run[1] - run[0] {
		case 0:
			runs = append(runs, fmt.Sprint(run[0]))
		case 1:
			runs = append(runs, fmt.Sprintf("%d, %d", run[0], run[1]))
		default:
			runs = append(runs, fmt.Sprintf("%d-%d", run[0], run[1]))
		}
	}
	if more := len(slices.Collect(s[len(runs):].All())); more > 0 {
		return fmt.Sprintf("ranks %s and %d more", strings.Join(runs, ", "), more)
	}
	return "ranks " + strings.Join(runs, ", ")
}
