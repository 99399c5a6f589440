package job_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/testing/sim"
)

func content(from, tag int) []byte {
	r := rand.New(rand.NewPCG(uint64(from), uint64(tag)))
	b := make([]byte, r.IntN(2<<r.IntN(16)))
	for i := range b {
		b[i] = byte(i>>8 + i + tag + from)
	}
	return b
}

// Blocking sends to everyone, received last first, need every part of the engine to be wired up.
func TestAllSendBeforeAnyReceives(t *testing.T) {
	const ranks, messages = 3, 40
	for seed := range uint64(24) {
		s := params.Default()
		s.Budget = []int{512, 8 << 10, 8 << 20}[seed%3]
		s.Copy = []string{"auto", "staging", "attach", "auto"}[seed/3%4]
		if seed >= 12 {
			s.InboxSize, s.LaneSize, s.StagingSize, s.ChunkSize = 1<<10, 1<<10, 2<<10, 4<<10
		}
		members, err := sim.Job(ranks, s, seed)
		if err != nil {
			t.Fatal(err)
		}
		job.Each(t, members, func(m *job.Member) error {
			e, c := m.Engine, job.World(m.Engine)
			for i := range ranks * messages {
				if err := e.Send(c, datatype.Bytes(content(e.Rank(), i/ranks)), i%ranks, i/ranks, engine.Standard); err != nil {
					return err
				}
			}
			for i := ranks*messages - 1; i >= 0; i-- {
				want := content(i%ranks, i/ranks)
				got := make([]byte, len(want))
				if _, err := e.Recv(c, datatype.Bytes(got), i%ranks, i/ranks); err != nil || !bytes.Equal(got, want) {
					return fmt.Errorf("seed %d: message %d from rank %d is wrong: %w", seed, i/ranks, i%ranks, err)
				}
			}
			if held := e.Stats().PeakHeld; held > int64(s.Budget) {
				return fmt.Errorf("seed %d: held %d bytes of a budget of %d", seed, held, s.Budget)
			}
			return nil
		})
	}
}
