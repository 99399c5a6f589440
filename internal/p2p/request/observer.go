package request

import (
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// An Observer is told what happens to requests, for the report and the trace. It is called under the
// engine's lock, and inside the runtime.
type Observer interface {
	// Starting comes before the first attempt to send a message.
	Starting(id slab.ID, r *Record)
	// Left follows the departure of a message, or its withdrawal when form is zero.
	Left(id slab.ID, r *Record, form credit.Form)
	// Arrived follows a message's frame, which was matched with a receive or is kept as unexpected.
	Arrived(id slab.ID, h *transport.Header)
	// Matched follows the match of an unexpected message.
	Matched(receive, message slab.ID)
	// Fetching follows the start of a rendezvous at its receiver.
	Fetching()
	// Shared counts bytes that a collective passed through shared memory, with no message.
	Shared(context uint32, to peer.ID, bytes int64)
	// Concluded comes as a request's work ends.
	Concluded(id slab.ID, r *Record)

	// BeginWait comes before a call blocks: for only one request, or else in a probe for a pattern, or else for several.
	BeginWait(only Handle, probing bool, pattern match.Key) (wait int)
	// EndWait is given the request that ended it, if any, and whether the call lasted long enough to be listed as blocked.
	EndWait(wait int, ender Handle, listed bool)
}
