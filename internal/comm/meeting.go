package comm

import (
	"cmp"
	"context"
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A meeting is the ranks that make a communicator together. They talk point to point, not through package
// coll: some meetings are of a subgroup and are told apart by tag alone, and a communicator that only
// breeds others should cost no collective state.
type meeting struct {
	*process
	context engine.Context
	tag     int
	ranks   []int // in the context; nil when all attend
	seat    int   // this rank's place among those attending
}

func (m *meeting) size() int {
	if m.ranks == nil {
		return len(m.context.Peers)
	}
	return len(m.ranks)
}

// rank returns the context's name for a seat, counting round the table in either direction.
func (m *meeting) rank(seat int) int {
	seat = (seat + m.size()) % m.size()
	if m.ranks == nil {
		return seat
	}
	return m.ranks[seat]
}

// meetAll convenes every rank of the communicator: both groups, if it has two, the first group seated first.
func (c *Comm) meetAll() *meeting {
	all, seat := c.local, c.Rank()
	if c.IsInter() {
		first, second := c.local, c.remote
		if !c.inFirstGroup() {
			first, second, seat = second, first, seat+c.PeerSize()
		}
		all = side{
			group: &Group{members: slices.Concat(first.group.members, second.group.members)},
			ids:   slices.Concat(first.allIDs(c.context.ID), second.allIDs(c.context.ID)),
		}
	}
	return &meeting{
		process: c.process,
		context: all.context(c.context.ID, creationSpace, seat),
		tag:     int(c.creations.Add(1) & engine.MaxTag),
		seat:    seat,
	}
}

// inFirstGroup orders the two groups of an intercommunicator, alike on both.
func (c *Comm) inFirstGroup() bool { return c.local.group.members[0] < c.remote.group.members[0] }

// bySide cuts what meetAll gathered into the offers of the local group and of the remote group.
func (c *Comm) bySide(offers []offer) (local, remote []offer) {
	if c.IsInter() && !c.inFirstGroup() {
		return offers[c.PeerSize():], offers[:c.PeerSize()]
	}
	return offers[:c.Size()], offers[c.Size():]
}

func (s side) allIDs(own uint32) []uint32 {
	if s.ids == nil {
		return slices.Repeat([]uint32{own}, s.group.Size())
	}
	return s.ids
}

// A purpose is the kind of call that brings a rank to a meeting.
type purpose int64

const (
	toDuplicate purpose = iota
	toSplit
	toFound
	toJoin
	toMerge
)

func (p purpose) String() string {
	return [...]string{
		"Dup, Idup or DistGraphCreate", "Split, Create, CartCreate or their kin", "CreateGroup", "IntercommCreate", "IntercommMerge",
	}[p]
}

// checkPurposes fails, alike on every rank, unless all came for one thing. They would otherwise leave
// with communicators that do not fit together.
func checkPurposes(offers []offer) error {
	first := offers[0]
	for _, o := range offers {
		if o.purpose != first.purpose {
			return fault.New(fault.Mismatch, "world rank %d called %v, but world rank %d called %v",
				first.jobRank, first.purpose, o.jobRank, o.purpose)
		}
	}
	return nil
}

// An offer is what each rank brings to a meeting.
type offer struct {
	purpose    purpose
	color, key int64
	id         uint32 // the first that it will receive on
	jobRank    int32
}

// newOffer passes over IDs that are still in use when the counter comes round. Blocks of one length start
// at the same IDs on every lap.
func (p *process) newOffer(why purpose, color, key int) offer {
	for {
		id := p.engine.NewContextIDs(spaces)
		if _, taken := p.alive.Load(id); !taken {
			return offer{purpose: why, color: int64(color), key: int64(key), id: id, jobRank: int32(p.engine.Rank())}
		}
	}
}

// sideOf makes a side of the ranks that made the offers, as seen by the one that made own.
func sideOf(offers []offer, own offer) side {
	members := make([]int32, len(offers))
	for i, o := range offers {
		members[i] = o.jobRank
	}
	return side{group: newGroup(members, own.jobRank), ids: idsOf(offers, own)}
}

func idsOf(offers []offer, own offer) []uint32 {
	if !slices.ContainsFunc(offers, func(o offer) bool { return o.id != own.id }) {
		return nil
	}
	ids := make([]uint32, len(offers))
	for i, o := range offers {
		ids[i] = o.id
	}
	return ids
}

// A roundOfOffers is the task that shows every offer to every rank, by Bruck's allgather.
type roundOfOffers struct {
	*meeting
	offers  []offer // from this seat onward, until the end; then by seat
	have    int
	pending []engine.Request
	err     error
	finish  func([]offer)
}

func (m *meeting) newRound(own offer, finish func([]offer)) *roundOfOffers {
	offers := make([]offer, m.size())
	offers[0] = own
	return &roundOfOffers{meeting: m, offers: offers, have: 1, finish: finish}
}

// Advance implements engine.Task.
func (r *roundOfOffers) Advance() (engine.Request, engine.Result) {
	for {
		for ; len(r.pending) > 0; r.pending = r.pending[1:] {
			if state, _ := r.engine.Peek(r.pending[0]); state == engine.Pending {
				return r.pending[0], engine.Result{}
			}
			_, err := r.engine.Wait(r.pending[0])
			r.err = cmp.Or(r.err, err)
		}
		if r.err != nil || r.have == len(r.offers) {
			break
		}
		n := min(r.have, len(r.offers)-r.have)
		r.await(r.engine.Irecv(&r.context, datatype.Values(r.offers[r.have:r.have+n]), r.rank(r.seat+r.have), r.tag))
		r.await(r.engine.Isend(&r.context, datatype.Values(r.offers[:n]), r.rank(r.seat-r.have), r.tag, engine.Standard))
		r.have += n
	}
	if r.err == nil {
		first := len(r.offers) - r.seat
		bySeat := slices.Concat(r.offers[first:], r.offers[:first])
		if r.err = checkPurposes(bySeat); r.err == nil {
			r.finish(bySeat)
		}
	}
	return 0, engine.Result{Status: engine.Status{Source: engine.AnySource, Tag: engine.AnyTag}, Err: r.err}
}

func (r *roundOfOffers) await(request engine.Request, err error) {
	if r.err = cmp.Or(r.err, err); err == nil {
		r.pending = append(r.pending, request)
	}
}

// exchange returns everyone's offer, by seat.
func (m *meeting) exchange(own offer) (offers []offer, err error) {
	round := m.newRound(own, func(all []offer) { offers = all })
	for {
		next, result := round.Advance()
		if next == 0 {
			return offers, result.Err
		}
		if err := m.engine.Await(context.Background(), next); err != nil {
			return nil, err
		}
	}
}

// announce passes the leader's offers, however many, to every seat down a binomial tree.
func (m *meeting) announce(offers []offer, leader int) (_ []offer, err error) {
	place := (m.seat - leader + m.size()) % m.size()
	reach := 1
	for reach < m.size() && place&reach == 0 {
		reach *= 2
	}
	if place != 0 {
		if offers, err = receiveOffers(m.engine, &m.context, m.rank(m.seat-reach), m.tag); err != nil {
			return nil, err
		}
	}
	for reach /= 2; reach > 0; reach /= 2 {
		if place+reach >= m.size() {
			continue
		}
		if err := m.engine.Send(&m.context, datatype.Values(offers), m.rank(m.seat+reach), m.tag, engine.Standard); err != nil {
			return nil, err
		}
	}
	return offers, nil
}

func receiveOffers(e *engine.Engine, c *engine.Context, source, tag int) ([]offer, error) {
	message, status, err := e.Mprobe(c, source, tag)
	if err != nil {
		return nil, err
	}
	offers := make([]offer, status.Bytes/int(unsafe.Sizeof(offer{})))
	request, err := e.Imrecv(message, datatype.Values(offers))
	if err != nil {
		return nil, err
	}
	_, err = e.Wait(request)
	return offers, err
}
