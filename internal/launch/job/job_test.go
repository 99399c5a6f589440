package job

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func world(e *engine.Engine) *engine.Context {
	c := &engine.Context{Rank: int32(e.Rank())}
	for rank := range e.Size() {
		c.Peers = append(c.Peers, int32(rank))
	}
	return c
}

func each(t *testing.T, members []*Member, body func(m *Member) error) {
	t.Helper()
	var ranks sync.WaitGroup
	older := callers.Existing()
	for rank, m := range members {
		ranks.Go(func() {
			m.Monitor().RunsOn(callers.Lineage{First: callers.Current(), Older: older})
			if err := body(m); err != nil {
				t.Errorf("rank %d: %v", rank, err)
				m.Abort(1, err.Error())
			}
			if err := m.Finalize(); err != nil && !t.Failed() {
				t.Errorf("rank %d: Finalize: %v", rank, err)
			}
		})
	}
	ranks.Wait()
}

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
		members, err := Simulated(ranks, s, seed)
		if err != nil {
			t.Fatal(err)
		}
		each(t, members, func(m *Member) error {
			e, c := m.Engine, world(m.Engine)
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

func TestAbortReleasesBlockedRanks(t *testing.T) {
	members, _ := Local(2, params.Default())
	go members[1].Abort(7, "on purpose")
	_, err := members[0].Engine.Recv(world(members[0].Engine), datatype.Buffer{}, 1, 0)
	for _, err := range []error{err, members[0].Finalize(), members[1].Finalize()} {
		if aborted, ok := errors.AsType[*Aborted](err); !ok || aborted.Code != 7 || aborted.Rank != 1 {
			t.Errorf("got %v, want rank 1's abort with code 7", err)
		}
	}
}

func TestJoinAloneThenFinalizeTwice(t *testing.T) {
	m, err := Join(nil)
	if err != nil {
		t.Fatal(err)
	}
	if size, err := m.Engine.Size(), m.Finalize(); size != 1 || err != nil {
		t.Fatalf("size %d, Finalize: %v", size, err)
	}
	if err := m.Finalize(); !errors.Is(err, fault.Finalized) {
		t.Errorf("the second Finalize gave %v", err)
	}
}
