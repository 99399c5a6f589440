package job

import (
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// One goroutine plays both ranks, so this times the instructions of a message without the trip between cores.
func BenchmarkWindowOfSmallMessages(b *testing.B) {
	members, _ := Local(2, params.Default())
	from, to := members[0].Engine, members[1].Engine
	defer from.Close()
	defer to.Close()
	out, in, buf := world(from), world(to), datatype.Bytes(make([]byte, 8))
	var sends, receives [64]engine.Request
	for i := 0; i < b.N; i += len(sends) {
		for m := range sends {
			sends[m], _ = from.Isend(out, buf, 1, 7, engine.Standard)
		}
		for m := range receives {
			receives[m], _ = to.Irecv(in, buf, 0, 7)
		}
		if to.WaitAll(receives[:], nil) != nil || from.WaitAll(sends[:], nil) != nil {
			b.Fatal("a message failed")
		}
	}
}
