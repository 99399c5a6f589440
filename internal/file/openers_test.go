package file

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"golang.org/x/sys/unix"
)

// These tests are about what lies outside one handle: other openers, other hosts' disks, and names.
// nfs_test.go has those that need a network file system.

// writeInTurns fails the test if another rank's atomic write comes between the runs of this one's.
func writeInTurns(t *testing.T, f *File, data *os.File, rank int, writer *atomic.Int64) {
	const runs = 8
	f.disk.data = spy{File: data, beforeWrite: func(offset int64) error {
		if offset == 0 {
			writer.Store(int64(rank))
		}
		if runtime.Gosched(); writer.Load() != int64(rank) {
			return errors.New("another rank is writing")
		}
		return nil
	}}
	check(f.SetView(View{Etype: octet, Filetype: must(datatype.Resized(octet, 0, 2))}, nil, nil))
	check(f.SetAtomic(true))
	for range 50 {
		if _, err := f.Do(Access{Write: true, Buffer: datatype.Bytes(make([]byte, runs))}); err != nil {
			t.Error(err)
			break
		}
	}
}

func TestAtomicModeNeedsNoLocks(t *testing.T) {
	hosts := []int{0, 0, 1, 1}
	// The ranks lock some other file, as if the mount granted locks on each host by itself, or refused them.
	for name, flag := range map[string]int{"local locks": os.O_RDWR, "no locks": os.O_RDONLY} {
		t.Run(name, func(t *testing.T) {
			var writer atomic.Int64
			folder := t.TempDir()
			withFile(t, hosts, nil, nil, func(f *File) {
				data := f.disk.file
				defer data.Close()
				f.disk.file = must(os.OpenFile(filepath.Join(folder, "ab"[hosts[f.rank]:][:1]), flag|os.O_CREATE, 0o600))
				if writeInTurns(t, f, data, f.rank, &writer); f.exclusion.byLocks {
					t.Error("the ranks rely on locks")
				}
			})
		})
	}
}

func TestAtomicModeTakesNoTicketsWhereLocksWork(t *testing.T) {
	withFile(t, twoHosts, nil, nil, func(f *File) {
		if check(f.SetAtomic(true)); !f.exclusion.byLocks {
			t.Error("the ranks take tickets")
		}
	})
}

func TestAtomicModeKeepsSeparateOpenersApart(t *testing.T) {
	var writer atomic.Int64
	path := filepath.Join(t.TempDir(), "data")
	onHosts(t, twoHosts, func(world *comm.Comm) {
		f := must(Open(must(world.Split(world.Rank(), 0)), path, WriteOnly|Create, nil))
		writeInTurns(t, f, f.disk.file, world.Rank(), &writer)
		check(f.Close())
	})
}

func TestHostsCannotWriteCopiesOnTheirOwnDisks(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux names its local file systems")
	}
	var paths []string
	for range 2 {
		copied := must(os.CreateTemp("/dev/shm", "")) // is local, whatever TMPDIR is
		t.Cleanup(func() { check(errors.Join(copied.Close(), os.Remove(copied.Name()))) })
		paths = append(paths, copied.Name())
	}
	onHosts(t, twoHosts, func(world *comm.Comm) {
		path := paths[twoHosts[world.Rank()]]
		_, err := Open(world, path, WriteOnly|Create, nil)
		want(t, err, fault.Mismatch)
		check(must(Open(world, path, ReadOnly, nil)).Close())
	})
}

func TestDeleteOnCloseRemovesTheFileThatWasOpened(t *testing.T) {
	t.Chdir(t.TempDir())
	check(errors.Join(os.MkdirAll("deep/deeper", 0o700), os.Symlink("deep/deeper", "link"), os.WriteFile("data", nil, 0o600)))
	onHosts(t, []int{0}, func(world *comm.Comm) {
		first := must(Open(world, "link/../data", WriteOnly|Create|DeleteOnClose, nil))
		second := must(Open(world, "deep/data", WriteOnly|DeleteOnClose, nil))
		check(first.Close())
		_, err := os.Stat("deep/data")
		want(t, err, fs.ErrNotExist)
		check(second.Close())
	})
	must(os.Stat("data"))
}

func TestEndlessNamesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	check(os.Symlink("loop/loop", "loop"))
	for _, name := range []string{"loop/data", strings.Repeat("a/", 1<<20)} {
		want(t, Delete(name), fault.BadFile)
	}
}

func TestExtendingKeepsEveryByte(t *testing.T) {
	got := withFile(t, []int{0}, []byte("abc"), nil, func(f *File) {
		check(errors.Join(f.disk.extend(5), f.disk.extend(2)))
		want(t, f.disk.extend(datatype.MaxBytes), fault.NoSpace)
	})
	if string(got) != "abc\x00\x00" {
		t.Errorf("the file holds %q", got)
	}
}

func TestTheSizeIsFoundFromAnyGuess(t *testing.T) {
	withFile(t, []int{0}, nil, nil, func(f *File) {
		for _, size := range []int{0, 1, 2, 4096, 1 << 33} {
			check(f.SetSize(size))
			for _, guess := range []int{0, 1, max(0, size-1), size, size + 1, 3 * size} {
				if got := must(confirmSize(f.disk.fd(), guess)); got != size {
					t.Errorf("from %d it found %d, want %d", guess, got, size)
				}
			}
		}
		check(f.SetSize(0))
	})
}

func TestOverlappedRunsCountUpToTheFirstFailure(t *testing.T) {
	const failing = 2*mostInFlight + 3
	withFile(t, []int{0}, nil, nil, func(f *File) {
		f.disk.direct = true
		f.disk.data = spy{File: f.disk.file, beforeWrite: func(offset int64) error {
			if offset == 16*failing {
				return unix.EDQUOT
			}
			return nil
		}}
		check(f.SetView(View{Etype: word, Filetype: must(datatype.Resized(word, 0, 16))}, nil, nil))
		n, err := f.Do(Access{Write: true, Buffer: datatype.Bytes(bytes.Repeat([]byte("x"), 8*100))})
		if want(t, err, fault.Quota); n != 8*failing+4 {
			t.Errorf("%d bytes count as written, want %d", n, 8*failing+4)
		}
	})
}
