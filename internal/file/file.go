// Package file holds MPI-IO, for the Go face and the C face alike.
//
// A rank's view (view.go) turns the file into a stream of bytes. An access (access.go) moves a part of that
// stream, by itself (independent.go) or with the other ranks (twophase.go), perhaps converted (convert.go).
//
// Invariants:
//  1. Only bytes that a rank supplied are ever written. Nothing is read and written back.
//  2. A collective call fails on every rank or on none.
//  3. The disk is touched only by the caller or by a goroutine of the access, and with no lock of the engine held.
//  4. No rank waits for another while it holds a lock on the file's data (atomic.go).
//  5. The user's file is the only one that is made.
//  6. No host's cache hides or overwrites another's bytes, whoever opened the file there (cache.go).
package file

import (
	"cmp"
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/comm"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A File is one rank's handle. Every method is safe from any goroutine.
type File struct {
	ranks
	disk    *disk
	mode    Mode
	path    string         // absolute, if Close needs it
	shared  engine.Counter // on rank 0: the shared pointer, as a position
	active  sync.WaitGroup // accesses under way
	workers chan struct{}  // has an element for each independent access at work in the background

	exclusion exclusion

	mu       sync.Mutex // covers what follows
	closed   bool
	lastTurn turn
	position int // the individual pointer
	options
}

// options are copied into each access when it starts. Only collective calls change them.
type options struct {
	view   *view
	hints  *hints
	atomic bool
}

// mostWorkers bounds the threads that a file's nonblocking calls keep in the kernel.
const mostWorkers = 8

// Mode returns what Open was given.
func (f *File) Mode() Mode { return f.mode }

// Group returns the ranks that opened the file.
func (f *File) Group() *comm.Group { return f.comm.Group() }

var errClosed = fault.New(fault.File, "the file has been closed")

// current returns the options, and an error once the file is closed.
func (f *File) current() (options, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return f.options, errClosed
	}
	return f.options, nil
}

// A turn is closed when a collective call has finished. The calls run one at a time, in the order of starting.
type turn chan struct{}

// queue returns the turn to wait for, and the caller's own. The caller holds mu.
func (f *File) queue() (previous, own turn) {
	previous, f.lastTurn = f.lastTurn, make(turn)
	return previous, f.lastTurn
}

func (t turn) wait() {
	if t != nil {
		<-t
	}
}

// await is wait for the program's own threads. It waits inside the engine, so that it can advance a reduction with the
// program's operation, which another rank may need before the turn can end.
func (f *File) await(t turn) {
	if t == nil {
		return
	}
	select {
	case <-t:
		return
	default:
	}
	if request, err := f.engine.Go(func() (int, error) { t.wait(); return 0, nil }); err == nil {
		_, _ = f.engine.Wait(request) // the call that follows meets the same failure
	}
	t.wait()
}

// collectively runs a blocking collective call in its turn.
func (f *File) collectively(call func(options) error) error { return f.inTurn(false, call) }

// inTurn is collectively. With last it also refuses later calls: Close waits for every access, so none may queue behind it.
func (f *File) inTurn(last bool, call func(options) error) error {
	f.mu.Lock()
	if f.closed {
		f.mu.Unlock()
		return errClosed
	}
	f.closed = last
	previous, own := f.queue()
	f.mu.Unlock()
	defer close(own)
	f.await(previous)
	o, _ := f.current()
	return call(o)
}

// Size returns the file's length in bytes.
func (f *File) Size() (int, error) {
	if _, err := f.current(); err != nil {
		return 0, err
	}
	return f.disk.size()
}

// SetSize truncates or extends the file. It is collective.
func (f *File) SetSize(size int) error { return f.resize(size, f.disk.truncate) }

// Preallocate reserves storage for the first size bytes, and never shortens the file. It is collective.
func (f *File) Preallocate(size int) error { return f.resize(size, f.disk.allocate) }

func (f *File) resize(size int, change func(size int) error) error {
	return f.collectively(func(options) error {
		err := cmp.Or(f.mode.allows(true), f.mode.allowsSeeking())
		if size < 0 {
			err = fault.New(fault.Argument, "the size is %d; it must not be negative", size)
		}
		if err = f.agreeOn("size", size, err); err != nil {
			return err
		}
		if f.rank == 0 {
			err = change(size)
		}
		return f.agree(err)
	})
}

// Sync returns once all that any rank has written is on the storage device. It is collective.
func (f *File) Sync() error {
	return f.collectively(func(options) error { return f.agree(f.disk.sync()) })
}

func number(b bool) int {
	if b {
		return 1
	}
	return 0
}
