package comm

import (
	"cmp"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A bridge is how a leader reaches the leader of the other group.
type bridge struct {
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
	b := bridge{rank: remoteLeader, tag: tag}
	if c.Rank() == localLeader {
		if peer == nil {
			b.err = fault.New(fault.Comm, "the leader needs a peer communicator")
		} else if b.err = cmp.Or(peer.Err(), checkTag(tag), peer.peers().group.checkRank(remoteLeader)); b.err == nil {
			b.context = peer.peers().context(peer.context.ID, leaderSpace, peer.Rank())
		}
	}
	return c.meetAll().join(c.local.group, localLeader, b)
}

// InterFromGroups is CreateInter with no parents; see FromGroup. remote and remoteLeader count at the leader only.
func InterFromGroups(world *Comm, local *Group, localLeader int, remote *Group, remoteLeader int, tag string) (*Comm, error) {
	if local.Rank() == Undefined {
		return nil, nil
	}
	if err := local.checkRank(localLeader); err != nil {
		return nil, err
	}
	b := bridge{context: world.local.context(parentlessID, leaderSpace, world.Rank()), tag: digest(tag, nil) & engine.MaxTag}
	if local.Rank() == localLeader {
		if b.err = remote.checkRank(remoteLeader); b.err == nil {
			b.rank = int(remote.members[remoteLeader])
		}
	}
	m, _ := meetGroup(world, local, tag)
	return m.join(local, localLeader, b)
}

// join makes an intercommunicator of those attending, who are the group, and those across the leader's bridge.
func (m *meeting) join(group *Group, leader int, b bridge) (*Comm, error) {
	own := m.newOffer(toJoin, 0, 0)
	local, err := m.exchange(own)
	if err != nil {
		return nil, err
	}
	var remote []offer
	if m.seat == leader && b.err == nil {
		remote, b.err = b.swap(m.engine, local, group)
	}
	// A leader that failed announces no one, so that its group fails with it.
	remote, err = m.announce(remote, leader)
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

func (b *bridge) swap(e *engine.Engine, local []offer, group *Group) ([]offer, error) {
	if rank := group.find(b.context.Peers[b.rank]); rank != Undefined {
		return nil, fault.New(fault.Rank, "the remote leader is rank %d of the local group; it must be outside it", rank)
	}
	sent, err := e.Isend(&b.context, datatype.Values(local), b.rank, b.tag, engine.Standard)
	if err != nil {
		return nil, err
	}
	remote, err := receiveOffers(e, &b.context, b.rank, b.tag)
	if err != nil {
		return nil, err
	}
	_, err = e.Wait(sent)
	return remote, err
}

// Merge returns a communicator of both groups of an intercommunicator. A group that says high comes
// after one that does not.
func (c *Comm) Merge(high bool) (*Comm, error) {
	if err := c.requireInter(); err != nil {
		return nil, err
	}
	own := c.process.newOffer(toMerge, 0, 0)
	if high {
		own.key = 1
	}
	offers, err := c.meetAll().exchange(own)
	if err != nil {
		return nil, err
	}
	local, remote := c.bySide(offers)
	for _, group := range [][]offer{local, remote} {
		if rank := slices.IndexFunc(group, func(o offer) bool { return o.key != group[0].key }); rank >= 0 {
			return nil, fault.New(fault.Mismatch, "ranks 0 and %d of one group differ on high; a group must agree", rank)
		}
	}
	return c.process.newComm(own.id, sideOf(withColor(offers, 0), own), side{}), nil
}
