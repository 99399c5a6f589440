//go:build nfs

package file

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"golang.org/x/sys/unix"
)

// .ci/nfs makes the server and the mounts. Ranks are goroutines, and each uses the mount of its host.
var (
	export = flag.String("export", "", "the folder that the server exports")
	mounts = flag.String("mounts", "", "the folder in which KIND/0 and KIND/1 are two clients' mounts of it")
)

var twoClients = []int{0, 0, 1, 1}

// A client is a rank with its host's way to a folder.
type client struct {
	ranks
	t                 *testing.T
	kind              string
	host              int
	world, node, self *comm.Comm
	folder, onServer  string
}

func TestClients(t *testing.T) {
	kinds := must(os.ReadDir(*mounts))
	if len(kinds) == 0 {
		t.Fatal("there are no mounts")
	}
	original := newFolder
	defer func() { newFolder = original }()
	for i, kind := range kinds {
		newFolder = func(*testing.T) (string, func(host int) string) {
			folder := must(os.MkdirTemp(*export, ""))
			return folder, func(host int) string {
				return filepath.Join(*mounts, kind.Name(), fmt.Sprint(host%2), filepath.Base(folder))
			}
		}
		t.Run(kind.Name(), func(t *testing.T) {
			for _, c := range clientCases {
				t.Run(c.name, func(t *testing.T) { onClients(t, kind.Name(), c.main) })
			}
			t.Run("shared pointer", TestSharedPointerGivesEachByteOnce)
			for seed := 4 * i; seed < 4*i+4; seed++ {
				t.Run(fmt.Sprint("random ", seed), func(t *testing.T) { randomAccessesMatchAModel(t, uint64(seed)) })
			}
		})
	}
}

func onClients(t *testing.T, kind string, main func(c client)) {
	onServer, onHost := newFolder(t)
	onHosts(t, twoClients, func(world *comm.Comm) {
		host := twoClients[world.Rank()]
		main(client{must(newRanks(world)), t, kind, host, world, must(world.Split(host, 0)), must(world.Split(world.Rank(), 0)), onHost(host), onServer})
	})
}

func (c client) barrier() { check(c.agree(nil)) }

// only has one rank act while the others wait.
func (c client) only(rank int, act func()) {
	if c.barrier(); c.rank == rank {
		act()
	}
	c.barrier()
}

func (c client) path(name string) string { return c.folder + "/" + name }

func (c client) open(on *comm.Comm, name string, mode Mode) *File {
	return must(Open(on, c.path(name), mode, nil))
}

// look makes the rank's host remember where a name leads, and what the file holds.
func (c client) look(name string) {
	c.barrier()
	_, _ = os.Stat(c.path(name))
	_, _ = os.ReadFile(c.path(name))
	c.barrier()
}

func (c client) create(name, text string) { check(os.WriteFile(c.path(name), []byte(text), 0o600)) }

func (c client) serverHas(name, text string) {
	c.t.Helper()
	if c.barrier(); c.rank == 0 {
		if got := string(must(os.ReadFile(c.onServer + "/" + name))); got != text {
			c.t.Errorf("%s holds %.60q (%d bytes), want %.60q (%d)", name, got, len(got), text, len(text))
		}
	}
	c.barrier()
}

// reads also checks that the rest of the buffer stays as it was.
func (c client) reads(f *File, text string) {
	c.t.Helper()
	in := bytes.Repeat([]byte("?"), len(text)+9)
	if n := must(f.Do(Access{Buffer: datatype.Bytes(in)})); n != len(text) || string(in) != text+"?????????" {
		c.t.Errorf("rank %d read %d bytes, %.60q; want %.60q", c.rank, n, in, text)
	}
}

func (c client) finds(name string, mode Mode, text string) {
	c.t.Helper()
	f := c.open(c.self, name, mode)
	c.reads(f, text)
	check(f.Close())
}

func (c client) expect(what string, got, wanted int) {
	c.t.Helper()
	if got != wanted {
		c.t.Errorf("rank %d: %s is %d, want %d", c.rank, what, got, wanted)
	}
}

func (c client) letter() string { return "abcd"[c.rank:][:1] }

func put(f *File, offset int, text string) {
	must(f.Do(Access{Write: true, Offset: offset, Buffer: datatype.Bytes([]byte(text))}))
}

var clientCases = []struct {
	name string
	main func(c client)
}{
	{"neighbours in a page", func(c client) {
		for i, on := range []*comm.Comm{c.self, c.node, c.world} {
			for j, mode := range []Mode{WriteOnly, ReadWrite} {
				name := fmt.Sprint(i, j)
				f := c.open(on, name, mode|Create)
				c.barrier()
				for round := range 3 {
					put(f, 4*round+c.rank, c.letter())
				}
				c.barrier()
				check(f.Close())
				c.serverHas(name, "abcdabcdabcd")
			}
		}
	}},
	{"views with gaps", func(c client) {
		const run, rows = 700, 10
		f := c.open(c.node, "data", ReadWrite|Create)
		tile := must(datatype.Resized(must(datatype.Contiguous(run, octet)), 0, 4*run))
		check(f.SetView(View{Displacement: run * c.rank, Etype: octet, Filetype: tile}, nil, nil))
		c.barrier()
		mine := strings.Repeat(c.letter(), run*rows)
		must(f.Do(Access{Write: true, Collective: c.host == 0, Buffer: datatype.Bytes([]byte(mine))}))
		c.barrier()
		c.reads(f, mine)
		check(f.Close())
		row := strings.Repeat("a", run) + strings.Repeat("b", run) + strings.Repeat("c", run) + strings.Repeat("d", run)
		c.serverHas("data", strings.Repeat(row, rows))
	}},
	{"neighbours on the server", func(c client) {
		const length, far = 60_000, 3000
		c.only(0, func() { c.create("data", "") })
		// The ranks of host 0 map the exported disk, while the clients write to the same pages.
		folder, stride := c.onServer, 4
		if c.host == 1 {
			folder, stride = c.folder, far
		}
		f, calls := must(Open(c.self, folder+"/data", WriteOnly, nil)), new(atomic.Int64)
		if c.host == 0 {
			spyOnWrites(f, calls)
		}
		check(f.SetView(View{Displacement: c.rank, Etype: octet, Filetype: must(datatype.Resized(octet, 0, stride))}, nil, nil))
		c.barrier()
		put(f, 0, strings.Repeat(c.letter(), length/stride))
		requireFewWrites(c.t, f, calls, length/stride)
		check(f.Close())
		text := strings.Repeat("abcd"+strings.Repeat("ab\x00\x00", far/4-1), length/far)[:length-2]
		c.serverHas("data", text)
		c.finds("data", ReadOnly, text)
	}},
	{"several chunks", func(c client) {
		text := strings.Repeat("0123456", directChunk/6)
		f := c.open(c.world, "data", ReadWrite|Create)
		c.only(0, func() { put(f, 0, text) })
		c.only(3, func() { c.reads(f, text) })
		check(f.SetSize(0))
		check(f.Close())
	}},
	{"sync, barrier, sync", func(c client) {
		c.only(0, func() { c.create("data", "old") })
		f, reader := c.open(c.self, "data", ReadWrite), c.open(c.node, "data", ReadOnly)
		c.reads(f, "old")
		for writer, text := range []string{"one", "second", "and 3.", "the fourth one"} {
			c.only(writer, func() { put(f, 0, text) })
			check(f.Sync())
			c.barrier()
			check(errors.Join(f.Sync(), reader.Sync()))
			c.reads([]*File{f, reader}[c.rank%2], text)
			c.expect("the size", must(f.Size()), len(text))
			c.expect("the end", must(reader.Seek(0, io.SeekEnd)), len(text))
		}
		check(errors.Join(f.Close(), reader.Close()))
	}},
	{"create after a look", func(c client) {
		for _, name := range []string{"a", "b", "c"} {
			c.look(name)
			f := c.open(c.world, name, WriteOnly|Create|Exclusive)
			put(f, c.rank, c.letter())
			check(f.Close())
			c.serverHas(name, "abcd")
			c.expect("the size from stat", int(must(os.Stat(c.path(name))).Size()), 4)
		}
	}},
	{"open after a look", func(c client) {
		c.only(0, func() { check(os.Symlink("linked", c.path("link"))) })
		for _, name := range []string{"data", "sub/data", "link"} {
			c.look(name)
			c.only(0, func() {
				check(os.MkdirAll(filepath.Dir(c.path(name)), 0o700))
				c.create(name, name)
			})
			c.finds(name, ReadOnly, name)
		}
	}},
	{"delete after a look", func(c client) {
		c.look("data")
		c.only(0, func() { c.create("data", "old") })
		c.only(3, func() { check(Delete(c.path("data"))) })
		_, err := Open(c.self, c.path("data"), ReadOnly, nil)
		want(c.t, err, fault.NoSuchFile)
	}},
	{"a name that has moved on", func(c client) {
		c.only(0, func() {
			check(errors.Join(os.Mkdir(c.path("run"), 0o700), os.Symlink("run", c.path("latest"))))
			c.create("run/data", "old")
		})
		for _, replace := range []func() error{
			func() error { return os.Rename(c.path("run/data"), c.path("run/older")) },
			func() error { return os.Remove(c.path("run/data")) },
			func() error {
				return errors.Join(os.Rename(c.path("run"), c.path("past")), os.Mkdir(c.path("run"), 0o700))
			},
		} {
			c.look("latest/data")
			c.only(0, func() { check(replace()) })
			f := c.open(c.world, "latest/data", WriteOnly|Create)
			put(f, c.rank, c.letter())
			check(f.Close())
			c.serverHas("run/data", "abcd")
		}
		c.serverHas("past/older", "old")
	}},
	{"exclusive", func(c client) {
		for round := range 2 {
			c.look("data")
			f, err := Open(c.self, c.path("data"), WriteOnly|Create|Exclusive, nil)
			if err == nil {
				put(f, 0, "won")
				check(f.Close())
				check(os.Mkdir(fmt.Sprint(c.onServer, "/won", round), 0o700)) // fails for a second winner
			} else {
				want(c.t, err, fault.FileExists)
			}
			c.serverHas("data", "won")
			c.look("data")
			c.only(0, func() { check(os.Remove(c.onServer + "/data")) })
		}
	}},
	{"append", func(c client) {
		c.only(0, func() { c.create("data", "") })
		held := c.open(c.self, "data", ReadWrite)
		for _, rank := range []int{0, 2, 1, 3} {
			c.only(rank, func() {
				f := c.open(c.self, "data", WriteOnly|Append)
				must(f.Do(Access{Write: true, Place: AtPointer, Buffer: datatype.Bytes([]byte(c.letter()))}))
				check(f.Close())
			})
		}
		check(held.Close())
		c.serverHas("data", "acbd")
	}},
	{"delete on close", func(c client) {
		for _, on := range []*comm.Comm{c.world, c.node} {
			f := c.open(on, "data", WriteOnly|Create|DeleteOnClose)
			put(f, c.rank, c.letter())
			c.barrier()
			check(f.Close())
			c.barrier()
			_, err := os.Stat(c.path("data"))
			want(c.t, err, fs.ErrNotExist)
			_, err = os.Stat(c.onServer + "/data")
			want(c.t, err, fs.ErrNotExist)
			c.barrier()
		}
	}},
	{"set the size back", func(c client) {
		c.only(0, func() { c.create("data", "abc") })
		f := c.open(c.node, "data", ReadWrite)
		c.only(3, func() { put(f, 3, "def") })
		check(f.Sync())
		if c.barrier(); c.host == 0 {
			check(f.SetSize(3))
		}
		c.serverHas("data", "abc")
		c.expect("the size", must(f.Size()), 3)
		c.reads(f, "abc")
		check(f.Close())
	}},
	{"size while a neighbour writes", func(c client) {
		for i, mode := range []Mode{ReadWrite, WriteOnly} {
			f := c.open(c.self, fmt.Sprint(i), mode|Create)
			for end := 1000; end <= 12000; end += 1000 {
				c.only(2, func() { put(f, end-1, "x") })
				switch c.rank {
				case 1:
					put(f, end-900, "y")
				case 0:
					c.expect("the size", must(f.Size()), end)
				}
			}
			check(f.Close())
		}
	}},
	{"read while a neighbour writes", func(c client) {
		f := c.open(c.self, "data", ReadWrite|Create)
		for end := 1000; end <= 12000; end += 1000 {
			c.only(2, func() { put(f, end-1, "x") })
			if c.rank == 1 {
				for i := range 4 {
					put(f, end-900+i, "y")
				}
			} else if in := []byte("??"); c.rank == 0 {
				if n := must(f.Do(Access{Offset: end - 1, Buffer: datatype.Bytes(in)})); n != 1 || string(in) != "x?" {
					c.t.Errorf("read %d bytes before %d: %q", n, end, in)
				}
			}
		}
		check(f.Close())
	}},
	{"preallocate", func(c client) {
		f := c.open(c.self, "data", WriteOnly|Create)
		for _, rank := range []int{0, 2, 1, 3} {
			c.only(rank, func() {
				check(f.Preallocate(2 + rank))
				put(f, rank, c.letter())
			})
		}
		check(f.Preallocate(8))
		put(f, 4+c.rank, c.letter())
		check(f.Close())
		c.serverHas("data", "abcdabcd")
	}},
	{"a full disk", func(c client) {
		f := c.open(c.world, "data", WriteOnly|Create)
		c.only(0, func() {
			filler := must(os.Create(c.onServer + "/filler"))
			want(c.t, unix.Fallocate(int(filler.Fd()), 0, 0, 1<<30), unix.ENOSPC)
			check(filler.Close())
		})
		_, err := f.Do(Access{Write: true, Offset: c.rank << 20, Buffer: datatype.Bytes(make([]byte, 64<<10))})
		want(c.t, err, fault.NoSpace)
		want(c.t, f.Preallocate(8<<20), fault.NoSpace)
		c.only(0, func() { check(os.Remove(c.onServer + "/filler")) })
		_ = f.Close() // may report it again
		c.only(0, func() { check(os.Remove(c.onServer + "/data")) })
	}},
	{"a mapping that fills the disk", func(c client) {
		const runs, stride, room = 4096, 64, 100 << 10
		c.only(0, func() {
			filler, spare := must(os.Create(c.onServer+"/filler")), must(os.Create(c.onServer+"/spare"))
			f := must(Open(c.self, c.onServer+"/data", WriteOnly|Create, nil))
			check(unix.Fallocate(int(spare.Fd()), 0, 0, room))
			want(c.t, unix.Fallocate(int(filler.Fd()), 0, 0, 1<<30), unix.ENOSPC)
			check(spare.Truncate(0))
			check(f.SetView(View{Etype: octet, Filetype: must(datatype.Resized(octet, 0, stride))}, nil, nil))
			n, err := f.Do(Access{Write: true, Buffer: datatype.Bytes(bytes.Repeat([]byte("x"), runs))})
			want(c.t, err, fault.NoSpace)
			check(errors.Join(f.Sync(), filler.Truncate(0)))
			dropPages(f.disk.fd())
			row := "x" + strings.Repeat("\x00", stride-1)
			if got := must(os.ReadFile(c.onServer + "/data")); n == 0 || !bytes.HasPrefix(got, []byte(strings.Repeat(row, n-1)+"x")) {
				c.t.Errorf("%d bytes count as written, and the file has %d of them", n, bytes.Count(got, []byte("x")))
			}
			check(errors.Join(f.Close(), filler.Close(), spare.Close(), os.Remove(c.onServer+"/data")))
		})
	}},
	{"atomic", func(c client) {
		groups := []*comm.Comm{c.world, c.self}
		if c.kind == "v3-nolock" || c.kind == "fuse" { // only locks keep separate openers apart
			groups = groups[:1]
		}
		c.only(0, func() { c.create("data", strings.Repeat("-", 64)) })
		for _, on := range groups {
			f := c.open(on, "data", ReadWrite)
			check(f.SetView(View{Etype: octet, Filetype: must(datatype.Resized(octet, 0, 2))}, nil, nil))
			check(f.SetAtomic(true))
			f.disk.data = soleWriter{f.disk.data, c}
			c.barrier()
			for round := range 3 {
				in := make([]byte, 12)
				put(f, 0, strings.Repeat(string(rune('a'+4*round+c.rank)), len(in)))
				if must(f.Do(Access{Buffer: datatype.Bytes(in)})); bytes.Count(in, in[:1]) != len(in) {
					c.t.Errorf("rank %d read a mixture: %q", c.rank, in)
				}
			}
			c.barrier()
			check(f.Close())
		}
	}},
	{"the program's own flock", func(c client) {
		f := c.open(c.world, "data", ReadWrite|Create)
		own := must(os.OpenFile(c.path("data"), os.O_RDWR, 0))
		c.only(0, func() { check(unix.Flock(int(own.Fd()), unix.LOCK_EX)) })
		put(f, c.rank, c.letter())
		c.barrier()
		c.reads(f, "abcd")
		check(errors.Join(f.Close(), own.Close()))
	}},
	{"unique open", func(c client) {
		c.only(0, func() { c.create("data", "----") })
		c.look("data")
		for _, rank := range []int{0, 2, 1, 3} {
			c.only(rank, func() {
				f := c.open(c.self, "data", ReadWrite|UniqueOpen)
				put(f, rank, c.letter())
				check(f.Close())
			})
		}
		c.serverHas("data", "abcd")
		f := c.open(c.world, "data", ReadOnly|UniqueOpen)
		c.reads(f, "abcd")
		check(f.Close())
	}},
}

// writing counts each rank's calls that are writing at this moment.
var writing [4]atomic.Int32

// A soleWriter fails the test if two ranks write at once.
type soleWriter struct {
	data interface {
		io.ReaderAt
		io.WriterAt
	}
	client
}

func (a soleWriter) ReadAt(b []byte, offset int64) (int, error) { return a.data.ReadAt(b, offset) }

func (a soleWriter) WriteAt(b []byte, offset int64) (int, error) {
	writing[a.rank].Add(1)
	defer writing[a.rank].Add(-1)
	if slices.ContainsFunc([]int{0, 1, 2, 3}, func(rank int) bool { return rank != a.rank && writing[rank].Load() > 0 }) {
		return 0, errors.New("another rank is writing")
	}
	return a.data.WriteAt(b, offset)
}
