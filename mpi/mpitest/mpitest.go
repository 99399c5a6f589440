// Package mpitest runs MPI code under plain "go test", with no launcher.
//
// The ranks are goroutines of the test, on the same engine that real jobs use, so the race detector,
// coverage and debuggers see all of them.
//
//	func TestSum(t *testing.T) {
//		mpitest.Run(t, 4, func(world *mpi.Comm) error {
//			sum := []int{world.Rank()}
//			if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
//				return err
//			}
//			if sum[0] != 6 {
//				return fmt.Errorf("the sum is %d", sum[0])
//			}
//			return nil
//		})
//	}
package mpitest

import (
	"os"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/launch/inproc"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/mpi"
)

// Run calls main once for each rank of a new job, each in a goroutine of its own, and finalizes them.
// It returns when all have ended, and leaves no goroutine behind.
//
// A rank that returns an error, panics, or calls t.Fatal or Abort fails the test, and every call of the
// other ranks then returns an error, so that none stays blocked. Run reports the first cause with
// t.Fatalf. A rank that calls t.Skip ends the job in the same way, and skips the test.
//
// Ranks that have waited for each other for five seconds fail the test, with what each waits for. While some
// other goroutine could still send, that is only a warning until shortly before the test's deadline.
//
// The SLUICE_ variables of the environment apply, so t.Setenv can change a setting. Jobs are
// independent of each other, and tests that use Run may be parallel.
func Run(t testing.TB, ranks int, main func(world *mpi.Comm) error) {
	t.Helper()
	var deadline time.Time
	if limited, ok := t.(interface{ Deadline() (time.Time, bool) }); ok {
		deadline, _ = limited.Deadline()
	}
	err := run(ranks, deadline, main)
	if err == nil {
		return
	}
	if t.Skipped() {
		t.SkipNow()
	}
	t.Fatalf("mpitest: %v", err)
}

// beforeDeadline leaves the time to find a deadlock once more and report it, before "go test" panics.
const beforeDeadline = 8 * time.Second

func run(ranks int, deadline time.Time, main func(world *mpi.Comm) error) error {
	if ranks < 1 {
		return fault.New(fault.Argument, "a job of %d ranks; it needs at least 1", ranks)
	}
	settings, err := params.FromEnviron(os.Environ())
	if err != nil {
		return err
	}
	members, err := job.Local(ranks, settings)
	if err != nil {
		return err
	}
	if !deadline.IsZero() {
		for _, member := range members {
			member.Monitor().EndAt(deadline.Add(-beforeDeadline))
		}
	}
	return inproc.Run(members, main)
}
