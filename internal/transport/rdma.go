package transport

import "github.com/sluice-mpi/sluice/internal/base/peer"

// RDMA is what a Network may offer besides: reading a peer's memory with no help from the peer's program.
type RDMA interface {
	// Register lets peers read the bytes. It returns nil if the system will not lock them in memory.
	Register(bytes []byte) Registration
	// Pull starts to read what a peer has registered, as fast as pacing allows. When all is in place, the frame
	// arrives as if the peer had sent it, with those bytes as its payload.
	Pull(from peer.ID, into []byte, handle Handle, frame Header)
}

// A Registration is memory that other ranks can read, until it is closed.
type Registration interface {
	Handle() Handle
	Close()
}

// A Handle lets another rank read some registered bytes. Adding to Address skips as many of them.
type Handle struct{ Address, Key uint64 }
