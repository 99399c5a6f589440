package file

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"golang.org/x/sys/unix"
)

// These tests have several calls under way at once.

func TestOrderedCallsShareNoBytesWithAnotherGoroutine(t *testing.T) {
	const claims = 1 << 16
	withFile(t, []int{0}, nil, nil, func(f *File) {
		positions := make([]int, 2*claims)
		var both sync.WaitGroup
		for half, claim := range []func(n int) (int, error){f.advanceShared, f.advanceSharedInOrder} {
			both.Go(func() {
				for i := range claims {
					positions[half*claims+i] = must(claim(1))
				}
			})
		}
		both.Wait()
		if slices.Sort(positions); len(slices.Compact(positions)) < 2*claims {
			t.Error("some bytes were given out twice")
		}
	})
}

// Rank 0 has no request pending, and no connection yet to some of the others.
func TestSharedPointerIsServedByARankThatComputes(t *testing.T) {
	hosts := []int{0, 1, 2, 3, 4, 5, 6, 0}
	var written sync.WaitGroup
	written.Add(len(hosts) - 1)
	got := withFile(t, hosts, nil, nil, func(f *File) {
		if f.rank == 0 {
			written.Wait()
			return
		}
		defer written.Done()
		must(f.Do(Access{Write: true, Place: AtSharedPointer, Buffer: datatype.Bytes([]byte{'0' + byte(f.rank)})}))
	})
	if slices.Sort(got); string(got) != "1234567" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAFailureSparesTheCollectivesBehindIt(t *testing.T) {
	const rows, calls, failing = 256, 5, 2
	withFile(t, twoHosts, nil, map[string]any{"cb_buffer_size": 1024}, func(f *File) {
		f.disk.data = spy{File: f.disk.file, beforeWrite: func(offset int64) error {
			if offset == int64(8*rows*f.size*failing+1024) {
				return unix.ENOSPC
			}
			return nil
		}}
		seeColumn(f)
		out, in := column(f, calls*rows), make([]int64, calls*rows)
		var requests []engine.Request
		for part := range slices.Chunk(out, rows) {
			requests = append(requests, must(f.Start(Access{Write: true, Collective: true, Place: AtPointer, Buffer: datatype.Values(part)})))
		}
		must(f.Do(Access{Collective: true, Buffer: datatype.Values(in)}))
		for i, request := range slices.Backward(requests) {
			if _, err := f.engine.Wait(request); i == failing {
				want(t, err, fault.NoSpace)
			} else if err != nil || !slices.Equal(in[i*rows:][:rows], out[i*rows:][:rows]) {
				t.Errorf("rank %d: call %d left other values, with the error %v", f.rank, i, err)
			}
		}
	})
}

func TestACallBehindCloseIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data")
	onHosts(t, []int{0}, func(world *comm.Comm) {
		f, resume := must(Open(world, path, WriteOnly|Create, nil)), make(chan struct{})
		f.disk.data = spy{File: f.disk.file, beforeWrite: func(int64) error { <-resume; return nil }}
		write := Access{Write: true, Collective: true, Buffer: datatype.Bytes([]byte("x"))}
		first := must(f.Start(write))
		lastTurn := func() turn {
			f.mu.Lock()
			defer f.mu.Unlock()
			return f.lastTurn
		}
		before, closed := lastTurn(), make(chan error)
		go func() { closed <- f.Close() }()
		for lastTurn() == before {
			runtime.Gosched()
		}
		_, err := f.Start(write)
		want(t, err, fault.File)
		close(resume)
		must(f.engine.Wait(first))
		check(<-closed)
	})
}

func TestFinalizeFinishesWritesInFlight(t *testing.T) {
	const rows = 1 << 11
	path := filepath.Join(t.TempDir(), "data")
	onHosts(t, twoHosts, func(world *comm.Comm) {
		f := must(Open(world, path, WriteOnly|Create, nil))
		t.Cleanup(func() { check(f.disk.close()) })
		f.hints = &hints{hintValues{Chunk: 256}, f.hints.aggregators}
		seeColumn(f)
		must(f.Start(Access{Write: true, Collective: true, Buffer: datatype.Bytes(bytes.Repeat([]byte("x"), 8*rows))}))
	})
	if got := bytes.Count(must(os.ReadFile(path)), []byte("x")); got != 8*rows*len(twoHosts) {
		t.Errorf("%d of %d bytes were written", got, 8*rows*len(twoHosts))
	}
}
