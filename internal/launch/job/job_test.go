package job

import (
	"errors"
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

// These are for the tests that import package sim, which imports this one.
var Each, World = each, world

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
