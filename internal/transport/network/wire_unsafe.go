package network

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

// Headers travel as they lie in memory. Every supported machine is little-endian.

// A segment starts each write.
type segment struct {
	length      uint32        // of its body, perhaps with the flag resent
	start, want pace.Position // of the sender's bytes
	limit       pace.Position // for the bytes that go the other way
	stamp       pace.Stamp
}

// resent says that the writer's system has had to send packets again, so its receiver grants too much.
const resent = 1 << 31

// On the wire, the Source of a frame's header holds the length of its payload, negated for a bulk frame, which the reader may cut.
const (
	segmentSize     = int(unsafe.Sizeof(segment{}))
	frameHeaderSize = int(unsafe.Sizeof(transport.Header{}))

	longestQueued  = 32 << 10 // of a frame from Reserve
	longestPayload = 64 << 10
	longestBulk    = 1 << 20
)

func (s *segment) bytes() []byte { return (*[segmentSize]byte)(unsafe.Pointer(s))[:] }

func bytesOf(h *transport.Header) []byte { return (*[frameHeaderSize]byte)(unsafe.Pointer(h))[:] }
