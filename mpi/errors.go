package mpi

import "github.com/sluice-mpi/sluice/internal/base/fault"

// The classes of error. Calls return them with details added, so test for them with [errors.Is].
var (
	ErrArgument    error = fault.Argument    // an argument that no other class covers
	ErrBuffer      error = fault.Buffer      // buffers that overlap in part
	ErrCancelled   error = fault.Cancelled   // a request that [Request.Cancel] ended
	ErrComm        error = fault.Comm        // a communicator that is nil, freed or of the wrong kind
	ErrCount       error = fault.Count       // a slice of the wrong length
	ErrDims        error = fault.Dims        // dimensions that do not fit the ranks
	ErrFinalized   error = fault.Finalized   // a call after [Comm.Finalize]
	ErrGroup       error = fault.Group       // a group that does not fit the call
	ErrLaunch      error = fault.Launch      // a job that this process cannot join
	ErrLimit       error = fault.Limit       // more than a stated limit allows
	ErrMismatch    error = fault.Mismatch    // ranks that disagree on a collective call
	ErrOp          error = fault.Op          // a missing reduction
	ErrRank        error = fault.Rank        // a source or destination out of range
	ErrRequest     error = fault.Request     // a request or message that is stale or in the wrong state
	ErrRoot        error = fault.Root        // a root out of range
	ErrSetting     error = fault.Setting     // a bad SLUICE_ variable
	ErrTag         error = fault.Tag         // a tag out of range
	ErrTopology    error = fault.Topology    // a communicator without the topology that the call needs
	ErrTruncate    error = fault.Truncate    // a message longer than the buffer that received it
	ErrType        error = fault.Type        // a type that cannot be sent, or that does not fit the message
	ErrUnsupported error = fault.Unsupported // something that Sluice does not do
)
