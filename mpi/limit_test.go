//go:build exhaustive

package mpi_test

import (
	"errors"
	"testing"

	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

// This takes 5 GiB.
func TestTheMostRequests(t *testing.T) {
	const most = 1 << 25
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		requests := make([]mpi.Request, most)
		for i := range requests {
			requests[i] = mpi.Irecv[int](world, nil, mpi.ProcNull, 0)
		}
		if _, err := mpi.Irecv[int](world, nil, mpi.ProcNull, 0).Wait(); !errors.Is(err, mpi.ErrLimit) {
			t.Errorf("past the limit: %v", err)
		}
		for _, request := range requests {
			if _, err := request.Wait(); err != nil {
				return err
			}
		}
		_, err := mpi.SendrecvReplace(world, []int{1}, 0, 0, 0, 0)
		return err
	})
}
