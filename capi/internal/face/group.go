package face

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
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
	emptyGroup.publish()
}

// newGroup is for a group that is asked for again and again, such as a communicator's.
func newGroup(inner *comm.Group, session *Session) (g *Group, err error) {
	sum := hash(addressOf(inner))
	if g, h := groups.reuse(sum); g != nil {
		if g.Group == inner && g.session == session {
			return g.revive(h), nil
		}
		groups.end(h, g)
	}
	err = goruntime.NewError(func() (err error) {
		if g, err = addGroup(inner, session); err == nil {
			g.keep(sum)
		}
		return err
	})
	return g, err
}

func addGroup(inner *comm.Group, session *Session) (*Group, error) {
	if inner.Size() == 0 {
		return emptyGroup, nil
	}
	g, err := groups.add(&Group{Group: inner, session: session})
	if err == nil {
		g.publish()
	}
	return g, err
}

func (g *Group) keep(sum hash) {
	const groupBytes, memberBytes = 100, 20
	if g != emptyGroup {
		groups.keep(g.handle, sum, groupBytes+memberBytes*g.Size())
	}
}

func (g *Group) revive(h Handle) *Group {
	g.handle = h
	shared.groups.republish(h)
	return g
}

// part gives a handle to a group that was picked from g.
func (g *Group) part(inner *comm.Group, err error) (*Group, error) {
	if err != nil {
		return nil, err
	}
	return addGroup(inner, g.session)
}

var likenesses = enum[comm.Likeness]{
	"MPI_IDENT": comm.Identical, "MPI_CONGRUENT": comm.Congruent, "MPI_SIMILAR": comm.Similar, "MPI_UNEQUAL": comm.Unequal,
}

func GroupSize(g *Group) (int, error)       { return g.Size(), nil }
func GroupRank(g *Group) (int, error)       { return g.Rank(), nil }
func GroupCompare(a, b *Group) (int, error) { return abi.likenesses[a.Compare(b.Group)], nil }

func GroupTranslateRanks(from *Group, n int, ranks List, to *Group, into Array) error {
	if !into.holds(n) {
		return blame("ranks2", errNullArray)
	}
	for i, given := range ranks.int32s(n) {
		rank := int(given)
		if rank == abi.procNull {
			rank = engine.ProcNull
		} else if rank < 0 {
			return goruntime.NewError(func() error {
				return blame("ranks1", fault.New(fault.Rank, "element %d is %d, and may be negative only as MPI_PROC_NULL", i, given))
			})
		}
		rank, err := from.RankIn(to.Group, rank)
		if err != nil {
			return blame("ranks1", err)
		}
		into.at(i).set(rankToC(rank))
	}
	return nil
}

func GroupUnion(a, b *Group) (*Group, error) {
	return addGroup(a.Union(b.Group), cmp.Or(a.session, b.session))
}

func GroupIntersection(a, b *Group) (*Group, error) { return a.part(a.Intersection(b.Group), nil) }
func GroupDifference(a, b *Group) (*Group, error)   { return a.part(a.Difference(b.Group), nil) }

// GroupIncl uses spares, since a window's epochs ask for the same neighbours each time.
func GroupIncl(g *Group, n int, ranks List) (part *Group, err error) {
	sum := hash(addressOf(g.Group)).withList(ranks)
	if part, h := groups.reuse(sum); part != nil {
		if part.isPickedFrom(g, ranks.int32s(n)) {
			return part.revive(h), nil
		}
		groups.end(h, part)
	}
	err = goruntime.NewError(func() error {
		picked := make([]int, n)
		ranks.read(picked)
		inner, err := g.Incl(picked)
		if part, err = g.part(inner, blame("ranks", err)); err == nil {
			part.keep(sum)
		}
		return err
	})
	return part, err
}

func (g *Group) isPickedFrom(whole *Group, ranks []int32) bool {
	if g.Size() != len(ranks) || g.session != whole.session {
		return false
	}
	for i, rank := range ranks {
		if uint(rank) >= uint(whole.Size()) || whole.Members()[rank] != g.Members()[i] {
			return false
		}
	}
	return true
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
		shared.groups.withdraw(g.handle)
		groups.remove(g)
	}
	return nil
}
