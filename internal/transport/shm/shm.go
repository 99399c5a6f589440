// Package shm carries frames between the ranks of one host through shared memory.
//
// Each rank has one inbox, a ring that every peer may write, and a few lanes, rings with one writer each, which its
// busiest peers borrow. With a ring for each pair, memory and the cost of a poll would grow with the number of ranks.
//
// Every method of Transport but Trim works in a direct call from C. They are called under the engine's lock, unless
// they say otherwise. docs/internals/shared-memory.md has the design.
package shm

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// Config is the same on every rank of a host.
type Config struct {
	Ranks                            int
	InboxSize, LaneSize, StagingSize int // powers of two
	Lanes                            int // at most 64
}

// Options are one rank's own.
type Options struct {
	// Grew is called, inside the runtime, when Trim has new work.
	Grew func()
	// SpareP says that the scheduler has more Ps than cores, so that a short sleep need not give its own up.
	SpareP bool
	// Neighbours has the ranks of the segment, in the same order for all of them. Nil means the ranks from 0 up.
	Neighbours []int
	// Permit stands in for the kernel, which may refuse any attach, where the ranks share a process. It may be nil.
	Permit func(write bool) error
}

// A Transport is one rank's end of a segment.
type Transport struct {
	*Segment
	id    peer.ID
	index int32 // this rank's, in the segment
	own   *entry

	// Reading. The inbox and the open lanes form a circular list.
	current goruntime.Unowned[reader] // where the next look starts
	inbox   reader
	lanesIn int
	stalls

	// Writing.
	peers peer.Map[neighbour]
	draft goruntime.Unowned[slot] // the frame between Reserve and Publish: its slot, or cellDraft
	// The slot of a frame in a cell is filled in here, and copied when it is published. Its reader may be polling it, and
	// would take the line back between an early store and the last.
	cellDraft   slot
	draftTo     goruntime.Unowned[neighbour]
	stamp       uint32
	keepsExtent bool // see ReservePart
	fence       atomic.Uint32
	ahead       prefetcher
	cells       cellSet // its own, once it has opened a lane
	lanesOut    []*neighbour
	relayed     bool // see Relayed

	armed   [2]bool                      // by transport.Sleeper: it waits for more than a nudge
	toNudge goruntime.Unowned[neighbour] // the first of a list

	inboxFrames, inboxFramesAtTrim uint32 // written to any inbox
	mapped                         int    // bytes of other ranks' inboxes

	members peer.Map[member] // fixed by Open, so it needs no lock
	cookie  uint64
	options Options
}

// A member is a rank of the segment.
type member struct {
	index  int32
	attach atomic.Uint32 // untried, allowed or denied
}

// A neighbour is what a rank keeps about a member with which it has exchanged a frame.
type neighbour struct {
	out   *writer // inbox, or a lane
	entry *entry
	id    peer.ID
	index int32

	listed      bool // in Transport.toNudge
	nextToNudge goruntime.Unowned[neighbour]
	tailAtNudge uint32

	inbox     writer
	touched   uint64  // the parts of its inbox that are mapped here
	in        *reader // the lane that it writes to this rank
	cells     cellSet // of which it is the home, while it has that lane
	recent    recentCells
	afterCell uint32 // the position in its lane after the latest frame in a cell
	answers   bool   // it had read that far when it wrote its own latest, so the two did not cross
	traffic
}

// Open returns the transport of one rank of the segment.
func (s *Segment) Open(rank int, options Options) *Transport {
	t := &Transport{Segment: s, id: peer.ID(rank), options: options}
	members := make([]member, s.config.Ranks)
	for i := range members {
		id := i
		if options.Neighbours != nil {
			id = options.Neighbours[i]
		}
		members[i].index = int32(i)
		t.members.Add(peer.ID(id), &members[i])
	}
	t.index = t.indexOf(t.id)
	t.own = &s.entries[t.index]
	t.inbox = newReader(s.inboxRing(t.index, 0), s.origin)
	t.inbox.next = &t.inbox
	t.current.Set(&t.inbox)
	t.introduce()
	return t
}

func (t *Transport) indexOf(id peer.ID) int32 { return t.members.Get(id).index }

func (t *Transport) neighbour(id peer.ID) *neighbour {
	if p := t.peers.Get(id); p != nil {
		return p
	}
	return t.firstContact(id)
}

//go:noinline
func (t *Transport) firstContact(id peer.ID) *neighbour {
	goruntime.Enter(func() {
		index := t.indexOf(id)
		p := &neighbour{id: id, index: index, entry: &t.entries[index]}
		p.inbox = newWriter(t.inboxRing(index, 0), &p.entry.head, t.origin)
		p.out = &p.inbox
		t.peers.Add(id, p)
	})
	return t.peers.Get(id)
}

// maxPayload is half of the smallest ring, so that a payload fits an empty one wherever its last lap ended.
func (c *Config) maxPayload() int {
	return min(c.InboxSize, c.LaneSize, c.StagingSize, lengthMask+1) / 2
}

// MaxPayload returns the longest payload that Reserve accepts.
func (t *Transport) MaxPayload() int { return t.layout.maxPayload }

// Trim gives back memory that was not needed since the last call, and reports whether a later call could give more.
func (t *Transport) Trim() bool {
	if t.inboxFrames == t.inboxFramesAtTrim && t.mapped > 0 {
		t.unmapPeers()
	}
	t.inboxFramesAtTrim = t.inboxFrames
	t.trimLanes()
	t.trimCells()
	t.trimBuffers()
	return t.mapped > 0 || len(t.lanesOut) > 0 || t.lanesIn > 0 || t.cells.memory != nil
}
