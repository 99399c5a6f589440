// Package inproc runs the ranks of a job as goroutines of one process.
package inproc

import (
	"errors"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/launch/job"
)

// A World is *mpi.Comm, which this package is beneath and so cannot name.
type World interface{ Finalize() error }

// NewWorld is set by package mpi, whose exported names make no communicator for a rank that was assembled elsewhere.
var NewWorld func(member *job.Member) (World, error)

// Run calls main on every member, and finalizes them. The first rank to fail, panic or end its goroutine
// aborts the job, which releases the others. Run returns that first cause, once all have ended.
func Run[W World](members []*job.Member, main func(world W) error) error {
	var first firstCause
	var ranks sync.WaitGroup
	older := callers.Existing()
	for _, member := range members {
		ranks.Go(func() {
			member.Monitor().RunsOn(callers.Lineage{First: callers.Current(), Older: older})
			runRank(member, main, &first)
		})
	}
	ranks.Wait()
	return first.err
}

func runRank[W World](member *job.Member, main func(world W) error, first *firstCause) {
	rank, finalize, returned := member.Engine.Rank(), member.Finalize, false
	var err error
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n\n%s", cause, debug.Stack())
		}
		switch {
		case err != nil:
			first.record(rank, err)
			member.Abort(1, err.Error())
		case !returned:
			// After Comm.Abort this changes nothing, and Finalize reports the earlier reason.
			member.Abort(1, "its goroutine ended, as by t.Fatal")
		}
		if err := finalize(); err != nil && !errors.Is(err, fault.Finalized) {
			first.record(rank, err)
		}
	}()
	world, err := NewWorld(member)
	if err == nil {
		finalize = world.Finalize
		err = main(world.(W))
	}
	returned = true
}

type firstCause struct {
	once sync.Once
	err  error
}

func (f *firstCause) record(rank int, err error) {
	f.once.Do(func() {
		if aborted, ok := errors.AsType[*job.Aborted](err); ok {
			f.err = aborted
		} else {
			f.err = fmt.Errorf("rank %d: %w", rank, err)
		}
	})
}
