package network

import (
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
)

// Streams carry bytes, in order, between this rank and others. Only Wait blocks, and only it is called without
// the engine's lock. A stream that fails is reported to Identity.Lost, and then moves nothing.
type Streams interface {
	// Open starts to connect to a peer. The first event for a peer says that there is a stream, whoever opened it.
	Open(to peer.ID)
	// Poll returns events, which recur until they are dealt with. Unless it is thorough, it may guess.
	Poll(thorough bool) []Event
	// Read fills first and then second with what has arrived, and returns how much that was.
	Read(from peer.ID, first, second []byte) int
	// Write sends as much as it can. If that is not all, an event says when to try again.
	Write(to peer.ID, parts [][]byte) int
	// Path may cost a system call.
	Path(to peer.ID) Path
	// Drop fails the stream of a peer that broke the protocol.
	Drop(id peer.ID, why error)

	// Watch makes Wait return true once, when there is an event. After Close it returns false.
	Watch(on bool)
	Wait() bool
	Close()
}

// Queues is what Streams may know besides, which makes pacing more exact.
type Queues interface {
	// Waited returns how long the last byte of the last Read had been on this host.
	Waited() (waited time.Duration, known bool)
	// Queued reports whether packets for a peer have yet to leave this host. It may cost a system call.
	Queued(to peer.ID) bool
}

// A Path is what the system knows of the way to a peer.
type Path struct {
	Switched           bool          // false if it never leaves this machine
	LeastRoundTrip     time.Duration // zero if it is unknown
	Resent, Duplicates int           // how many packets were sent again, and how many of those the peer then had twice
}

// An Event says what a stream is ready for.
type Event struct {
	Peer               peer.ID
	Readable, Writable bool
	Fetched            bool // see Memory; it comes alone
}

// An Identity tells Streams who their rank is, and how to find its peers. On the wire a rank goes by its name.
type Identity struct {
	Name peer.Name
	// Directory has the ranks that may connect.
	Directory *peer.Directory
	// Card returns a peer's address as its Streams published it. It is called on first contact, from any goroutine,
	// and never under the engine's lock, since the launcher may be slow to answer.
	Card func(peer.Name) (string, error)
	// Timeout is the longest outage to outlast. Zero is for ever.
	Timeout time.Duration
	// Lost is called at most once for each peer, on a goroutine of its own. It should return soon after done closes.
	Lost func(err error, done <-chan struct{})
}

// Peer returns the ID of a name from the wire, and false unless that is another rank that may connect.
func (i *Identity) Peer(name peer.Name) (peer.ID, bool) {
	id, known := i.Directory.ID(name)
	return id, known && name != i.Name
}
