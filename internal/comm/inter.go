package comm

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A leaderRoute is how a leader reaches the leader of the other group.
type leaderRoute struct {
	context   engine.Context
	rank, tag int
	err       error // of the leader's arguments
}

// CreateInter joins c's group with another, disjoint one that makes the same call. The two leaders talk
// through peer, where the other has rank remoteLeader; those two arguments and the tag count at the leader only.
func (c *Comm) CreateInter(localLeader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	if err := cmp.Or(c.requireIntra(), c.local.group.checkRank(localLeader)); err != nil {
		return nil, err
	}
	b := leaderRoute{rank: remoteLeader, tag: tag}
	if c.Rank() == localLeader {
		if peer == nil {
			b.err = fault.New(fault.Comm, "the leader needs a peer communicator")
		} else if b.err = cmp.Or(peer.Err(), checkTag(tag), peer.peers().group.checkRank(remoteLeader)); b.err == nil {
			b.context = peer.peers().context(peer.context.ID, leaderSpace, peer.Rank())
		}
	}
	return c.creationByAll().join(c.local.group, localLeader, b)
}

// InterFromGroups is CreateInter with no parents; see FromGroup. remote and remoteLeader count at the leader only.
func InterFromGroups(world *Comm, local *Group, localLeader int, remote *Group, remoteLeader int, tag string) (*Comm, error) {
	if local.Rank() == Undefined {
		return nil, nil
	}
	if err := local.checkRank(localLeader); err != nil {
		return nil, err
	}
	b := leaderRoute{rank: remoteLeader, tag: digestOf(tag, nil) & engine.MaxTag}
	if local.Rank() == localLeader {
		b.err, b.context = remote.checkRank(remoteLeader), side{group: remote}.context(parentlessID, leaderSpace, localLeader)
	}
	m, _ := world.process.parentlessCreation(local, tag)
	return m.join(local, localLeader, b)
}

// join makes an intercommunicator of the ranks that take part, which are the group, and those across the leader's bridge.
func (m *creation) join(group *Group, leader int, b leaderRoute) (*Comm, error) {
	own := m.newEntry(toJoin, 0, 0)
	local, err := m.exchange(own)
	if err != nil {
		return nil, err
	}
	var remote []entry
	if group.Rank() == leader && b.err == nil {
		remote, b.err = b.swap(m.engine, local, group)
	}
	// A leader that failed broadcasts no entries, so that its group fails with it.
	remote, err = m.broadcast(remote, leader)
	if err = cmp.Or(b.err, err); err != nil {
		return nil, err
	}
	if len(remote) == 0 {
		return nil, fault.New(fault.Argument, "the leader, rank %d, could not reach the other group; its error says why", leader)
	}
	far := sideOf(remote, own)
	if shared := len(group.filter(far.group, true)); shared > 0 {
		return nil, fault.New(fault.Comm, "the two groups have %d ranks in common; they must have none", shared)
	}
	return m.newComm(own.id, side{group: group, ids: idsOf(local, own)}, far), nil
}

// swap sends the other leader the entries of this group, and returns those of its group.
func (b *leaderRoute) swap(e *engine.Engine, local []entry, group *Group) ([]entry, error) {
	if rank := group.find(b.context.Peers[b.rank]); rank != Undefined {
		return nil, fault.New(fault.Rank, "the remote leader is rank %d of the local group; it must be outside it", rank)
	}
	sent, err := e.Isend(&b.context, datatype.Values(local), b.rank, b.tag, engine.Standard)
	if err != nil {
		return nil, err
	}
	message, status, err := e.Mprobe(&b.context, b.rank, b.tag)
	if err != nil {
		return nil, err
	}
	remote := make([]entry, status.Bytes/int(unsafe.Sizeof(entry{})))
	received, err := e.Imrecv(message, datatype.Values(remote))
	if err != nil {
		return nil, err
	}
	return remote, e.WaitAll([]engine.Request{sent, received}, nil)
}

// Merge returns a communicator of both groups of an intercommunicator. A group that says high comes
// after one that does not.
func (c *Comm) Merge(high bool) (*Comm, error) {
	if err := c.requireInter(); err != nil {
		return nil, err
	}
	own := c.process.newEntry(toMerge, 0, 0)
	if high {
		own.key = 1
	}
	entries, err := c.creationByAll().exchange(own)
	if err != nil {
		return nil, err
	}
	local, remote := c.bySide(entries)
	for _, group := range [][]entry{local, remote} {
		if rank := slices.IndexFunc(group, func(e entry) bool { return e.key != group[0].key }); rank >= 0 {
			return nil, fault.New(fault.Mismatch, "ranks 0 and %d of one group differ on high; a group must agree", rank)
		}
	}
	return c.process.newComm(own.id, sideOf(withColor(entries, 0), own), side{}), nil
}
