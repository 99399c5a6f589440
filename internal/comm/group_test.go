package comm

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// groupOf returns a group as job rank 4 sees it.
func groupOf(members ...int32) *Group { return newGroup(members, 4) }

func TestGroupOperations(t *testing.T) {
	must := func(g *Group, err error) *Group {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return g
	}
	a, b := groupOf(0, 7, 2, 9, 5), groupOf(9, 4, 0)
	for name, c := range map[string][2]*Group{
		"union":        {a.Union(b), groupOf(0, 7, 2, 9, 5, 4)},
		"empty union":  {new(Group).Union(b), b},
		"intersection": {b.Intersection(a), groupOf(9, 0)},
		"difference":   {b.Difference(a), groupOf(4)},
		"incl":         {must(b.Incl([]int{2, 1})), groupOf(0, 4)},
		"excl":         {must(b.Excl([]int{0})), groupOf(4, 0)},
		"range incl":   {must(a.RangeIncl([]Range{{4, -1, -2}, {1, 2, 5}})), groupOf(5, 2, 0, 7)},
		"range excl":   {must(a.RangeExcl([]Range{{0, 5, 2}})), groupOf(7, 9)},
	} {
		if got, want := c[0], c[1]; !slices.Equal(got.members, want.members) || got.Rank() != want.Rank() {
			t.Errorf("%s: members %v and rank %d; want %v and %d", name, got.members, got.Rank(), want.members, want.Rank())
		}
	}
	ranks, err := b.Translate([]int{0, 1, engine.ProcNull, 2}, a)
	if err != nil || !slices.Equal(ranks, []int{3, Undefined, engine.ProcNull, 0}) {
		t.Errorf("Translate gave %v, %v", ranks, err)
	}
	for want, other := range map[Likeness]*Group{Identical: groupOf(9, 4, 0), Similar: groupOf(0, 4, 9), Unequal: groupOf(9, 4, 1)} {
		if got := b.Compare(other); got != want {
			t.Errorf("compared with %v: %d, want %d", other.members, got, want)
		}
	}
}

func TestBadRangesAreRefusedQuickly(t *testing.T) {
	g := groupOf(0, 1, 2)
	for class, ranges := range map[fault.Class][][]Range{
		fault.Argument: {{{0, 1, 0}}, {{2, 0, 1}}, {{0, 2, -1}}, {{0, math.MaxInt32, 1}}, {{-1, 1, 1}}},
		fault.Rank:     {{{0, 2, 1}, {1, 1, 1}}},
	} {
		for _, r := range ranges {
			if _, err := g.RangeIncl(r); !errors.Is(err, class) {
				t.Errorf("%v gave %v, want %v", r, err, class)
			}
		}
	}
}

func TestRanksAreFoundInGroupsOfAnySize(t *testing.T) {
	for size := 1; size < 100; size++ {
		members := make([]int32, size)
		for rank := range members {
			members[rank] = int32(size-rank) * 64
		}
		g := newGroup(members, -1)
		for rank, member := range members {
			if found, absent := g.find(member), g.find(member+1); found != rank || absent != Undefined {
				t.Fatalf("rank %d of %d was found as %d, and a stranger as %d", rank, size, found, absent)
			}
		}
	}
}
