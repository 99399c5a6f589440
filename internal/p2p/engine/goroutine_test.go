package engine

import (
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

func TestMessagesMoveWhileACallerWaitsForAWorker(t *testing.T) {
	r, disk := pair(t, params.Default(), nil), make(chan struct{})
	check := func(_ Status, err error) {
		if err != nil {
			t.Error(err)
		}
	}
	var callers sync.WaitGroup
	awaitCallers := func(blocked int, polling bool) {
		for there := false; !there; runtime.Gosched() {
			r[0].core.Lock()
			there = len(slices.Collect(r[0].core.Waiters)) == blocked && r[0].core.Polling() == polling
			r[0].core.Unlock()
		}
	}
	send := func(tag int) {
		check(Status{}, r[1].Send(r[1].world, datatype.Bytes(make([]byte, 1<<20)), 0, tag, Synchronous))
	}
	posted, _ := r[0].Irecv(r[0].world, datatype.Bytes(make([]byte, 1<<20)), 1, 0)
	work, _ := r[0].Go(func() (int, error) { <-disk; return 0, nil })
	callers.Go(func() { check(r[0].Wait(work)) })
	awaitCallers(1, false)
	send(0) // only the helper can take it

	// When the caller that polls leaves, the turn must pass over the one that waits for the worker.
	for tag := 1; tag <= 2; tag++ {
		callers.Go(func() { check(r[0].Recv(r[0].world, datatype.Bytes(make([]byte, 1<<20)), 1, tag)) })
		awaitCallers(1+tag, true)
	}
	send(1)
	awaitCallers(2, true)
	send(2)
	close(disk)
	callers.Wait()
	check(r[0].Wait(posted))
}
