// Package transport defines the frames that ranks send each other, and what a network must do to carry them.
// Package shm carries them within a host, and package router picks the way for each peer.
package transport

import (
	"sync/atomic"
	"unsafe"
)

// A Header starts every frame. The transport fills in Source; the rest belongs to the engine.
type Header struct {
	Source  int32
	Kind    uint8
	Flags   uint8
	Context uint32
	Tag     int32
	Rank    int32
	ID      uint32
}

// Plain reports whether the frame is of kind zero with no flags, as those from Post are.
func (h *Header) Plain() bool { return h.Kind|h.Flags == 0 }

// Offset returns where in its message a bulk frame's payload belongs. It takes the place of Context and Tag.
func (h *Header) Offset() int64 { return int64(h.Context)<<32 | int64(uint32(h.Tag)) }

// SetOffset is the inverse of Offset.
func (h *Header) SetOffset(offset int64) { h.Context, h.Tag = uint32(offset>>32), int32(offset) }

// InlineSize is the longest payload of a short frame.
const InlineSize = 32

// A Short is a frame that fits one cache line.
type Short struct {
	Ready  atomic.Uint32 // belongs to package shm
	Length uint32
	Header
	Inline [InlineSize]byte
}

// LongestPosted is the longest payload that may go right behind its header, in the next few cache lines.
const LongestPosted = InlineSize + 3*64

// CopyShort copies any short payload. The commonest sizes need no call.
func CopyShort(dst, src unsafe.Pointer, n int) {
	if uint(n-8) <= 8 {
		*(*uint64)(dst), *(*uint64)(unsafe.Add(dst, n-8)) = *(*uint64)(src), *(*uint64)(unsafe.Add(src, n-8))
	} else if n > 0 {
		copy(unsafe.Slice((*byte)(dst), n), unsafe.Slice((*byte)(src), n))
	}
}

// An Urgency says how hard the transport tries to get a frame read.
type Urgency uint8

// The levels of urgency.
const (
	Routine Urgency = iota
	Large           // urgent only for a peer that is Expecting; any other would merely queue it
	Urgent          // it holds up its sender until it is read
)

// These flags may be added to a level. Only a Network heeds them.
const (
	// Trivial marks a frame that can end no call, so that it does not count in State.Unsent.
	Trivial Urgency = 4 << iota
	// More says that a Send to the same peer follows, so that the two can leave together.
	More
)

// A Presence is what a rank shows its peers of its program.
type Presence = uint32

// The kinds of presence.
const (
	Away      Presence = iota
	Expecting          // it has started a large request, and not yet come back
	Waiting            // a call has nothing to do but read and copy
)

// A Sleeper is one of a rank's two threads that may wait in the kernel.
type Sleeper uint8

// The sleepers.
const (
	Caller Sleeper = iota // the one blocked call that polls
	Helper                // the background helper
)

// A WakeLevel says what wakes a sleeper. Each level includes those below it.
type WakeLevel uint32

// The levels. An armed Caller is always OnAnything, and while it is armed no frame wakes the Helper.
const (
	Awake      WakeLevel = iota
	OnNudge              // Wake, a peer's Nudge, and a network that is watched
	OnUrgent             // an urgent frame, and room after a failed Reserve
	OnAnything           // any frame, and a change to a word that a collective or a window watches
)

const (
	// CopyCounters is how many messages a rank can be receiving by attach at once.
	CopyCounters = 64
	// CollectiveRegionSize is the length of each rank's collective region.
	CollectiveRegionSize = 8 << 20
)

// A CopyCounter divides the copying of one message between its two ranks.
type CopyCounter struct {
	// Next holds a serial number of the transfer in its high half, and the first unclaimed unit in its low half.
	Next atomic.Uint64
	// Left counts the bytes not yet copied. Whoever brings it to zero tells the other side.
	Left atomic.Int64
	_    [48]byte
}
