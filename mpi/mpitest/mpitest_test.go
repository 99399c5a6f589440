package mpitest_test

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

// A recorder is a test that keeps its failures to itself.
type recorder struct {
	testing.TB
	mu       sync.Mutex
	failures string
	skipped  atomic.Bool
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures += fmt.Sprintf(format, args...) + "\n"
	runtime.Goexit()
}

func (r *recorder) Skipped() bool { return r.skipped.Load() }

func (r *recorder) SkipNow() {
	r.skipped.Store(true)
	runtime.Goexit()
}

// failuresOf runs a job and returns what it reported.
func failuresOf(t *testing.T, ranks int, main func(t testing.TB, world *mpi.Comm) error) string {
	t.Helper()
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	r := &recorder{TB: t}
	var test sync.WaitGroup
	test.Go(func() { mpitest.Run(r, ranks, func(world *mpi.Comm) error { return main(r, world) }) })
	test.Wait()
	return r.failures
}

func TestEveryRankRunsOnce(t *testing.T) {
	var seen [5]atomic.Int32
	failures := failuresOf(t, len(seen), func(_ testing.TB, world *mpi.Comm) error {
		seen[world.Rank()].Add(int32(world.Size()))
		if err := world.Barrier(); err != nil || world.Rank() != 1 {
			return err
		}
		return world.Finalize()
	})
	for rank := range seen {
		if got := int(seen[rank].Load()); got != len(seen) || failures != "" {
			t.Errorf("rank %d saw size %d; failures: %s", rank, got, failures)
		}
	}
}

func TestOneRankEndsTheJob(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(t testing.TB, world *mpi.Comm) error
		want string
	}{
		"error": {func(testing.TB, *mpi.Comm) error { return errors.New("no luck") }, "rank 1: no luck"},
		"panic": {func(testing.TB, *mpi.Comm) error { panic("oh dear") }, "rank 1: panic: oh dear"},
		"fatal": {func(t testing.TB, _ *mpi.Comm) error { t.Fatalf("stop"); return nil }, "t.Fatal"},
		"abort": {func(_ testing.TB, world *mpi.Comm) error { world.Abort(7); return nil }, "Abort was called"},
		"skip":  {func(t testing.TB, _ *mpi.Comm) error { t.SkipNow(); return nil }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var released atomic.Int32
			failures := failuresOf(t, 5, func(t testing.TB, world *mpi.Comm) (err error) {
				switch world.Rank() {
				case 0:
					_, err = mpi.Recv[int](world, nil, 1, 0)
				case 1:
					return c.end(t, world)
				case 2:
					err = world.Barrier()
				case 3:
					err = mpi.Ssend(world, make([]byte, 1<<20), 1, 0)
				}
				if err != nil {
					released.Add(1)
				}
				return err
			})
			if !strings.Contains(failures, c.want) || (c.want == "") != (failures == "") || released.Load() != 3 {
				t.Errorf("%d of 3 blocked ranks got an error; want %q in: %s", released.Load(), c.want, failures)
			}
		})
	}
}

// The goroutine is as one that an earlier test has left behind: it could wake at any time, and its parent has ended.
func TestOlderGoroutineHidesNoCycle(t *testing.T) {
	var parent sync.WaitGroup
	parent.Go(func() { go func() { <-t.Context().Done() }() })
	parent.Wait()
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		data, other := make([]byte, 1<<20), 1-world.Rank()
		if err := mpi.Send(world, data, other, 0); err != nil {
			return err
		}
		_, err := mpi.Recv(world, data, other, 0)
		return err
	})
}

func TestSettingsApply(t *testing.T) {
	for limit, eager := range map[string]int64{"0": 0, "1KiB": 1} {
		t.Setenv("SLUICE_EAGER_LIMIT", limit)
		mpitest.Run(t, 2, func(world *mpi.Comm) error {
			if world.Rank() == 1 {
				_, err := mpi.Recv(world, make([]byte, 200), 0, 0)
				return err
			}
			err := mpi.Send(world, make([]byte, 200), 1, 0)
			if got := world.Stats().Eager.Messages; got != eager {
				t.Errorf("with a limit of %s, %d messages went eagerly", limit, got)
			}
			return err
		})
	}
}

func TestBadJobsAreRefused(t *testing.T) {
	idle := func(testing.TB, *mpi.Comm) error { return nil }
	if failures := failuresOf(t, 0, idle); !strings.Contains(failures, "at least 1") {
		t.Errorf("no ranks: %q", failures)
	}
	t.Setenv("SLUICE_BUDGET", "lots")
	if failures := failuresOf(t, 2, idle); !strings.Contains(failures, "SLUICE_BUDGET") {
		t.Errorf("a bad setting: %q", failures)
	}
}
