package rma

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/testing/sim"
)

// A setup is a way to run four ranks.
type setup struct {
	name     string
	settings []string
	make     func(params.Settings) ([]*job.Member, error)
}

const ranks = 4

var tinyRings = []string{"SLUICE_INBOX_SIZE=1KiB", "SLUICE_LANE_SIZE=1KiB", "SLUICE_STAGING_SIZE=1KiB"}

func onHosts(hosts ...int) func(params.Settings) ([]*job.Member, error) {
	return func(s params.Settings) ([]*job.Member, error) { return job.Spread(hosts, s) }
}

var (
	oneHost   = setup{"one host", nil, func(s params.Settings) ([]*job.Member, error) { return job.Local(ranks, s) }}
	twoHosts  = setup{"two hosts", nil, onHosts(0, 1, 1, 0)}
	fourHosts = setup{"four hosts", nil, onHosts(0, 1, 2, 3)}
	setups    = []setup{
		oneHost, twoHosts, fourHosts,
		{"tiny rings", tinyRings, onHosts(0, 0, 1, 1)},
		{"no attach", []string{"SLUICE_COPY=staging"}, oneHost.make},
		{"simulated", tinyRings, func(s params.Settings) ([]*job.Member, error) { return sim.Job(ranks, s, 7) }},
	}
)

// A failure ends one rank of a test.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}

func (s setup) run(t testing.TB, main func(world *comm.Comm)) {
	t.Helper()
	members := must(s.make(must(params.FromEnviron(s.settings))))
	var all sync.WaitGroup
	for rank, m := range members {
		all.Go(func() {
			defer func() {
				switch cause := recover().(type) {
				case nil:
				case failure:
					if aborted := new(job.Aborted); !errors.As(cause.error, &aborted) {
						t.Errorf("rank %d: %v", rank, cause.error)
					}
					m.Abort(1, "the test failed")
				default:
					panic(cause)
				}
				if err := m.Finalize(); err != nil && !t.Failed() {
					t.Error(err)
				}
			}()
			world, _, err := comm.Predefined(m.Engine)
			check(err)
			main(world)
		})
	}
	all.Wait()
}

var flavorNames = map[Flavor]string{Allocated: "allocated", Created: "created", Dynamic: "dynamic"}

// everywhere runs main on a window of n words in each setup, and of each flavor.
func everywhere(t *testing.T, n int, main func(world *comm.Comm, w *Window, part []int64)) {
	for _, s := range setups {
		for flavor, name := range flavorNames {
			t.Run(s.name+"/"+name, func(t *testing.T) {
				s.run(t, func(world *comm.Comm) {
					w, part := open(world, flavor, n)
					main(world, w, part)
					check(w.Free())
				})
			})
		}
	}
}

// open makes a window of n words. A dynamic one has them in two adjacent regions.
func open(world *comm.Comm, flavor Flavor, n int) (*Window, []int64) {
	part, config := make([]int64, n), Config{Flavor: flavor, Size: 8 * n, Unit: 8}
	switch flavor {
	case Created:
		config.Base = unsafe.Pointer(&part[0])
	case Dynamic:
		config.Size = 0
	default:
	}
	w := must(New(world, config))
	if base, _, _ := w.Local(); flavor != Dynamic {
		return w, unsafe.Slice((*int64)(base), n)
	}
	check(w.Attach(unsafe.Pointer(&part[n/2]), 8*(n-n/2), n/2*8))
	check(w.Attach(unsafe.Pointer(&part[0]), n/2*8, 0))
	barrier(world)
	return w, part
}

func barrier(world *comm.Comm) { check(must(world.Team()).Barrier()) }

func words(w []int64) datatype.Buffer {
	return datatype.Buffer{Base: unsafe.Pointer(unsafe.SliceData(w)), Len: 8 * len(w)}
}

func run(rank, index, n int) Where { return Where{rank, index, datatype.Run(8 * n)} }

func onWords(code op.Code) *Operation {
	return must(NewOperation(code, datatype.Scalar{Kind: datatype.Signed, Size: 8}, datatype.Scalar{}, nil))
}
