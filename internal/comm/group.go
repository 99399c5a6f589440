package comm

import (
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Undefined is the rank of a process outside a group, and the color that joins no communicator.
// Both C ABIs use this value.
const Undefined = -32766

// A Likeness is the result of comparing two groups or two communicators.
type Likeness int

// From most alike to least.
const (
	Identical Likeness = iota // one communicator; or groups with the same members in the same order
	Congruent                 // two communicators with the same members in the same order
	Similar                   // the same members in another order
	Unequal
)

// A Group is an ordered set of processes, as one process sees it. It never changes, and needs no freeing.
// The zero Group is empty.
type Group struct {
	members []peer.ID
	own     int // this process's rank plus one; 0 outside the group

	// index is a hash table of ranks plus one, by the member's ID. It is made on first use, and never replaced.
	index atomic.Pointer[[]int32]
}

// newGroup keeps members. self is this process's ID, or is negative if it cannot be among them.
func newGroup(members []peer.ID, self peer.ID) *Group {
	return &Group{members: members, own: slices.Index(members, self) + 1}
}

// Size returns the number of members.
func (g *Group) Size() int { return len(g.members) }

// Rank returns this process's rank in the group, or Undefined.
func (g *Group) Rank() int {
	if g.own == 0 {
		return Undefined
	}
	return g.own - 1
}

// Members returns the ID of each member. The caller must not change it.
func (g *Group) Members() []peer.ID { return g.members }

func (g *Group) self() peer.ID {
	if g.own == 0 {
		return -1
	}
	return g.members[g.own-1]
}

// find returns the rank of a process in the group, or Undefined.
func (g *Group) find(id peer.ID) int {
	if int(id) < len(g.members) && g.members[id] == id {
		return int(id)
	}
	if g.index.Load() == nil {
		const fewMembers = 16 // are searched faster than a table is made
		if len(g.members) <= fewMembers {
			for rank, member := range g.members {
				if member == id {
					return rank
				}
			}
			return Undefined
		}
		goruntime.Enter(g.makeIndex)
	}
	index := *g.index.Load()
	for i := firstPlace(id, index); index[i] != 0; i = (i + 1) & (len(index) - 1) {
		if rank := int(index[i] - 1); g.members[rank] == id {
			return rank
		}
	}
	return Undefined
}

// firstPlace is Fibonacci hashing, which spreads IDs that are evenly spaced.
func firstPlace(id peer.ID, index []int32) int {
	return int(uint64(uint32(id)*2654435769) * uint64(len(index)) >> 32)
}

func (g *Group) makeIndex() {
	index := make([]int32, 2<<bits.Len(uint(len(g.members))))
	for rank, member := range g.members {
		i := firstPlace(member, index)
		for index[i] != 0 {
			i = (i + 1) & (len(index) - 1)
		}
		index[i] = int32(rank + 1)
	}
	g.index.CompareAndSwap(nil, &index)
}

// RankIn returns the rank in other of a rank of g: Undefined if it has none, ProcNull for ProcNull.
func (g *Group) RankIn(other *Group, rank int) (int, error) {
	if rank == engine.ProcNull {
		return rank, nil
	}
	if err := g.checkRank(rank); err != nil {
		return 0, err
	}
	return other.find(g.members[rank]), nil
}

// Translate is RankIn for several ranks.
func (g *Group) Translate(ranks []int, other *Group) (translated []int, err error) {
	translated = make([]int, len(ranks))
	for i, rank := range ranks {
		if translated[i], err = g.RankIn(other, rank); err != nil {
			return nil, err
		}
	}
	return translated, nil
}

// Compare returns Identical, Similar or Unequal.
func (g *Group) Compare(other *Group) Likeness {
	if g == other || slices.Equal(g.members, other.members) {
		return Identical
	}
	if g.Size() != other.Size() {
		return Unequal
	}
	for _, member := range g.members {
		if other.find(member) == Undefined {
			return Unequal
		}
	}
	return Similar
}

// filter returns the members of g that are in other, or those that are not.
func (g *Group) filter(other *Group, inside bool) []peer.ID {
	var kept []peer.ID
	for _, member := range g.members {
		if (other.find(member) != Undefined) == inside {
			kept = append(kept, member)
		}
	}
	return kept
}

// Union returns the members of g, then those of other that g lacks.
func (g *Group) Union(other *Group) *Group {
	return newGroup(slices.Concat(g.members, other.filter(g, false)), max(g.self(), other.self()))
}

// Intersection returns the members of g that are in other, in g's order.
func (g *Group) Intersection(other *Group) *Group { return newGroup(g.filter(other, true), g.self()) }

// Difference returns the members of g that are not in other, in g's order.
func (g *Group) Difference(other *Group) *Group { return newGroup(g.filter(other, false), g.self()) }

// Incl returns the members with the given distinct ranks, in that order.
func (g *Group) Incl(ranks []int) (*Group, error) {
	if _, err := g.mark(ranks); err != nil {
		return nil, err
	}
	return g.pick(ranks), nil
}

func (g *Group) pick(ranks []int) *Group {
	members := make([]peer.ID, len(ranks))
	for i, rank := range ranks {
		members[i] = g.members[rank]
	}
	return newGroup(members, g.self())
}

// Excl returns g without the members that have the given distinct ranks.
func (g *Group) Excl(ranks []int) (*Group, error) {
	excluded, err := g.mark(ranks)
	if err != nil {
		return nil, err
	}
	members := make([]peer.ID, 0, g.Size()-len(ranks))
	for rank, member := range g.members {
		if !excluded[rank] {
			members = append(members, member)
		}
	}
	return newGroup(members, g.self()), nil
}

func (g *Group) mark(ranks []int) ([]bool, error) {
	marked := make([]bool, g.Size())
	for _, rank := range ranks {
		if err := g.checkRank(rank); err != nil {
			return nil, err
		}
		if marked[rank] {
			return nil, fault.New(fault.Rank, "rank %d is listed twice; the ranks must be distinct", rank)
		}
		marked[rank] = true
	}
	return marked, nil
}

func (g *Group) checkRank(rank int) error {
	if uint(rank) >= uint(len(g.members)) {
		return g.outside(rank)
	}
	return nil
}

//go:noinline
func (g *Group) outside(rank int) error {
	return goruntime.NewError(func() error { return fault.New(fault.Rank, "rank %d is outside a group of %d", rank, g.Size()) })
}

// A Range is the ranks First, First+Stride and so on, as far as Last. Stride may be negative.
type Range struct{ First, Last, Stride int }

// RangeIncl is Incl of the ranks in the ranges.
func (g *Group) RangeIncl(ranges []Range) (*Group, error) {
	ranks, err := g.expand(ranges)
	if err != nil {
		return nil, err
	}
	return g.Incl(ranks)
}

// RangeExcl is Excl of the ranks in the ranges.
func (g *Group) RangeExcl(ranges []Range) (*Group, error) {
	ranks, err := g.expand(ranges)
	if err != nil {
		return nil, err
	}
	return g.Excl(ranks)
}

func (g *Group) expand(ranges []Range) ([]int, error) {
	var ranks []int
	for i, r := range ranges {
		if r.Stride == 0 || r.Stride > 0 && r.First > r.Last || r.Stride < 0 && r.First < r.Last {
			return nil, fault.New(fault.Argument, "range %d never gets from %d to %d with stride %d",
				i, r.First, r.Last, r.Stride)
		}
		for rank := r.First; r.Stride > 0 && rank <= r.Last || r.Stride < 0 && rank >= r.Last; rank += r.Stride {
			if rank < 0 || rank >= g.Size() {
				return nil, fault.New(fault.Argument, "range %d reaches rank %d, outside a group of %d", i, rank, g.Size())
			}
			if ranks = append(ranks, rank); len(ranks) > g.Size() {
				return ranks, nil // one is repeated by now, which the caller reports
			}
		}
	}
	return ranks, nil
}
