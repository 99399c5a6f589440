package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/comm/info"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/launch/job"
)

var (
	octet = datatype.Basic(datatype.Byte, 1, 1)
	word  = datatype.Basic(datatype.Signed, 8, 8)
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// derived takes the numbers of MPI's constructor, with its arrays spelled out.
func derived(combiner datatype.Combiner, old *datatype.Type, numbers ...int) *datatype.Type {
	return must(datatype.Make(datatype.Recipe{Combiner: combiner, Numbers: numbers, Types: []*datatype.Type{old}}))
}

// onHosts runs a job with a rank on each of the hosts. A panic in one rank fails the test and releases the others.
func onHosts(t *testing.T, hosts []int, main func(world *comm.Comm)) {
	t.Helper()
	var ranks sync.WaitGroup
	for rank, member := range must(job.Spread(hosts, params.Default())) {
		ranks.Go(func() {
			defer func() {
				if cause := recover(); cause != nil {
					t.Errorf("rank %d: %v", rank, cause)
					member.Abort(1, fmt.Sprint(cause))
				}
				if err := member.Finalize(); err != nil {
					t.Errorf("rank %d: %v", rank, err)
				}
			}()
			world, _, err := comm.Predefined(member.Engine)
			check(err)
			main(world)
		})
	}
	ranks.Wait()
}

// newFolder returns an empty folder, and the name by which each host reaches it.
var newFolder = func(t *testing.T) (string, func(host int) string) {
	folder := t.TempDir()
	return folder, func(int) string { return folder }
}

// withFile opens a new file with some contents on each rank, and returns what it holds at the end.
func withFile(t *testing.T, hosts []int, contents []byte, hints map[string]any, main func(f *File)) []byte {
	t.Helper()
	folder, onHost := newFolder(t)
	path := filepath.Join(folder, "data")
	check(os.WriteFile(path, contents, 0o600))
	var given info.Hints
	for key, value := range hints {
		given.Set(key, fmt.Sprint(value))
	}
	onHosts(t, hosts, func(world *comm.Comm) {
		f := must(Open(world, filepath.Join(onHost(hosts[world.Rank()]), "data"), ReadWrite, &given))
		main(f)
		if beside := must(os.ReadDir(folder)); len(beside) != 1 {
			t.Errorf("the folder holds %v", beside)
		}
		check(f.Close())
	})
	return must(os.ReadFile(path))
}

func want(t *testing.T, err, class error) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Errorf("got the error %v, want %v", err, class)
	}
}

// A spy stands between a rank and its file.
type spy struct {
	*os.File
	calls, longest *atomic.Int64
	beforeWrite    func(offset int64) error
}

func (s spy) note(n int) {
	if s.calls == nil {
		return
	}
	s.calls.Add(1)
	for seen := s.longest.Load(); int64(n) > seen && !s.longest.CompareAndSwap(seen, int64(n)); {
		seen = s.longest.Load()
	}
}

func (s spy) ReadAt(b []byte, offset int64) (int, error) {
	s.note(len(b))
	return s.File.ReadAt(b, offset)
}

func (s spy) WriteAt(b []byte, offset int64) (int, error) {
	if s.note(len(b)); s.beforeWrite != nil {
		if err := s.beforeWrite(offset); err != nil {
			n, _ := s.File.WriteAt(b[:len(b)/2], offset)
			return n, err
		}
	}
	return s.File.WriteAt(b, offset)
}

// seeColumn gives the rank every size-th word.
func seeColumn(f *File) {
	tile := must(datatype.Resized(word, 0, 8*f.size))
	check(f.SetView(View{Displacement: 8 * f.rank, Etype: word, Filetype: tile}, nil, nil))
}
