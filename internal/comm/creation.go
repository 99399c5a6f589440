package comm

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Every constructor is one allgather. Each rank contributes an entry, with the context IDs on which it will receive,
// and works out its new communicator from all the entries.

// A creation is one call of a constructor, among the ranks that take part. It uses the parent's team only if that has
// shared memory: some calls are by a subgroup and are told apart by tag alone, and a communicator that only makes others needs no team.
type creation struct {
	*process
	coll.Tagged
	team *coll.Team // of the ranks that take part; may be nil
}

// newCreation is among the side's members, of which this process is one. It receives on id+space.
func (p *process) newCreation(among side, id, space uint32, tag int) *creation {
	return &creation{process: p, Tagged: coll.Tagged{Engine: p.engine, Context: among.context(id, space, among.group.Rank()), Tag: tag}}
}

// creationByAll is among every rank of the communicator: both groups, if it has two, the first group first.
func (c *Comm) creationByAll() *creation {
	all := c.local
	if c.IsInter() {
		first, second := c.local, c.remote
		if !c.inFirstGroup() {
			first, second = second, first
		}
		all = side{
			group: newGroup(slices.Concat(first.group.members, second.group.members), c.local.group.self()),
			ids:   slices.Concat(first.allIDs(c.context.ID), second.allIDs(c.context.ID)),
		}
	}
	m := c.process.newCreation(all, c.context.ID, creationSpace, int(c.creations.Add(1)&engine.MaxTag))
	m.team = c.ExistingTeam()
	return m
}

// inFirstGroup orders the two groups of an intercommunicator, alike on both.
func (c *Comm) inFirstGroup() bool { return c.local.group.members[0] < c.remote.group.members[0] }

// bySide cuts the entries of creationByAll into those of the local group and of the remote group.
func (c *Comm) bySide(entries []entry) (local, remote []entry) {
	if c.IsInter() && !c.inFirstGroup() {
		return entries[c.PeerSize():], entries[:c.PeerSize()]
	}
	return entries[:c.Size()], entries[c.Size():]
}

func (s side) allIDs(own uint32) []uint32 {
	if s.ids == nil {
		return slices.Repeat([]uint32{own}, s.group.Size())
	}
	return s.ids
}

// A purpose is the kind of constructor that a rank has called.
type purpose int64

const (
	toDuplicate purpose = iota
	toSplit
	toCreateGroup
	toJoin
	toMerge
)

func (p purpose) String() string {
	return [...]string{
		"Dup, Idup or DistGraphCreate", "Split, Create, CartCreate or their kin", "CreateGroup", "IntercommCreate", "IntercommMerge",
	}[p]
}

// checkPurposes fails, alike on every rank, unless all have called the same kind of constructor. They would
// otherwise get communicators that do not fit together.
func checkPurposes(entries []entry) error {
	first := entries[0]
	for _, e := range entries {
		if e.purpose != first.purpose {
			return fault.New(fault.Mismatch, "world rank %d called %v, but world rank %d called %v",
				first.member, first.purpose, e.member, e.purpose)
		}
	}
	return nil
}

// An entry is what one rank contributes to a creation.
type entry struct {
	purpose    purpose
	color, key int64
	id         uint32  // the first context ID that it will receive on
	member     peer.ID // its own, which means the same to the other ranks of its job
}

// newEntry passes over IDs that are still in use when the counter wraps round. Every block has the same length, so
// an old block and a new one are either the same or disjoint.
func (p *process) newEntry(why purpose, color, key int) entry {
	for {
		id := p.engine.NewContextIDs(spaces)
		if _, taken := p.alive.Load(id); !taken {
			return entry{purpose: why, color: int64(color), key: int64(key), id: id, member: peer.ID(p.engine.Rank())}
		}
	}
}

// sideOf makes a side of the ranks that gave the entries, as seen by the one that gave own.
func sideOf(entries []entry, own entry) side {
	members := make([]peer.ID, len(entries))
	for i, e := range entries {
		members[i] = e.member
	}
	return side{group: newGroup(members, own.member), ids: idsOf(entries, own)}
}

// idsOf returns side.ids.
func idsOf(entries []entry, own entry) []uint32 {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.id != own.id }) {
		return nil
	}
	ids := make([]uint32, len(entries))
	for i, e := range entries {
		ids[i] = e.id
	}
	return ids
}

// allgather returns the call that fills the entries.
func (m *creation) allgather(own entry) (coll.Call, []entry) {
	entries := make([]entry, len(m.Context.Peers))
	entries[m.Context.Rank] = own
	return coll.Allgather(coll.InPlace(), datatype.Values(entries)), entries
}

// exchange returns the entry of each rank that takes part.
func (m *creation) exchange(own entry) ([]entry, error) {
	call, entries := m.allgather(own)
	var err error
	if m.team != nil && m.team.SharesMemory() {
		err = m.team.Run(&call)
	} else {
		err = m.Run(call)
	}
	if err != nil {
		return nil, err
	}
	return entries, checkPurposes(entries)
}

// startExchange is the nonblocking form. finish gets the entries before the request completes.
func (m *creation) startExchange(own entry, finish func([]entry)) (engine.Request, error) {
	call, entries := m.allgather(own)
	return m.Start(call, func() error {
		err := checkPurposes(entries)
		if err == nil {
			finish(entries)
		}
		return err
	})
}

// broadcast returns the root's entries, whose number only the root knows.
func (m *creation) broadcast(entries []entry, root int) ([]entry, error) {
	count := []int{len(entries)}
	if err := m.Run(coll.Bcast(datatype.Values(count), root)); err != nil {
		return nil, err
	}
	if int(m.Context.Rank) != root {
		entries = make([]entry, count[0])
	}
	return entries, m.Run(coll.Bcast(datatype.Values(entries), root))
}
