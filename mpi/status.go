package mpi

import "github.com/sluice-mpi/sluice/internal/p2p/engine"

const (
	// AnySource, as the source of a receive or a probe, matches a message from any rank.
	AnySource = engine.AnySource
	// AnyTag, as the tag of a receive or a probe, matches a message with any tag.
	AnyTag = engine.AnyTag
	// ProcNull is a rank that does nothing, such as the neighbour beyond the edge of a grid. A send to
	// it finishes at once. So does a receive from it, with Source ProcNull, Tag AnyTag and Count 0.
	ProcNull = engine.ProcNull
	// MaxTag is the largest tag. The smallest is 0.
	MaxTag = engine.MaxTag
	// Undefined stands for a count, an index or a rank that does not exist.
	Undefined = -32766
)

// A Status describes a message that was received or probed. Any other operation gives the empty
// status: Source AnySource, Tag AnyTag and Count 0.
type Status struct {
	Source int // the sender's rank in the communicator
	Tag    int
	Count  int // in elements; Undefined if the message is not a whole number of them
}

func emptyStatus() Status { return Status{Source: AnySource, Tag: AnyTag} }

func statusOf(s engine.Status, elementSize int) Status {
	return Status{Source: s.Source, Tag: s.Tag, Count: elementsIn(s.Bytes, elementSize)}
}

func elementsIn(bytes, elementSize int) int {
	switch {
	case bytes == 0:
		return 0
	case elementSize == 0 || bytes%elementSize != 0:
		return Undefined
	}
	return bytes / elementSize
}
