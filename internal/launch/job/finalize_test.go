package job

import (
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Ranks leave once the fence is over, so a report must have reached rank 0 before.
func TestNoRankIsDialledOnceItIsInTheFence(t *testing.T) {
	const ranks = 8
	settings := params.Default()
	settings.Report = filepath.Join(t.TempDir(), "report.json") // every rank sends its part to rank 0
	members, err := spied(eachAlone(ranks), settings)
	if err != nil {
		t.Fatal(err)
	}
	first, fence := members[0], members[0].fence
	first.fence = func() error {
		if n := connections(first); n != ranks-1 {
			t.Errorf("rank 0 went into the fence when %d of %d ranks had reached it", n, ranks-1)
		}
		return fence()
	}
	each(t, members, func(*Member) error { return nil })
}

// A rank that has waited long is in the fence while its engine still has connections. With packets lost, its peers can be
// out of the fence, and gone, for seconds before it is.
func TestAPeerThatLeavesTheFenceFirstIsNotLost(t *testing.T) {
	settings := params.Default()
	for name, c := range map[string]struct {
		fence  time.Duration
		aborts int32
	}{"finalized": {settings.HostTimeout / 2, 0}, "died": {2 * settings.HostTimeout, 1}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var aborts atomic.Int32
				met, closed := make(chan error, 1), make(chan struct{})
				m := &Member{patience: finalizePatience(1), Engine: engine.New(engine.Config{Size: 2, Settings: settings})}
				m.abort, m.leave = func(int, string) { aborts.Add(1) }, func() error { return nil }
				m.fence = func() error {
					go m.lost(errors.New("its process has ended"), closed)
					time.Sleep(c.fence) // on the test's own clock
					met <- nil
					return nil
				}
				err := m.depart(met)
				close(closed)
				if synctest.Wait(); err != nil || aborts.Load() != c.aborts {
					t.Errorf("got %d aborts and %v, want %d", aborts.Load(), err, c.aborts)
				}
			})
		})
	}
}
