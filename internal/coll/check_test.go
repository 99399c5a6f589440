package coll

import (
	"errors"
	"fmt"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

func wordsOf(n int) datatype.Buffer { return datatype.Values(make([]uint64, n)) }

func refusedWith(err error, text string) error {
	if want := fault.New(fault.Mismatch, "%s", text); !errors.Is(err, fault.Mismatch) || err.Error() != want.Error() {
		return fmt.Errorf("got %w; want %w", err, want)
	}
	return nil
}

func ignore()          {}
func succeeded() error { return nil }

func TestCheckNamesTheRanksThatDisagree(t *testing.T) {
	runJob(t, 4, func(m *member) error {
		odd := 0
		if m.rank == 2 {
			odd = 1
		}
		outs := []datatype.Buffer{wordsOf(1), wordsOf(1), wordsOf(1), wordsOf(1)}
		ring := &Neighbors{Sources: []int{(m.rank + 3) % 4}, Destinations: []int{(m.rank + 1) % 4}}
		for _, c := range []struct {
			call Call
			text string
		}{
			{Bcast(wordsOf(1), odd), "Bcast: rank 0 gave root 0, but rank 2 gave root 1"},
			{Bcast(wordsOf(1+odd), 1), "Bcast: rank 2 expects 16 bytes from rank 1, which has 8 for it"},
			{Allreduce(InPlace(), wordsOf(1+99999*odd), adding), "Allreduce: rank 0 expects 8 bytes from rank 2, which has 800000 for it"},
			{Allreduce(InPlace(), wordsOf(2), scrambling(1+odd)), "Allreduce: rank 0 has elements of 8 bytes, but rank 2 of 16"},
			{Gatherv(wordsOf(1-odd), outs, 3), "Gatherv: rank 3 expects 8 bytes from rank 2, which has 0 for it"},
			{NeighborAllgather(ring, wordsOf(1+odd), wordsOf(1)), "NeighborAllgather: rank 3 expects 8 bytes from rank 2, which has 16 for it"},
		} {
			for f := range persistentForm + 1 {
				if err := refusedWith(perform(m.world, f, c.call, ignore, succeeded), c.text); err != nil {
					return err
				}
			}
		}
		err := errors.Join(
			refusedWith(run(m.world, []Call{Barrier(), Bcast(wordsOf(1), 0)}[odd]), "rank 0 called blocking Barrier, but rank 2 called blocking Bcast"),
			refusedWith(perform(m.world, form(odd), Barrier(), ignore, succeeded), "rank 0 called blocking Barrier, but rank 2 called nonblocking Barrier"),
		)
		if err != nil {
			return err
		}
		return mix(m, m.world, 1, 20)
	}, "SLUICE_CHECK=1")
}

func TestCheckOnAnIntercommunicator(t *testing.T) {
	runJob(t, 4, func(m *member) error {
		team := m.halves(2)
		twoRoots, size := []int{Root, Root, 0, 0}[m.rank], 1+m.rank/3
		oneRoot := []int{Root, engine.ProcNull, 0, 0}[m.rank]
		if err := run(team, Bcast(wordsOf(1), twoRoots)); !errors.Is(err, fault.Mismatch) {
			return fmt.Errorf("two roots: got %w", err)
		}
		return refusedWith(run(team, Bcast(wordsOf(size), oneRoot)), "Bcast: world rank 3 expects 16 bytes from world rank 0, which has 8 for it")
	}, "SLUICE_CHECK=1")
}

func TestCallsNoticeOtherLengthsWithoutTheCheck(t *testing.T) {
	for _, c := range []struct {
		call  func(rank int) Call
		class fault.Class
	}{
		{func(rank int) Call { return Bcast(wordsOf(9-rank), 0) }, fault.Truncate},
		{func(rank int) Call { return Bcast(wordsOf(8+rank), 0) }, fault.Mismatch},
		{func(rank int) Call {
			return Alltoallv([]datatype.Buffer{wordsOf(1), wordsOf(2)}, []datatype.Buffer{wordsOf(1 + 2*rank), wordsOf(1 + rank)})
		}, fault.Mismatch},
		{func(rank int) Call { return Gather(wordsOf(1+rank), wordsOf(4), 1) }, fault.Mismatch},
		{func(rank int) Call { return Reduce(wordsOf(7-rank), wordsOf(6), adding, 1) }, fault.Truncate},
	} {
		runJob(t, 2, func(m *member) error {
			if err := run(m.world, c.call(m.rank)); m.rank == 1 && !errors.Is(err, c.class) {
				return fmt.Errorf("got %w; want %w", err, c.class)
			}
			return nil
		}, "SLUICE_ALGORITHMS=bcast=shared,reduce=shared,alltoall=shared")
	}
}
