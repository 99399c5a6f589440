package face

import (
	"math"
	"slices"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// sides reads the buffers of one collective call, and keeps the first error. Each reader takes the prefix
// of the arguments' names, such as "send". A call reads only those that are significant on its rank.
type sides struct {
	c    *Comm
	form Form
	err  error
	room *[]datatype.Buffer // for the v and w forms
}

// A blocking call reuses its room, so that it gives the collector no work.
var rooms = sync.Pool{New: func() any { return new([]datatype.Buffer) }}

func (s *sides) fail(prefix string, err error) {
	if s.err == nil {
		s.err = blame(prefix, err)
	}
}

// run hands the call to the communicator's team, unless an argument was wrong.
func (s *sides) run(call coll.Call) (r Request, err error) {
	team, err := s.c.Team()
	switch {
	case s.err != nil:
		return r, s.err
	case err != nil:
		return r, err
	case s.form == Nonblocking:
		return s.c.request(team.Start(&call))
	case s.form == Persistent:
		id, err := team.Persistent(&call)
		return s.c.inactive(id, err)
	}
	if err = team.Run(&call); s.room != nil {
		clear(*s.room)
		*s.room = (*s.room)[:0]
		rooms.Put(s.room)
	}
	return r, err
}

// hasShare reports whether this rank has a block of its own in a call with that root.
func (s *sides) hasShare(root int) bool { return root >= 0 }

func (s *sides) inPlace(address Address) bool { return address.inPlace() && !s.c.IsInter() }

// one reads a buffer that cannot be in place.
func (s *sides) one(prefix string, address Address, count int, t *Datatype) datatype.Buffer {
	b, err := buffer(address, count, t)
	if err != nil {
		s.fail(prefix, err)
	}
	return b
}

// own reads a buffer that may be in place, and then ignores its count and type.
func (s *sides) own(prefix string, address Address, count int, t *Datatype) datatype.Buffer {
	if s.inPlace(address) {
		return coll.InPlace()
	}
	return s.one(prefix, address, count, t)
}

// blocks reads a buffer that has count elements for each of n ranks.
func (s *sides) blocks(prefix string, n int, address Address, count int, t *Datatype) datatype.Buffer {
	if count < 0 || count > math.MaxInt>>31 && count > math.MaxInt/max(n, 1) {
		s.fail(prefix, fault.New(fault.Count, "it is %d, and must be from 0 to %d", count, math.MaxInt/max(n, 1)))
		return datatype.Buffer{}
	}
	return s.one(prefix, address, n*count, t)
}

// parts reads the n buffers of a v form, whose displacements count extents of the type.
func (s *sides) parts(prefix string, n int, address Address, counts, displacements Array, t *Datatype) []datatype.Buffer {
	extent := 0
	if t != nil {
		extent = t.Extent()
	}
	parts := s.newParts(prefix, n, counts, displacements)
	for i := range parts {
		parts[i] = s.part(prefix, address, displacements.at(i).get()*extent, counts.at(i).get(), t)
	}
	return parts
}

// typedParts reads the n buffers of a w form, whose displacements count bytes.
func (s *sides) typedParts(prefix string, n int, address Address, counts, displacements, types Array) []datatype.Buffer {
	s.fail(prefix+"types", types.need(n))
	parts := s.newParts(prefix, n, counts, displacements)
	for i := range parts {
		parts[i] = s.part(prefix, address, displacements.at(i).get(), counts.at(i).get(), datatypes.find(types.at(i).handle()))
	}
	return parts
}

func (s *sides) part(prefix string, address Address, offset, count int, t *Datatype) datatype.Buffer {
	if count != 0 && address.inPlace() {
		offset = 0 // so that buffer sees the marker
	}
	return s.one(prefix, address+Address(offset), count, t)
}

// newParts returns none if the arrays cannot be read.
func (s *sides) newParts(prefix string, n int, counts, displacements Array) []datatype.Buffer {
	if s.fail(prefix, counts.need(n)); displacements.need(n) != nil {
		s.fail(prefix[:1]+"displs", errNullArray)
	}
	if s.err != nil {
		return nil
	}
	if s.form != Blocking {
		return make([]datatype.Buffer, n)
	}
	if s.room == nil {
		s.room, _ = rooms.Get().(*[]datatype.Buffer)
	}
	used := len(*s.room)
	*s.room = slices.Grow(*s.room, n)[:used+n]
	return (*s.room)[used:]
}

var errAliased = fault.New(fault.Buffer, "sendbuf and recvbuf are the same memory; use MPI_IN_PLACE")

// apart refuses the commonest overlap, that of two buffers which start together.
func (s *sides) apart(a, b datatype.Buffer) {
	if a.Base == b.Base && a.Len > 0 && b.Len > 0 {
		s.fail("", errAliased)
	}
}

// apartFromBlock is apart for this rank's block of a whole.
func (s *sides) apartFromBlock(block, whole datatype.Buffer) {
	if start := s.c.Rank() * block.Len; !s.c.IsInter() && whole.Layout == nil && block.Len > 0 && start+block.Len <= whole.Len {
		s.apart(block, whole.Slice(start, block.Len))
	}
}

func (s *sides) apartFromPart(part datatype.Buffer, parts []datatype.Buffer) {
	if !s.c.IsInter() && s.err == nil {
		s.apart(part, parts[s.c.Rank()])
	}
}
