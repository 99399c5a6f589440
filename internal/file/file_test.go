package file

import (
	"bytes"
	"encoding/binary"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"golang.org/x/sys/unix"
)

var twoHosts = []int{0, 0, 1}

func column(f *File, rows int) []int64 {
	values := make([]int64, rows)
	for i := range values {
		values[i] = int64(i*f.size + f.rank)
	}
	return values
}

func TestColumnsBecomeWholeChunks(t *testing.T) {
	const chunk, chunks = 3 << 12, 10
	var calls, longest atomic.Int64
	withFile(t, twoHosts, nil, map[string]any{"cb_buffer_size": chunk}, func(f *File) {
		f.disk.data = spy{File: f.disk.file, calls: &calls, longest: &longest}
		seeColumn(f)
		out := column(f, chunks*chunk/8/f.size)
		in := make([]int64, len(out))
		must(f.Do(Access{Write: true, Collective: true, Buffer: datatype.Values(out)}))
		must(f.Do(Access{Collective: true, Buffer: datatype.Values(in)}))
		if !slices.Equal(in, out) {
			t.Errorf("rank %d read other values than it wrote", f.rank)
		}
	})
	if calls.Load() != 2*chunks || longest.Load() != chunk {
		t.Errorf("%d calls of up to %d bytes, want %d of %d", calls.Load(), longest.Load(), 2*chunks, chunk)
	}
}

func TestSparseAccessSkipsEmptyChunks(t *testing.T) {
	withFile(t, twoHosts, nil, map[string]any{"cb_buffer_size": 64}, func(f *File) {
		check(f.SetView(View{Displacement: 8 * f.rank, Etype: word, Filetype: must(datatype.Resized(word, 0, 1<<27))}, nil, nil))
		out, in := column(f, 3), make([]int64, 3)
		must(f.Do(Access{Write: true, Collective: true, Buffer: datatype.Values(out)}))
		must(f.Do(Access{Collective: true, Buffer: datatype.Values(in)}))
		if check(f.SetSize(0)); !slices.Equal(in, out) {
			t.Errorf("read %v, want %v", in, out)
		}
	})
}

func TestManyRanksReadTheSameIrregularBytes(t *testing.T) {
	contents, indexes := make([]byte, 4*mostStripes), make([]int, mostStripes*2/3)
	for i := range indexes {
		indexes[i] = 4*i + i%3
		contents[indexes[i]] = byte(i)
	}
	tile := must(datatype.IndexedBlock(1, indexes, octet))
	withFile(t, []int{0, 0, 0, 0}, contents, nil, func(f *File) {
		check(f.SetView(View{Etype: octet, Filetype: tile}, nil, nil))
		in := make([]byte, len(indexes))
		must(f.Do(Access{Collective: true, Buffer: datatype.Bytes(in)}))
		for i, b := range in {
			if b != byte(i) {
				t.Errorf("rank %d: byte %d is %d", f.rank, i, b)
				break
			}
		}
	})
}

// A matrix's column, resized to one element, makes tiles that reach into each other: a transposition.
func TestTilesMayInterleave(t *testing.T) {
	tile := must(datatype.Resized(must(datatype.Vector(2, 1, 4, octet)), 0, 1))
	got := withFile(t, []int{0, 1}, nil, nil, func(f *File) {
		check(f.SetView(View{Displacement: 2 * f.rank, Etype: octet, Filetype: tile}, nil, nil))
		must(f.Do(Access{Write: true, Collective: true, Buffer: datatype.Bytes([]byte([]string{"aebf", "cgdh"}[f.rank]))}))
	})
	if string(got) != "abcdefgh" {
		t.Errorf("the file holds %q", got)
	}
}

func TestAFullDiskFailsEveryRank(t *testing.T) {
	for _, full := range []int64{0, 5 << 10, 23 << 10} {
		withFile(t, twoHosts, nil, map[string]any{"cb_buffer_size": 1024}, func(f *File) {
			f.disk.data = spy{File: f.disk.file, beforeWrite: func(offset int64) error {
				if offset == full {
					return unix.ENOSPC
				}
				return nil
			}}
			seeColumn(f)
			n, err := f.Do(Access{Write: true, Collective: true, Buffer: datatype.Values(column(f, 1024))})
			want(t, err, fault.NoSpace)
			if want(t, err, unix.ENOSPC); n != 0 {
				t.Errorf("%d bytes count as written", n)
			}
			check(f.SetView(View{Etype: octet, Filetype: octet}, nil, nil))
			n, err = f.Do(Access{Write: true, Offset: int(full), Buffer: datatype.Bytes(make([]byte, 10))})
			if want(t, err, fault.NoSpace); n != 5 {
				t.Errorf("%d bytes count as written, want 5", n)
			}
		})
	}
}

func TestOneRanksMistakeFailsACollectiveOnAll(t *testing.T) {
	withFile(t, twoHosts, nil, nil, func(f *File) {
		for _, r := range []Representation{nil, External32{}} {
			check(f.SetView(View{Etype: word, Filetype: word, Representation: r}, nil, nil))
			_, err := f.Do(Access{Write: true, Collective: true, Offset: -f.rank / 2, Buffer: datatype.Values(column(f, 1)), Type: word})
			want(t, err, fault.Argument)
		}
		want(t, f.SetView(View{Displacement: 1 - f.rank, Etype: word, Filetype: word}, nil, nil), fault.Argument)
		want(t, f.SetSize(f.rank), fault.Mismatch)
		want(t, f.SetAtomic(f.rank == 0), fault.Mismatch)
		want(t, f.SeekShared(-1, io.SeekEnd), fault.Argument)
		_, err := f.Do(Access{Offset: datatype.MaxBytes / 8, Buffer: datatype.Values(column(f, 1)), Type: word})
		want(t, err, fault.Argument)
	})
}

func TestOpeningFailsAlikeOnAllRanks(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "data")
	check(unix.Mkfifo(path+".pipe", 0o600))
	onHosts(t, twoHosts, func(world *comm.Comm) {
		fails := func(name string, mode Mode, class error) {
			_, err := Open(world, name, mode, nil)
			want(t, err, class)
		}
		fails(path, ReadOnly, fault.NoSuchFile)
		fails(path, ReadOnly, fs.ErrNotExist)
		fails(dir, ReadOnly, fault.BadFile)
		fails(path+".pipe", ReadOnly, fault.BadFile)
		fails(path, ReadOnly|Create, fault.Amode)
		fails(path, Create, fault.Amode)
		fails(path, []Mode{ReadOnly, ReadWrite}[world.Rank()%2], fault.Mismatch)

		f := must(Open(world, path, WriteOnly|Create|Exclusive|DeleteOnClose, nil))
		fails(path, WriteOnly|Create|Exclusive, fault.FileExists)
		fails(path+[]string{"", "", "x"}[world.Rank()], ReadOnly, fault.NoSuchFile)
		_, err := f.Do(Access{})
		want(t, err, fault.Access)
		check(f.Close())
		want(t, f.Close(), fault.File)
		_, err = os.Stat(path)
		want(t, err, fs.ErrNotExist)
	})
	want(t, classify(&fs.PathError{Err: unix.EACCES}), fault.Access)
}

func TestMessagesAndTheSharedPointerPassAStalledDisk(t *testing.T) {
	stalled, resume := make(chan struct{}), make(chan struct{})
	withFile(t, []int{0, 1}, nil, nil, func(f *File) {
		const tag = 9
		large := datatype.Bytes(make([]byte, 1<<20))
		if f.rank == 1 {
			<-stalled
			check(f.engine.Send(f.context, large, 0, tag, engine.Synchronous))
			must(f.Do(Access{Write: true, Place: AtSharedPointer, Buffer: datatype.Bytes([]byte("x"))}))
			close(resume)
			return
		}
		f.disk.data = spy{File: f.disk.file, beforeWrite: func(int64) error {
			close(stalled)
			<-resume
			return nil
		}}
		receive := must(f.engine.Irecv(f.context, large, 1, tag))
		must(f.Do(Access{Write: true, Offset: 1, Buffer: datatype.Bytes([]byte("y"))}))
		must(f.engine.Wait(receive))
	})
}

func TestCollectivesAdvanceWhileRanksMakeNoCall(t *testing.T) {
	const rows, calls = 512, 3
	var written sync.WaitGroup
	written.Add(calls * len(twoHosts)) // a chunk on each rank for each call
	got := withFile(t, twoHosts, nil, map[string]any{"cb_buffer_size": 8 * rows}, func(f *File) {
		f.disk.data = spy{File: f.disk.file, beforeWrite: func(int64) error { written.Done(); return nil }}
		seeColumn(f)
		var requests []engine.Request
		for part := range slices.Chunk(column(f, calls*rows), rows) {
			requests = append(requests, must(f.Start(Access{Write: true, Collective: true, Place: AtPointer, Buffer: datatype.Values(part)})))
		}
		written.Wait()
		check(f.engine.WaitAll(requests, nil))
	})
	for i := range calls * rows * len(twoHosts) {
		if value := binary.LittleEndian.Uint64(got[8*i:]); value != uint64(i) {
			t.Fatalf("word %d is %d", i, value)
		}
	}
}

func TestSharedPointerGivesEachByteOnce(t *testing.T) {
	const each = 50
	got := withFile(t, twoHosts, nil, nil, func(f *File) {
		mine := bytes.Repeat([]byte{'a' + byte(f.rank)}, 1+f.rank)
		for range each {
			must(f.Do(Access{Write: true, Place: AtSharedPointer, Buffer: datatype.Bytes(mine)}))
		}
		must(f.Do(Access{Write: true, Collective: true, Place: AtSharedPointer, Buffer: datatype.Bytes(bytes.ToUpper(mine))}))
		check(f.SeekShared(-2, io.SeekCurrent))
		if at := must(f.SharedPosition()); at != 6*each+4 {
			t.Errorf("the shared pointer is at %d", at)
		}
	})
	for rank, run := range []string{"a", "bb", "ccc"} {
		if n := bytes.Count(got, []byte(run)); n != each {
			t.Errorf("rank %d has %d records", rank, n)
		}
	}
	if string(got[6*each:]) != "ABBCCC" {
		t.Errorf("the file ends in %q", got[6*each:])
	}
}

func TestIndividualPointerStopsAtTheEnd(t *testing.T) {
	withFile(t, twoHosts, make([]byte, 8*7), nil, func(f *File) {
		seeColumn(f)
		rows := []int{3, 2, 2}[f.rank]
		n := must(f.Do(Access{Place: AtPointer, Buffer: datatype.Values(make([]int64, 9))}))
		if at, end := must(f.Position()), must(f.Seek(0, io.SeekEnd)); n != 8*rows || at != rows || end != rows {
			t.Errorf("rank %d read %d bytes, to %d; the end is at %d", f.rank, n, at, end)
		}
		if offset := must(f.ByteOffset(2)); offset != 48+8*f.rank {
			t.Errorf("rank %d: etype 2 is at byte %d", f.rank, offset)
		}
	})
}

func TestAtomicAccessesNeverMix(t *testing.T) {
	const n = 64
	withFile(t, twoHosts, make([]byte, 2*n), map[string]any{"romio_ds_read": "disable"}, func(f *File) {
		check(f.SetView(View{Etype: octet, Filetype: must(datatype.Resized(octet, 0, 2))}, nil, nil))
		check(f.SetAtomic(true))
		for round := range 40 {
			in := make([]byte, n)
			write := must(f.Start(Access{Write: true, Buffer: datatype.Bytes(bytes.Repeat([]byte{byte(3*round + f.rank)}, n))}))
			must(f.Do(Access{Buffer: datatype.Bytes(in)}))
			must(f.engine.Wait(write))
			if bytes.Count(in, in[:1]) != n {
				t.Errorf("rank %d read a mixture: %v", f.rank, in)
				return
			}
		}
	})
}

func TestExternal32ScalesTheViewAndConvertsInPieces(t *testing.T) {
	long := datatype.Basic(datatype.Signed, 8, 4)
	const rows = 100
	got := withFile(t, twoHosts, nil, map[string]any{"cb_buffer_size": 50}, func(f *File) {
		tile := must(datatype.Subarray([]int{f.size}, []int{1}, []int{f.rank}, datatype.OrderC, long))
		v := View{Representation: External32{}}
		v.Etype, v.Filetype = must(Represented(long, v.Representation)), must(Represented(tile, v.Representation))
		check(f.SetView(v, nil, nil))
		out, in := column(f, rows-40*(f.rank/2)), make([]int64, 2*rows)
		must(f.Do(Access{Write: true, Collective: true, Buffer: datatype.Values(out), Type: long}))
		for _, collective := range []bool{true, false} {
			clear(in)
			n := must(f.Do(Access{Collective: collective, Buffer: datatype.Values(in), Type: long}))
			if n != 8*(rows-f.rank/2) || !slices.Equal(in[:len(out)], out) {
				t.Errorf("rank %d read %d bytes: %v", f.rank, n, in)
			}
		}
	})
	if len(got) != 4*(3*rows-1) || binary.BigEndian.Uint32(got[4*100:]) != 100 {
		t.Errorf("the file holds %v", got)
	}
}

// That is how a disk that only its own host sees appears: the name leads to no file there.
func TestOnlyRankZeroCreatesTheFile(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	onHosts(t, twoHosts, func(world *comm.Comm) {
		_, err := Open(world, filepath.Join(dirs[twoHosts[world.Rank()]], "data"), WriteOnly|Create, nil)
		want(t, err, fault.NoSuchFile)
	})
	if made := must(os.ReadDir(dirs[1])); len(made) > 0 {
		t.Errorf("the second host has %v", made)
	}
}

func TestCollectiveReadOfADeviceIgnoresItsSize(t *testing.T) {
	onHosts(t, twoHosts, func(world *comm.Comm) {
		f := must(Open(world, "/dev/zero", ReadOnly, nil))
		seeColumn(f)
		in := []int64{1, 2, 3}
		if n := must(f.Do(Access{Collective: true, Buffer: datatype.Values(in)})); n != 24 || slices.Max(in) != 0 {
			t.Errorf("rank %d read %d bytes: %v", f.rank, n, in)
		}
		check(f.Close())
	})
}

// Rank 1 sees nothing. The others' runs straddle multiples of 2^31, and lie more than that apart.
func TestOffsetsPassThirtyTwoBitsBesideAnEmptyView(t *testing.T) {
	const rows, stride = 4, 1 << 31
	withFile(t, twoHosts, nil, map[string]any{"cb_buffer_size": 1000}, func(f *File) {
		first, out := stride-4+4*f.rank, column(f, rows)
		tile := must(datatype.Resized(word, 0, stride))
		if f.rank == 1 {
			tile, out = must(datatype.Contiguous(0, word)), nil
		}
		check(f.SetView(View{Displacement: first, Etype: word, Filetype: tile}, nil, nil))
		must(f.Do(Access{Write: true, Collective: true, Buffer: datatype.Values(out)}))
		for _, collective := range []bool{true, false} {
			in := make([]int64, rows+1)
			if n := must(f.Do(Access{Collective: collective, Buffer: datatype.Values(in)})); !slices.Equal(in[:n/8], out) {
				t.Errorf("rank %d read %v, want %v", f.rank, in[:n/8], out)
			}
		}
		for row, value := range out {
			raw := make([]byte, 8)
			if must(f.disk.read(raw, first+row*stride)); binary.NativeEndian.Uint64(raw) != uint64(value) {
				t.Errorf("rank %d: row %d lies elsewhere", f.rank, row)
			}
		}
		check(f.SetSize(0))
	})
}
