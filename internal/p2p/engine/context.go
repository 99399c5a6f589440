package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/eager"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// These have the values of the standard ABI.
const (
	AnySource = request.AnySource
	AnyTag    = request.AnyTag
	ProcNull  = request.ProcNull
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
	ID      uint32    // what this rank receives on
	Rank    int32     // this rank's number, as receivers see it in Status.Source
	Peers   []peer.ID // of each rank that a destination or source can name
	PeerIDs []uint32  // what each of them receives on; nil when all use ID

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
	ranks := len(c.Peers)
	goodRank := uint(rank) < uint(ranks) || rank == ProcNull || receiving && rank == AnySource
	if goodRank && (uint(tag) <= MaxTag || receiving && tag == AnyTag) {
		return nil
	}
	return goruntime.NewError(func() error {
		switch {
		case !goodRank && receiving:
			return fault.New(fault.Rank, "rank %d is out of range; use 0 to %d, or AnySource or ProcNull", rank, ranks-1)
		case !goodRank:
			return fault.New(fault.Rank, "rank %d is out of range; use 0 to %d, or ProcNull", rank, ranks-1)
		case receiving:
			return fault.New(fault.Tag, "tag %d is out of range; use 0 to %d, or AnyTag", tag, MaxTag)
		}
		return fault.New(fault.Tag, "tag %d is out of range; use 0 to %d", tag, MaxTag)
	})
}

// canSend reports whether a send has a message to move: its destination is not ProcNull, and Check has no error.
func (c *Context) canSend(dest, tag int) bool {
	return uint(dest) < uint(len(c.Peers)) && uint(tag) <= MaxTag
}

// canReceive is the same for a receive or a probe.
func (c *Context) canReceive(source, tag int) bool {
	return uint(source-AnySource) <= uint(len(c.Peers)) && (uint(tag) <= MaxTag || tag == AnyTag)
}

func (c *Context) envelope(dest, tag int) eager.Envelope {
	e := eager.Envelope{Key: match.Key{Context: c.ID, Source: c.Peers[dest], Tag: int32(tag)}, Rank: c.Rank, OwnContext: c.ID}
	if c.PeerIDs != nil {
		e.Context = c.PeerIDs[dest]
	}
	return e
}

func (c *Context) pattern(source, tag int) match.Key {
	key := match.Key{Context: c.ID, Source: match.Any, Tag: int32(max(tag, match.Any))}
	if source >= 0 {
		key.Source = c.Peers[source]
	}
	return key
}
