// Package transport says what the engine needs from a way of moving frames between ranks.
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
	Ready  atomic.Uint32 // the transport's own
	Length uint32
	Header
	Inline [InlineSize]byte
}

// CopyShort copies up to InlineSize bytes. Two words that may overlap cover the usual sizes with no call.
func CopyShort(dst, src unsafe.Pointer, n int) {
	if uint(n-8) <= 8 {
		*(*[8]byte)(dst), *(*[8]byte)(unsafe.Add(dst, n-8)) = *(*[8]byte)(src), *(*[8]byte)(unsafe.Add(src, n-8))
	} else {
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

// An Alertness says what wakes a sleeper. Each level includes those below it.
type Alertness uint32

// The levels. An armed Caller is always OnAnything, and while it is armed no frame wakes the Helper.
const (
	Awake      Alertness = iota
	OnNudge              // Rouse, and a peer's Nudge
	OnUrgent             // an urgent frame, and room after a failed Reserve
	OnAnything           // any frame, and Wake
)

// A Transport carries frames, in order between each pair of ranks. It only polls and arms, and never blocks
// outside Sleep. The engine calls Sleep and Rouse from any goroutine, and the rest under its lock.
type Transport interface {
	// MaxPayload returns the longest payload that Reserve accepts.
	MaxPayload() int
	// Dedicated reports whether the peer has a channel of its own to this rank, which bulk frames need to be fast.
	Dedicated(peer int32) bool
	// Reserve returns a frame to fill in place, or nil when there is no room. Publish must follow.
	// A bulk frame is one of many that carry a large message.
	Reserve(peer int32, payload int, bulk bool) (*Header, []byte)
	// Publish sends the reserved frame.
	Publish(urgency Urgency)
	// PublishPart sends a reserved bulk frame, but may wake no one until Flush, which must follow the last.
	PublishPart()
	Flush(peer int32)
	// Next returns a frame that has arrived, or nil. It stays valid, and next, until Consume.
	Next() (*Header, []byte)
	Consume()

	// These are shortcuts, and may decline at any time.
	// Post sends a plain, short frame in one step.
	Post(peer int32, context uint32, tag, rank int32, payload unsafe.Pointer, n int) bool
	// Linger reports whether Next is likely to return a frame. A patient call first spins for under a microsecond.
	Linger(patient bool) bool
	// Run returns the next frames of one peer while they are plain and short. Skip consumes the first of them.
	Run(most int, patient bool) []Short
	Skip(n int)

	// Arm comes before a last look for work, which includes repeating each Reserve that failed.
	// Anything that happens after that look ends the Sleep. Arming with Awake takes it back.
	Arm(who Sleeper, level Alertness)
	// Rearm changes the level of a Helper that has not been woken.
	Rearm(level Alertness)
	Sleep(who Sleeper)
	Rouse(who Sleeper)
	// Nudge wakes the peers that have left urgent frames unread or have no room, and reports whether there are any.
	Nudge() bool

	// Trim gives back memory that was not needed since the last call, and reports whether a later call could give more.
	Trim() bool
}

// A Local transport reaches the ranks of one host, and has the bells by which a rank sleeps.
type Local interface {
	Transport
	// Ring wakes this rank as a frame would that needs the level. It is safe from any goroutine.
	Ring(level Alertness)
}

// A Network is a Transport that also reaches the ranks of other hosts. It may cut a lent frame into several.
// Their frames wake a sleeper only while it is watched, which costs a wake-up for each; so that ends when a
// caller polls. While it is not, someone must call Next from time to time.
type Network interface {
	Transport
	// Lend sends the start of some bytes as a bulk frame, and returns how many. The rest must follow, and they
	// must stay in place until Borrows is false.
	Lend(peer int32, h Header, bytes []byte) int
	Borrows(peer int32) bool
	// Lead is Lend for bytes that need not go. It sends what can leave at once, and keeps no hold on them.
	Lead(peer int32, h Header, bytes []byte) int
	// Whole sends a frame straight from the bytes if all of it can leave at once, and reports whether it has.
	Whole(peer int32, h Header, bytes []byte) bool
	// Cork lets the next frame wait for a Lead or a Whole, so that the two leave together.
	Cork()
	// Expect says that the next frame to a peer asks it for n bytes.
	Expect(peer int32, n int64)
	// Direct returns nil for a network without RDMA.
	Direct() Direct

	// Watch is for when no caller is likely to poll. Arming for more than OnNudge implies it.
	Watch()
	// Watched also means that the transport has nothing left to do for which no sleeper would be woken.
	Watched() bool
	// Drained reports whether every published frame has left, apart from trivial ones.
	Drained() bool
	// Trivial says that the frame that has just been reserved can end no call.
	Trivial()
	Close()
}

// A Host is what ranks on one machine can do besides sending frames. It is safe from any goroutine.
type Host interface {
	// CanAttach reports whether this rank can read and write the peer's private memory.
	CanAttach(peer int32) bool
	Read(peer int32, local unsafe.Pointer, remote uintptr, n int) error
	Write(peer int32, local unsafe.Pointer, remote uintptr, n int) error

	// Claims returns the counters with which senders share the copying of messages to a receiver.
	Claims(receiver int32) *[Claims]Claim
	// Presence returns the word in which a rank shows its Presence.
	Presence(rank int32) *atomic.Uint32

	// Board returns a rank's region for collectives, and Clear zeroes pages of one and gives them back.
	Board(rank int32) []byte
	Clear(pages []byte)
	// Wake rings a peer as a frame would.
	Wake(peer int32)
}

const (
	// Claims is how many messages a rank can be receiving by attach at once.
	Claims = 64
	// BoardSize is the length of each rank's board.
	BoardSize = 8 << 20
)

// A Claim divides the copying of one message between its two ranks.
type Claim struct {
	// Next holds a serial number of the transfer in its high half, and the first unclaimed unit in its low half.
	Next atomic.Uint64
	// Left counts the bytes not yet copied. Whoever brings it to zero tells the other side.
	Left atomic.Int64
	_    [48]byte
}
