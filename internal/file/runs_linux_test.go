package file

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"golang.org/x/sys/unix"
)

// spyOnWrites counts a rank's writes, and has it treat the test's folder as a local disk.
func spyOnWrites(f *File, calls *atomic.Int64) {
	f.disk.system, f.disk.data = local, spy{File: f.disk.file, calls: calls, longest: new(atomic.Int64)}
}

// requireFewWrites accepts a write for each run only from a system that refuses to store through a mapping.
func requireFewWrites(t *testing.T, f *File, calls *atomic.Int64, runs int) {
	t.Helper()
	if n := int(calls.Load()); n > runs/100 && !f.disk.unmappable.Load() {
		t.Errorf("rank %d made %d writes for %d runs", f.rank, n, runs)
	}
}

// Each rank opens the file by itself, and all write their columns at once, past its end.
func TestInterleavedWritesAreFewAndLoseNothing(t *testing.T) {
	const rows = 200_000 // more than one mapping
	type way struct {
		mode                                       Mode
		place                                      Place
		background, atomic, gaps, external, joined bool
	}
	for _, way := range []way{
		{mode: ReadWrite}, {mode: WriteOnly, place: AtPointer, gaps: true}, {mode: WriteOnly, place: AtSharedPointer, background: true},
		{mode: ReadWrite, atomic: true}, {mode: ReadWrite, external: true}, {mode: ReadWrite, joined: true},
	} {
		t.Run(fmt.Sprintf("%+v", way), func(t *testing.T) {
			path, ranks := filepath.Join(t.TempDir(), "data"), len(twoHosts)
			onHosts(t, twoHosts, func(world *comm.Comm) {
				f, calls := must(Open(must(world.Split(world.Rank(), 0)), path, way.mode|Create, nil)), new(atomic.Int64)
				spyOnWrites(f, calls)
				v := View{Displacement: 8 * world.Rank(), Etype: word, Filetype: must(datatype.Resized(word, 0, 8*ranks))}
				if way.external {
					v.Representation = External32{}
				}
				check(f.SetView(v, nil, nil))
				check(f.SetAtomic(way.atomic))
				step := 1 + number(way.gaps)
				values := make([]int64, step*rows)
				for i := range rows {
					values[step*i] = int64(i*ranks + world.Rank())
				}
				a := Access{Write: true, Collective: way.joined, Place: way.place, Type: word}
				a.Buffer = datatype.Strided(datatype.Values(values).Base, rows, 8, 8*step)
				check(must(world.Team()).Barrier())
				var n int
				if way.background {
					n = must(f.engine.Wait(must(f.Start(a)))).Bytes
				} else {
					n = must(f.Do(a))
				}
				if requireFewWrites(t, f, calls, rows); n != 8*rows {
					t.Errorf("rank %d wrote %d bytes", world.Rank(), n)
				}
				check(f.Close())
			})
			got, order := must(os.ReadFile(path)), map[bool]binary.ByteOrder{false: binary.NativeEndian, true: binary.BigEndian}[way.external]
			if len(got) != 8*rows*ranks {
				t.Fatalf("the file has %d bytes", len(got))
			}
			for i := range rows * ranks {
				if value := order.Uint64(got[8*i:]); value != uint64(i) {
					t.Fatalf("word %d is %d", i, value)
				}
			}
		})
	}
}

func TestACollectiveWriteWithHolesLeavesThemAlone(t *testing.T) {
	const rows = 20_000
	got := withFile(t, []int{0, 0}, bytes.Repeat([]byte("..."), rows), nil, func(f *File) {
		calls := new(atomic.Int64)
		spyOnWrites(f, calls)
		check(f.SetView(View{Displacement: f.rank, Etype: octet, Filetype: must(datatype.Resized(octet, 0, 3))}, nil, nil))
		must(f.Do(Access{Write: true, Collective: true, Buffer: datatype.Bytes(bytes.Repeat([]byte{"ab"[f.rank]}, rows))}))
		requireFewWrites(t, f, calls, rows)
	})
	if !bytes.Equal(got, bytes.Repeat([]byte("ab."), rows)) {
		t.Errorf("the file starts with %.30q", got)
	}
}

// A store to a page that the file has lost fails as one to a full disk does.
func TestWritesTakeOverWhereAMappingFails(t *testing.T) {
	const runs, kept = batchRuns, 1 << 16
	for _, full := range []bool{false, true} {
		got := withFile(t, []int{0}, nil, nil, func(f *File) {
			f.disk.system, f.disk.data = local, &truncating{File: f.disk.file, size: kept, full: full}
			check(f.SetView(View{Etype: octet, Filetype: must(datatype.Resized(octet, 0, 128))}, nil, nil))
			n, err := f.Do(Access{Write: true, Buffer: datatype.Bytes(bytes.Repeat([]byte("x"), runs))})
			if !full {
				check(err)
			} else if want(t, err, fault.NoSpace); n != kept/128 {
				t.Errorf("%d bytes count as written", n)
			}
		})
		wanted := bytes.Repeat(slices.Concat([]byte("x"), make([]byte, 127)), runs)[:128*runs-127]
		if full {
			wanted = wanted[:kept]
		}
		if !bytes.Equal(got, wanted) {
			t.Errorf("with a full disk %t, the file of %d bytes differs", full, len(got))
		}
	}
}

// A truncating file is cut to a size after its first write. If it is full, it then refuses to grow.
type truncating struct {
	*os.File
	size      int64
	full, cut bool
}

func (f *truncating) WriteAt(b []byte, offset int64) (int, error) {
	if f.cut && f.full && offset >= f.size {
		return 0, unix.ENOSPC
	}
	n, err := f.File.WriteAt(b, offset)
	if !f.cut {
		f.cut = true
		check(f.Truncate(f.size))
	}
	return n, err
}
