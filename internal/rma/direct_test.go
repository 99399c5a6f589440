package rma

import (
	"runtime"
	"testing"

	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
)

func TestTheMethodsThatCCallsAreDirectSafe(t *testing.T) {
	// The linker drops what no test calls.
	runtime.KeepAlive([]any{(*Window).TryPut, (*Window).TryGet, (*Window).TryFetchAndOp, (*Window).TryAccumulate})
	directsafe.Check(t, `rma\.\(\*Window\)\.(Try\w+|Put|Get|(Get)?Accumulate|CompareAndSwap|Query|(Lock|Unlock|Flush)(All)?|Sync|Fence|Post|Start|Complete|Wait|Test)$`)
}
