// Package comm holds communicators, groups and topologies, for the Go face and the C face alike.
//
// Every method is safe from any goroutine. As in MPI, the ranks of one communicator must start its
// collective calls, those that create communicators among them, in one order.
// A constructor returns a nil *Comm, and no error, on a rank that is left out.
package comm

import (
	"sync"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/comm/attr"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A communicator receives on consecutive context IDs, one for each of these spaces, so that no kind of traffic can match another.
const (
	pointToPointSpace = iota
	collectiveSpace
	creationSpace // all ranks make a communicator; the tag counts such calls
	subgroupSpace // some ranks make a communicator; the tag is the caller's
	leaderSpace   // two leaders make an intercommunicator; the tag is the caller's
	partitionSetupSpace
	partitionDataSpace
	spaces
)

// The IDs that are the same on every rank. The last serves constructors that have no parent communicator.
const (
	worldID = iota * spaces
	selfID
	parentlessID
)

const _ = uint(engine.FirstContextID - parentlessID - spaces)

// The states of a communicator.
const (
	live = iota
	unfinished
	freed
)

// A Comm is one rank's end of a communicator.
type Comm struct {
	state   atomic.Uint32
	engine  *engine.Engine
	context engine.Context
	team    atomic.Pointer[coll.Team] // made on first use; nil again once freed

	// Face is the wrapper or handle that the Go or C interface has for this communicator, for attribute callbacks to find.
	// A duplicate starts with its parent's, which a Delete callback sees if the duplication fails.
	Face any

	process   *process
	local     side
	remote    side // no group unless this is an intercommunicator
	topology  topology
	neighbors *coll.Neighbors
	creations atomic.Uint32

	attributes attr.Table[*Comm]
	mu         sync.Mutex // covers name, and changes to team
	name       string
}

// A process is what all of a rank's communicators share.
type process struct {
	engine *engine.Engine
	teams  *coll.Runtime
	alive  labels // the label of each communicator that is not freed, by its first ID

	freedLabels labels // the same for the first mostRemembered that were freed
	frees       atomic.Int64
}

// A side is a group, with the first of the context IDs that each member receives on.
type side struct {
	group *Group
	ids   []uint32 // nil when every member's is the same as this rank's
}

// Predefined returns the communicator of the whole job and that of this rank alone. Call it once for an engine.
func Predefined(e *engine.Engine) (world, self *Comm, err error) {
	teams, err := coll.NewRuntime(e)
	if err != nil {
		return nil, nil, err
	}
	p := &process{engine: e, teams: teams}
	members := make([]int32, e.Size())
	for rank := range members {
		members[rank] = int32(rank)
	}
	me := e.Rank()
	world = p.newComm(worldID, side{group: newGroup(members, int32(me))}, side{})
	self = p.newComm(selfID, side{group: newGroup(members[me:me+1], int32(me))}, side{})
	world.SetName(worldName)
	self.SetName(selfName)
	e.DescribeContexts(p.describeContext)
	world.team.Store(teams.World(world.local.context(worldID, collectiveSpace, me)))
	return world, self, nil
}

func (p *process) newComm(id uint32, local, remote side) *Comm {
	c := &Comm{engine: p.engine, process: p, local: local, remote: remote}
	c.context = c.peers().context(id, pointToPointSpace, local.group.Rank())
	p.alive.Store(id, label{size: len(local.group.members), peers: c.context.Peers})
	return c
}

// peers is the side that ranks in point-to-point calls name.
func (c *Comm) peers() side {
	if c.IsInter() {
		return c.remote
	}
	return c.local
}

// context returns the engine's context for messages to the side in one space. id is this rank's first context ID, and
// rank is what receivers see as the source.
func (s side) context(id, space uint32, rank int) engine.Context {
	ids := s.ids
	if space != pointToPointSpace && ids != nil {
		ids = make([]uint32, len(s.ids))
		for i, first := range s.ids {
			ids[i] = first + space
		}
	}
	return engine.Context{ID: id + space, Rank: int32(rank), Peers: s.group.members, PeerIDs: ids, Internal: space != pointToPointSpace}
}

var (
	errFreed      = fault.New(fault.Comm, "the communicator was freed")
	errUnfinished = fault.New(fault.Comm, "the communicator is not usable until the request of its Idup completes")
)

// Err returns nil if the communicator may be used. Call it before Context.
func (c *Comm) Err() error {
	switch c.state.Load() {
	case live:
		return nil
	case unfinished:
		return errUnfinished
	}
	return errFreed
}

// Engine returns the rank's engine.
func (c *Comm) Engine() *engine.Engine { return c.engine }

// Context returns the matching space of point-to-point calls.
func (c *Comm) Context() *engine.Context { return &c.context }

// PartitionContexts returns the two matching spaces of partitioned transfers, addressed as Context is.
func (c *Comm) PartitionContexts() (setup, data engine.Context) {
	return c.peers().context(c.context.ID, partitionSetupSpace, c.Rank()), c.peers().context(c.context.ID, partitionDataSpace, c.Rank())
}

// Team returns what runs the communicator's collectives, or the error of Err.
func (c *Comm) Team() (*coll.Team, error) {
	if team := c.team.Load(); team != nil {
		return team, nil
	}
	return c.makeTeam()
}

// ExistingTeam is Team for a direct call. It returns nil if there is none yet.
func (c *Comm) ExistingTeam() *coll.Team { return c.team.Load() }

func (c *Comm) makeTeam() (*coll.Team, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if team, err := c.team.Load(), c.Err(); team != nil || err != nil {
		return team, err
	}
	local := c.local.context(c.context.ID, collectiveSpace, c.Rank())
	if c.IsInter() {
		c.team.Store(c.process.teams.Inter(local, c.remote.context(c.context.ID, collectiveSpace, c.Rank()), c.inFirstGroup()))
	} else {
		c.team.Store(c.process.teams.Team(local))
	}
	return c.team.Load(), nil
}

// Rank returns this process's rank in the local group.
func (c *Comm) Rank() int { return int(c.context.Rank) }

// Size returns the size of the local group.
func (c *Comm) Size() int { return len(c.local.group.members) }

// PeerSize returns how many ranks a call can address: the size of the remote group, if there is one, else Size.
func (c *Comm) PeerSize() int { return len(c.context.Peers) }

// IsInter reports whether this is an intercommunicator.
func (c *Comm) IsInter() bool { return c.remote.group != nil }

// IsRoot reports whether the root argument of a collective names this rank.
func (c *Comm) IsRoot(root int) bool {
	if c.IsInter() {
		return root == coll.Root
	}
	return root == c.Rank()
}

// IsPredefined reports whether this is one of the two communicators from Predefined.
func (c *Comm) IsPredefined() bool { return c.context.ID < engine.FirstContextID }

// Group returns the local group.
func (c *Comm) Group() *Group { return c.local.group }

// RemoteGroup returns the other group of an intercommunicator.
func (c *Comm) RemoteGroup() (*Group, error) { return c.remote.group, c.requireInter() }

func (c *Comm) requireInter() error {
	if !c.IsInter() {
		return fault.New(fault.Comm, "this call needs an intercommunicator")
	}
	return c.Err()
}

func (c *Comm) requireIntra() error {
	if c.IsInter() {
		return fault.New(fault.Comm, "this call does not work on an intercommunicator; merge it first")
	}
	return c.Err()
}

// Compare tells how alike two communicators are.
func (c *Comm) Compare(other *Comm) Likeness {
	if c == other {
		return Identical
	}
	if c.IsInter() != other.IsInter() {
		return Unequal
	}
	return max(Congruent, c.local.group.Compare(other.local.group), c.peers().group.Compare(other.peers().group))
}

// Name returns what SetName gave. A new communicator has the empty name.
func (c *Comm) Name() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.name
}

// SetName names the communicator on this rank.
func (c *Comm) SetName(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.name = name; c.state.Load() != freed {
		c.process.alive.Store(c.context.ID, label{name, c.Size(), c.context.Peers})
	}
}

// A Key names an attribute of communicators.
type Key = attr.Key[*Comm]

// Attributes returns the values cached on the communicator. Its methods take c as the owner.
// Before it finalizes, a face clears those of self and then those of world.
func (c *Comm) Attributes() *attr.Table[*Comm] { return &c.attributes }

// Free deletes the attributes and ends the communicator. Pending operations go on.
// If a callback fails, the communicator stays usable.
func (c *Comm) Free() error {
	if c.state.Load() == freed {
		return errFreed
	}
	if c.IsPredefined() {
		return fault.New(fault.Comm, "the world and self communicators cannot be freed")
	}
	if err := c.attributes.Clear(c); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Swap(freed) == freed {
		return errFreed
	}
	c.process.noteFreed(c.context.ID)
	if team := c.team.Swap(nil); team != nil {
		team.Free()
	}
	return nil
}
