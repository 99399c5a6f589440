package engine

import (
	"runtime"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
)

func TestTheCallsOfCAreDirectSafe(t *testing.T) {
	// The linker drops what no test calls.
	runtime.KeepAlive([]any{
		(*Engine).Send, (*Engine).Recv, (*Engine).Sendrecv, (*Engine).IsendForeign, (*Engine).IrecvForeign, (*Engine).Probe, (*Engine).Iprobe,
		(*Engine).TryWait, (*Engine).TryWaitAll, (*Engine).TryTest, (*Engine).Poll, (*Engine).Lookup,
		(*Engine).StartAll, (*Engine).FindFinished, (*Engine).NextFinished, (*Engine).AllFinished,
	})
	directsafe.Check(t, `engine\.\(\*Engine\)\.(Send|Recv|Sendrecv|\w+Foreign|Probe|Iprobe|Try\w+|Poll|\w+Finished|Lookup|StartAll)$`)
}

// The conformance suite allows for the runtime's own allocations. Here there are none.
func TestSmallMessagesAllocateNothing(t *testing.T) {
	r := pair(t, params.Default(), nil)
	for _, size := range []int{0, 8, 1000} {
		out, in := datatype.Bytes(make([]byte, size)), datatype.Bytes(make([]byte, size))
		var errs [6]error
		allocations := testing.AllocsPerRun(1000, func() {
			var send, posted Request
			posted, errs[0] = r[1].Irecv(r[1].world, in, AnySource, 1)
			errs[1] = r[0].Send(r[0].world, out, 1, 0, Standard)
			send, errs[2] = r[0].Isend(r[0].world, out, 1, 1, Synchronous)
			_, errs[3] = r[1].Wait(posted)
			_, errs[4] = r[1].Recv(r[1].world, in, 0, 0) // which is unexpected
			_, errs[5] = r[0].Wait(send)
		})
		if allocations != 0 || errs != [6]error{} {
			t.Errorf("%d bytes: %v allocations, and the errors %v", size, allocations, errs)
		}
	}
}
