package transport

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// A Network carries frames to the ranks of other hosts, in order between each pair, and connects on first use.
// Its methods never block. They are called under the engine's lock and inside the Go runtime.
//
// A rank sleeps on its doorbell, so a network must ring that: when something happens while it is watched, and when
// one of its methods does something that a sleeper may be waiting for (see State.Armed).
type Network interface {
	// State returns the same each time.
	State() *State

	// Reserve returns a frame to fill in place, or nil when there is no room. Publish must follow, and sends it.
	Reserve(to peer.ID, payload int) (*Header, []byte)
	Publish(urgency Urgency)
	// Send sends a frame straight from the caller's bytes, and returns how many of them it took.
	Send(to peer.ID, h Header, bytes []byte, mode Mode) (n int, borrowed bool)
	// Expect is a hint that the next frame to a peer asks it for n bytes.
	Expect(from peer.ID, n int64)
	// Flush sends what was held back, and reports whether it should be called again in a moment.
	Flush() bool

	// Receive returns the next frame, or nil. The frame is valid until the next Receive.
	Receive() (*Header, []byte)
	// Watch sets State.Watching. While that is set, a frame, or room for one that was refused, clears it,
	// sets State.Due and rings the doorbell at the level OnNudge.
	Watch(on bool)

	// Trim gives back memory that was not needed since the last call, and reports whether a later call could give more.
	Trim() bool
	Close()
}

// A Mode says what Send may do with the bytes.
type Mode uint8

// The modes. With the first two the bytes may arrive as several frames, each with its own Offset.
const (
	// Bulk bytes must all go. The caller sends the rest later. While the network has borrowed some, they must stay
	// in place, and the caller asks again with the rest, even if that is empty.
	Bulk Mode = iota
	// Early bytes need not go, so only as many are sent as can leave at once.
	Early
	// Whole bytes go as one frame, if all of them can leave at once, and otherwise not at all.
	Whole
)

// A State is what a Network and its router share, so that the router can poll without entering the Go runtime.
// The network writes it, unless a field says otherwise. The engine's lock covers all but the atomic fields.
type State struct {
	// MaxPayload is the longest payload that Reserve accepts. It never changes.
	MaxPayload int
	Work       Work
	// Unsent is zero when all frames have left, apart from trivial ones.
	Unsent int
	// EmptyPolls is raised by the router, and zeroed by the network whenever bytes move.
	EmptyPolls int
	// Armed is the router's. It says that a sleeper waits for frames or room. A method that finds either must then
	// ring the doorbell at the level OnUrgent, since it may have taken the event that would have ended the watch.
	Armed bool

	Watching atomic.Bool
	// Due asks for a Receive at the next poll, which clears it.
	Due atomic.Bool
}

// Work says what Receive has in hand. The router polls a network that has none ever more rarely.
type Work uint8

// The kinds of work, in rising order. The highest that applies counts.
const (
	Idle     Work = iota
	Output        // frames are held back, or pacing needs attention
	Input         // a poll has found more than Receive has dealt with, and no watch would report it
	Buffered      // bytes have been read. Receive goes through them, and does not poll
)
