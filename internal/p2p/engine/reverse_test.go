package engine

import (
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

func TestReceivingInReversePastTheBudgetSeldomWaitsForTheSender(t *testing.T) {
	const n = 20_000
	s := params.Default()
	s.Budget = 1 << 20
	for _, mode := range []Mode{Standard, Synchronous} {
		r, sends := pair(t, s, nil), make([]Request, n)
		for tag := range sends {
			sends[tag] = must(r[0].Isend(r[0].world, datatype.Bytes([]byte{byte(tag), byte(tag >> 8), 99: 1}), 1, tag, mode))
		}
		sent := make(chan error)
		go func() { sent <- r[0].WaitAll(sends, nil) }()
		waits := 0
		for tag := n - 1; tag >= 0; tag-- {
			var in [100]byte
			q := must(r[1].Irecv(r[1].world, datatype.Bytes(in[:]), 0, tag))
			if state, _ := r[1].Peek(q); state == Pending {
				waits++
			}
			if must(r[1].Wait(q)); int(in[0])|int(in[1])<<8 != tag || in[99] != 1 {
				t.Fatalf("tag %d has the wrong bytes", tag)
			}
		}
		if err, stats := <-sent, r[1].Stats(); err != nil || waits > n/4 || stats.Held != 0 || stats.PeakHeld > int64(s.Budget) {
			t.Errorf("%d of %d receives waited, %d bytes are held and %d were at most; %v", waits, n, stats.Held, stats.PeakHeld, err)
		}
	}
}
