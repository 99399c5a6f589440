package comm

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Dup returns a communicator with the same ranks and topology, and with the attributes that their keys copy.
func (c *Comm) Dup() (*Comm, error) {
	dup, err := c.clone()
	if err != nil {
		return nil, err
	}
	dup.topology, dup.neighbors = c.topology, c.neighbors
	if err := c.copyAttributes(dup); err != nil {
		return nil, err
	}
	return dup, nil
}

// Idup starts a Dup. The attributes are copied now; the result is usable once the request completes.
func (c *Comm) Idup() (*Comm, engine.Request, error) {
	if err := c.Err(); err != nil {
		return nil, 0, err
	}
	dup, own := c.beginClone()
	dup.topology, dup.neighbors = c.topology, c.neighbors
	// The exchange starts first: a callback may create communicators, and the other ranks must not be left
	// waiting if it fails on this one alone.
	request, err := c.creationByAll().startExchange(own, func(all []entry) { dup.finishClone(all, own) })
	if err != nil {
		return nil, 0, err
	}
	if err := c.copyAttributes(dup); err != nil {
		_ = c.engine.Free(request) // the callback's error is the one to report
		return nil, 0, err
	}
	return dup, request, nil
}

// clone returns a communicator of the same ranks, with no topology or attributes.
func (c *Comm) clone() (*Comm, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	dup, own := c.beginClone()
	entries, err := c.creationByAll().exchange(own)
	if err != nil {
		return nil, err
	}
	dup.finishClone(entries, own)
	return dup, nil
}

func (c *Comm) beginClone() (*Comm, entry) {
	own := c.process.newEntry(toDuplicate, 0, 0)
	dup := c.process.newComm(own.id, side{group: c.local.group}, side{group: c.remote.group})
	dup.state.Store(unfinished)
	return dup, own
}

func (c *Comm) finishClone(entries []entry, own entry) {
	local, remote := c.bySide(entries)
	c.local.ids, c.remote.ids = idsOf(local, own), idsOf(remote, own)
	c.context.PeerIDs = c.local.ids
	if c.IsInter() {
		c.context.PeerIDs = c.remote.ids
	}
	c.state.CompareAndSwap(unfinished, live)
}

func (c *Comm) copyAttributes(dup *Comm) error {
	dup.Face = c.Face
	err := c.attributes.CopyTo(c, &dup.attributes)
	if err != nil {
		dup.attributes.Discard(dup)
		dup.state.Store(freed)
	}
	return err
}

// Split returns a communicator of the ranks that gave the same color, ordered by key and then by old rank.
// On an intercommunicator it joins the ranks of one color from both groups, if both have any.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	own := c.process.newEntry(toSplit, color, key)
	entries, err := c.creationByAll().exchange(own)
	if err != nil {
		return nil, err
	}
	// Every rank sees a bad color, so all fail together and none is left waiting.
	local, remote := c.bySide(entries)
	if err := cmp.Or(checkColors(local, "rank"), checkColors(remote, "remote rank")); err != nil || color == Undefined {
		return nil, err
	}
	var far side
	if c.IsInter() {
		if far = sideOf(withColor(remote, own.color), own); far.group.Size() == 0 {
			return nil, nil
		}
	}
	return c.process.newComm(own.id, sideOf(withColor(local, own.color), own), far), nil
}

func checkColors(entries []entry, who string) error {
	for rank, e := range entries {
		if e.color < 0 && e.color != Undefined {
			return fault.New(fault.Argument, "%s %d gave color %d; a color is 0 or more, or Undefined", who, rank, e.color)
		}
	}
	return nil
}

// withColor keeps the entries of one color, in the order of their keys.
func withColor(entries []entry, color int64) []entry {
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.color != color })
	slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	return entries
}

// SplitByHost is Split with one color for each set of ranks that share memory.
func (c *Comm) SplitByHost(key int) (*Comm, error) {
	return c.Split(c.engine.Host(c.engine.Rank()), key)
}

// SpansHosts reports whether SplitByHost would divide the local group.
func (c *Comm) SpansHosts() bool {
	here := c.engine.Host(c.engine.Rank())
	return slices.ContainsFunc(c.local.group.members, func(member int32) bool { return c.engine.Host(int(member)) != here })
}

// Create returns a communicator of the group. Every rank calls it; the groups that they give are equal or
// disjoint. On an intercommunicator, each side gives a part of itself.
func (c *Comm) Create(group *Group) (*Comm, error) {
	ranks, err := c.ranksOf(group)
	if err != nil {
		return nil, err
	}
	color := 0
	if group.Rank() == Undefined {
		color = Undefined
	} else if !c.IsInter() {
		color = slices.Min(ranks)
	}
	created, err := c.Split(color, group.Rank())
	if created != nil && created.local.group.Compare(group) != Identical {
		return nil, fault.New(fault.Group, "the members of a group of %d did not all give that same group", group.Size())
	}
	return created, err
}

// ranksOf returns the rank here of each member of a subgroup.
func (c *Comm) ranksOf(group *Group) ([]int, error) {
	ranks := make([]int, group.Size())
	for i, member := range group.members {
		if ranks[i] = c.local.group.find(member); ranks[i] == Undefined {
			return nil, fault.New(fault.Group, "member %d of the group is not in the communicator", i)
		}
	}
	return ranks, c.Err()
}

// CreateGroup is Create, called by the members of the group only. The tag tells concurrent calls apart.
func (c *Comm) CreateGroup(group *Group, tag int) (*Comm, error) {
	if err := cmp.Or(c.requireIntra(), checkTag(tag)); err != nil {
		return nil, err
	}
	ranks, err := c.ranksOf(group)
	if err != nil || group.Rank() == Undefined {
		return nil, err
	}
	members := side{group: group}
	for i := 0; c.local.ids != nil && i < len(ranks); i++ {
		members.ids = append(members.ids, c.local.ids[ranks[i]])
	}
	return c.process.newCreation(members, c.context.ID, subgroupSpace, tag).ofGroup(group, 0)
}

func checkTag(tag int) error {
	if tag < 0 || tag > engine.MaxTag {
		return fault.New(fault.Tag, "tag %d is outside 0 to %d", tag, engine.MaxTag)
	}
	return nil
}

// ofGroup makes a communicator of the ranks that take part, which are the group. All must give the same digest.
func (m *creation) ofGroup(group *Group, digest int) (*Comm, error) {
	own := m.newEntry(toCreateGroup, digest, 0)
	entries, err := m.exchange(own)
	if err != nil {
		return nil, err
	}
	for rank, e := range entries {
		if e.member != group.members[rank] || e.color != own.color {
			return nil, fault.New(fault.Mismatch, "member %d gave another group under the same tag", rank)
		}
	}
	return m.newComm(own.id, side{group: group, ids: idsOf(entries, own)}, side{}), nil
}

// FromGroup makes a communicator of a group with no parent, as sessions do. Only the members call it, and
// the tag tells concurrent calls apart. world may be any communicator of this rank.
func FromGroup(world *Comm, group *Group, tag string) (*Comm, error) {
	if group.Rank() == Undefined {
		return nil, nil
	}
	m, digest := world.process.parentlessCreation(group, tag)
	return m.ofGroup(group, digest)
}

// parentlessCreation is among a group with no parent communicator. Its tag is 31 bits of the digest. The entries
// carry the whole digest, so that two concurrent calls whose tags collide fail rather than mix.
func (p *process) parentlessCreation(group *Group, tag string) (m *creation, digest int) {
	digest = digestOf(tag, group.members)
	return p.newCreation(side{group: group}, parentlessID, subgroupSpace, digest&engine.MaxTag), digest
}

func digestOf(tag string, members []int32) int {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(tag)) // a hash accepts every write
	_ = binary.Write(hash, binary.LittleEndian, members)
	return int(hash.Sum64() >> 1)
}
