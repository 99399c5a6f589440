package mpi_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

// inFile runs ranks on a new file, and returns what they leave in it.
func inFile(t *testing.T, ranks int, main func(rank int, f *mpi.File) error) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), "data")
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		f, err := mpi.OpenFile(world, path, mpi.ModeReadWrite|mpi.ModeCreate)
		if err != nil {
			return err
		}
		if err := main(world.Rank(), f); err != nil {
			return err
		}
		return f.Close()
	})
	contents, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

func TestEachFileViewPlacesItsElements(t *testing.T) {
	for want, view := range map[string]func(rank int) (int64, mpi.FileView){
		"abcdABCD": func(rank int) (int64, mpi.FileView) { return int64(4 * rank), mpi.FileView{} },
		"aAbBcCdD": func(rank int) (int64, mpi.FileView) { return int64(rank), mpi.FileStrided[byte](1, 2) },
		"abABcdCD": func(rank int) (int64, mpi.FileView) {
			return 0, mpi.FileSubarray[byte]([]int{2, 4}, []int{2, 2}, []int{0, 2 * rank})
		},
		"aABbcCDd": func(rank int) (int64, mpi.FileView) {
			return 0, mpi.FileIndexed[byte](4, [][]int{{0, 3}, {1, 2}}[rank])
		},
	} {
		got := inFile(t, 2, func(rank int, f *mpi.File) error {
			spaced, in := []byte([]string{"a.b.c.d", "A.B.C.D"}[rank]), []byte(".......")
			err := cmp.Or(f.SetView(view(rank)), mpi.Strided(spaced, 4, 1, 2).WriteAtAll(f, 0))
			status, readErr := mpi.Strided(in, 4, 1, 2).ReadAtAll(f, mpi.OwnPointer)
			if status.Count != 4 || !bytes.Equal(in, spaced) {
				t.Errorf("read %d elements: %q", status.Count, in)
			}
			return cmp.Or(err, readErr)
		})
		if string(got) != want {
			t.Errorf("the file holds %q, want %q", got, want)
		}
	}
}

func TestFileRequestsAndPointersCountElements(t *testing.T) {
	inFile(t, 3, func(rank int, f *mpi.File) error {
		if err := f.SetView(5, mpi.FileElements[int32]()); err != nil {
			return err
		}
		if _, err := mpi.IwriteAtAll(f, slices.Repeat([]int32{int32(rank)}, rank), mpi.SharedPointer).Wait(); err != nil {
			return err
		}
		in := make([]int32, 5)
		status, err := mpi.IreadAt(f, in, 0).Wait()
		end, seekErr := f.Seek(0, io.SeekEnd)
		shared, sharedErr := f.SharedPosition()
		size, sizeErr := f.Size()
		if got := fmt.Sprint(in[:status.Count], end, shared, size); got != "[1 2 2] 3 3 17" {
			t.Errorf("rank %d got %s", rank, got)
		}
		return cmp.Or(err, seekErr, sharedErr, sizeErr)
	})
}

func TestACollectiveReadSeesWritesThatWereStartedAlone(t *testing.T) {
	inFile(t, 3, func(rank int, f *mpi.File) error {
		in := make([]byte, 3)
		err := cmp.Or(errorOf(mpi.IwriteAt(f, []byte{'a' + byte(rank)}, int64(rank)).Wait()), f.Sync())
		status, readErr := mpi.IreadAtAll(f, in, 0).Wait()
		if status.Count != 3 || string(in) != "abc" {
			t.Errorf("rank %d read %d elements: %q", rank, status.Count, in)
		}
		return cmp.Or(err, readErr)
	})
}

func TestExternal32IsBigEndianWithNoPadding(t *testing.T) {
	type particle struct {
		Kind     uint8
		Position [2]float64
		Phase    complex64
		Charge   int16
	}
	all := []particle{{1, [2]float64{2, 3}, 4 + 5i, -6}, {7, [2]float64{8, 9}, 10i, 11}}
	got := inFile(t, 2, func(rank int, f *mpi.File) error {
		view := mpi.FileSubarray[particle]([]int{2}, []int{1}, []int{rank}).External32()
		err := cmp.Or(f.SetView(0, view), mpi.WriteAtAll(f, all[rank:][:1], 0))
		in := make([]particle, 2)
		status, readErr := mpi.ReadAt(f, in, 0)
		if status.Count != 1 || in[0] != all[rank] {
			t.Errorf("read %d elements: %v", status.Count, in)
		}
		if err := mpi.WriteAt(f, []int{1}, 0); !errors.Is(err, mpi.ErrType) {
			t.Errorf("another type gave %v", err)
		}
		return cmp.Or(err, readErr)
	})
	if want, _ := binary.Append(nil, binary.BigEndian, all); !bytes.Equal(got, want) {
		t.Errorf("the file holds\n%x, want\n%x", got, want)
	}
}

func TestFileErrors(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	fails := func(err, class error) {
		t.Helper()
		if !errors.Is(err, class) {
			t.Errorf("got %v, want %v", err, class)
		}
	}
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		f, err := mpi.OpenFile(world, missing, mpi.ModeReadOnly)
		fails(err, mpi.ErrNoSuchFile)
		fails(err, fs.ErrNotExist)
		fails(f.Close(), mpi.ErrFile)
		fails(mpi.WriteAt(f, []int{1}, 0), mpi.ErrFile)
		return nil
	})
	inFile(t, 2, func(rank int, f *mpi.File) error {
		fails(mpi.WriteAtAll(f, []string{"a"}, 0), mpi.ErrType)
		fails(mpi.WriteAt(f, []int{1}, -1), mpi.ErrArgument)
		fails(f.SetView(0, mpi.FileElements[*int]()), mpi.ErrType)
		fails(f.SetView(0, mpi.FileElements[struct{}]()), mpi.ErrType)
		fails(f.SetView(0, mpi.FileStrided[int](3, 2)), mpi.ErrArgument)
		fails(f.SetView(0, mpi.FileIndexed[int](4, []int{0, rank})), mpi.ErrArgument)
		err := f.SetView(0, mpi.FileElements[int]())
		fails(mpi.WriteAt(f, []byte{1}, 0), mpi.ErrType)
		return err
	})
}

func ExampleOpenFile() {
	mpi.Run(func(world *mpi.Comm) error {
		f, err := mpi.OpenFile(world, "matrix.bin", mpi.ModeWriteOnly|mpi.ModeCreate)
		if err != nil {
			return err
		}
		// Each rank has one column of a matrix of 1,000 rows.
		column := make([]float64, 1000)
		view := mpi.FileSubarray[float64]([]int{1000, world.Size()}, []int{1000, 1}, []int{0, world.Rank()})
		if err := f.SetView(0, view); err != nil {
			return err
		}
		if err := mpi.WriteAtAll(f, column, 0); err != nil {
			return err
		}
		return f.Close()
	})
}
