package face

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Group is a group with its handle.
type Group struct {
	object
	*comm.Group
	session *Session // that it came from, if any
}

var (
	groups     registry[Group, *Group]
	emptyGroup = &Group{Group: &comm.Group{}}
)

func defineGroups() {
	groups.open(groupKind, "group", "MPI_GROUP_NULL", "MPI_ERR_GROUP")
	groups.define("MPI_GROUP_EMPTY", emptyGroup)
}

func newGroup(inner *comm.Group, session *Session) (*Group, error) {
	if inner.Size() == 0 {
		return emptyGroup, nil
	}
	return groups.add(&Group{Group: inner, session: session})
}

// part gives a handle to a group that was picked from g.
func (g *Group) part(inner *comm.Group, err error) (*Group, error) {
	if err != nil {
		return nil, err
	}
	return newGroup(inner, g.session)
}

var likenesses = enum[comm.Likeness]{
	"MPI_IDENT": comm.Identical, "MPI_CONGRUENT": comm.Congruent, "MPI_SIMILAR": comm.Similar, "MPI_UNEQUAL": comm.Unequal,
}

func GroupSize(g *Group) (int, error)       { return g.Size(), nil }
func GroupRank(g *Group) (int, error)       { return g.Rank(), nil }
func GroupCompare(a, b *Group) (int, error) { return likenesses.toC(a.Compare(b.Group)), nil }

func GroupTranslateRanks(from *Group, _ int, ranks []int, to *Group, into Array) error {
	for i, rank := range ranks {
		if rank == abi.procNull {
			ranks[i] = engine.ProcNull
		} else if rank < 0 {
			return blame("ranks1", fault.New(fault.Rank, "element %d is %d, and may be negative only as MPI_PROC_NULL", i, rank))
		}
	}
	ranks, err := from.Translate(ranks, to.Group)
	if err != nil {
		return blame("ranks1", err)
	}
	for i, rank := range ranks {
		ranks[i] = rankToC(rank)
	}
	return blame("ranks2", into.put(ranks))
}

func GroupUnion(a, b *Group) (*Group, error) {
	return newGroup(a.Union(b.Group), cmp.Or(a.session, b.session))
}

func GroupIntersection(a, b *Group) (*Group, error) { return a.part(a.Intersection(b.Group), nil) }
func GroupDifference(a, b *Group) (*Group, error)   { return a.part(a.Difference(b.Group), nil) }

func GroupIncl(g *Group, _ int, ranks []int) (*Group, error) {
	part, err := g.Incl(ranks)
	return g.part(part, blame("ranks", err))
}

func GroupExcl(g *Group, _ int, ranks []int) (*Group, error) {
	part, err := g.Excl(ranks)
	return g.part(part, blame("ranks", err))
}

func GroupRangeIncl(g *Group, n int, triples Array) (*Group, error) {
	return g.byRanges(g.RangeIncl, n, triples)
}

func GroupRangeExcl(g *Group, n int, triples Array) (*Group, error) {
	return g.byRanges(g.RangeExcl, n, triples)
}

func (g *Group) byRanges(pick func([]comm.Range) (*comm.Group, error), n int, triples Array) (*Group, error) {
	if err := triples.need(n); err != nil {
		return nil, blame("ranges", err)
	}
	var ranges []comm.Range
	for i := 0; i < 3*n; i += 3 {
		ranges = append(ranges, comm.Range{First: triples.at(i).get(), Last: triples.at(i + 1).get(), Stride: triples.at(i + 2).get()})
	}
	part, err := pick(ranges)
	return g.part(part, blame("ranges", err))
}

func GroupFree(g *Group) error {
	if g != emptyGroup {
		groups.remove(g)
	}
	return nil
}
