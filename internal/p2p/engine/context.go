package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// These have the values of the standard ABI.
const (
	AnySource = -1
	AnyTag    = -2
	ProcNull  = -3
	MaxTag    = 1<<31 - 1
)

// FirstContextID is the first that NewContextIDs returns. Those below it are for the predefined communicators,
// apart from OwnContextID, whose messages are the library's own and appear in no report.
const (
	FirstContextID = 32
	OwnContextID   = FirstContextID - 1
)

// A Context is a matching space: a communicator as the engine sees it. Each rank picks the ID on which it
// receives and tells the others, so concurrent creations need no agreement. Nothing is registered, so a
// communicator may be freed with operations pending. The elements of Peers must never change.
type Context struct {
	ID      uint32   // what this rank receives on
	Rank    int32    // this rank's number, as receivers see it in Status.Source
	Peers   []int32  // the job rank of each rank that a destination or source can name
	PeerIDs []uint32 // what each of them receives on; nil when all use ID

	Internal bool // its messages are steps of a larger operation, such as a collective
}

// NewContextIDs returns the first of n consecutive IDs. After the last it starts again at FirstContextID.
func (e *Engine) NewContextIDs(n int) uint32 {
	for {
		next := e.contextID.Load()
		first := next
		if first+uint32(n) < first {
			first = FirstContextID
		}
		if e.contextID.CompareAndSwap(next, first+uint32(n)) {
			return first
		}
	}
}

// Check returns the error that a send, or a receive, gives for a rank and a tag.
func (c *Context) Check(rank, tag int, receiving bool) error {
	others := "ProcNull"
	if receiving {
		others = "AnySource or ProcNull"
	}
	if uint(rank) >= uint(len(c.Peers)) && rank != ProcNull && (!receiving || rank != AnySource) {
		return fault.New(fault.Rank, "rank %d is out of range; use 0 to %d, or %s", rank, len(c.Peers)-1, others)
	}
	if uint(tag) > MaxTag && (!receiving || tag != AnyTag) {
		if receiving {
			return fault.New(fault.Tag, "tag %d is out of range; use 0 to %d, or AnyTag", tag, MaxTag)
		}
		return fault.New(fault.Tag, "tag %d is out of range; use 0 to %d", tag, MaxTag)
	}
	return nil
}

// plain reports whether a rank and a tag are neither special nor wrong.
func (c *Context) plain(rank, tag int) bool {
	return uint(rank) < uint(len(c.Peers)) && uint(tag) <= MaxTag
}

// envelope returns the key of a message to dest. Until it leaves, Source holds its destination.
func (c *Context) envelope(dest, tag int) match.Key {
	key := match.Key{Context: c.ID, Source: c.Peers[dest], Tag: int32(tag)}
	if c.PeerIDs != nil {
		key.Context = c.PeerIDs[dest]
	}
	return key
}

func (c *Context) pattern(source, tag int) match.Key {
	key := match.Key{Context: c.ID, Source: match.Any, Tag: int32(max(tag, match.Any))}
	if source >= 0 {
		key.Source = c.Peers[source]
	}
	return key
}
