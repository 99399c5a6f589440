package file

import (
	"errors"
	"io"
	"iter"
	"os"

	"golang.org/x/sys/unix"
)

// A network file system's client may keep pages, sizes and names that another host has changed, and write back
// whole pages, a neighbour's bytes included. Any other job or communicator may have the file open, so no rank
// can tell that it is alone. This file keeps data out of the client's cache, and lookup.go does so for names.
//
// Locking each access would do for NFS too. But that takes three round trips in place of one, needs a lock
// service, and waits for ever behind a flock that the program itself holds.

// A fileSystem says what the client caches.
type fileSystem int

const (
	// coherent is any other, such as Lustre or GPFS, whose clients tell each other of changes.
	coherent fileSystem = iota
	// local is seen by one host only.
	local
	// readingAhead keeps what it has read ahead until an fsync.
	readingAhead
	// bypassable caches, but has direct I/O of any size and alignment.
	bypassable
	// caching has no direct I/O to rely on. With FUSE, a direct write that fails cuts the file to its cached size.
	caching
)

func (s fileSystem) caches() bool { return s == bypassable || s == caching }

// fileSystemOf assumes the least coherent kind if statfs fails.
func fileSystemOf(statfs func(*unix.Statfs_t) error) fileSystem {
	var status unix.Statfs_t
	if uninterrupted(func() error { return statfs(&status) }) != nil {
		return caching
	}
	return fileSystemNamed(&status)
}

// avoidCache makes every read and write go to the server, and touch only its own bytes there.
func (d *disk) avoidCache() {
	d.uncached = true
	if d.direct = d.system == bypassable && bypassCache(d.fd()) == nil; !d.direct {
		stopReadAhead(d.fd())
		d.data = flushed{d.file}
	}
}

// refresh makes the client forget what it knows of the file.
func refresh(fd int) (size int, err error) {
	size, err = serverSize(fd)
	dropPages(fd)
	return size, err
}

// A flushed file passes through the cache, but finds nothing there and leaves nothing unwritten.
type flushed struct{ *os.File }

func (f flushed) ReadAt(b []byte, offset int64) (n int, err error) {
	// A read stops at the cached size, which FUSE does not update if a write on this host finishes meanwhile.
	const attempts = 100
	for range attempts {
		size, failure := refresh(int(f.Fd()))
		if failure != nil {
			return 0, &os.PathError{Op: "read", Path: f.Name(), Err: failure}
		}
		if n, err = f.File.ReadAt(b, offset); !errors.Is(err, io.EOF) || int(offset)+n >= size {
			break
		}
	}
	return n, err
}

func (f flushed) WriteAt(b []byte, offset int64) (int, error) {
	dropPages(int(f.Fd()))
	n, err := f.File.WriteAt(b, offset)
	if failure := writePages(int(f.Fd())); err == nil && failure != nil {
		return 0, &os.PathError{Op: "write", Path: f.Name(), Err: failure}
	}
	return n, err
}

// mostInFlight bounds the threads of one access that wait for the server.
const mostInFlight = 8

// overlapped reads or writes runs at their offsets, several at once, since each direct one takes a round trip.
// It counts the bytes up to the first run that fell short.
func (d *disk) overlapped(write bool, runs iter.Seq2[int, []byte]) (done int, err error) {
	type result struct {
		n     int
		short bool
		err   error
	}
	var inFlight []chan result
	short := false
	finishOldest := func() {
		r := <-inFlight[0]
		if inFlight = inFlight[1:]; !short {
			done, short, err = done+r.n, r.short, r.err
		}
	}
	for offset, b := range runs {
		if len(inFlight) == mostInFlight {
			if finishOldest(); short {
				break
			}
		}
		finished := make(chan result, 1)
		inFlight = append(inFlight, finished)
		go func() {
			n, err := d.move(write, b, offset)
			finished <- result{n, n < len(b) || err != nil, err}
		}()
	}
	for len(inFlight) > 0 {
		finishOldest()
	}
	return done, err
}
