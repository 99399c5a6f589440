package mpi

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/rma"
)

// The classes of error that only windows have.
var (
	ErrEpoch  error = fault.Epoch    // an access with no epoch open, or a call that does not fit the open one
	ErrMemory error = fault.NoMemory // memory that the system refuses
	ErrRange  error = fault.Range    // an access outside the target's part of the window
	ErrWindow error = fault.Window   // a window that is nil, freed or of the wrong kind
)

// A Win is a window: each rank of a communicator has a part, an array of T, that any of them can read and
// write without its owner taking part. T is any type without pointers, and indexes count elements.
//
// An access needs an epoch, opened by [Win.Fence], [Win.Start], [Win.Lock], [Win.LockShared] or [Win.LockAll].
// It is complete only when the epoch ends or is flushed, and its slices belong to the library until then.
// Two accesses to one element need such a call between them, unless both only read or both are atomic:
// [Win.Accumulate], [Win.GetAccumulate], [Win.FetchAndOp] and [Win.CompareAndSwap].
type Win[T any] struct {
	core       *rma.Window
	comm       *Comm
	operations [WinNoOp + 1]atomic.Pointer[rma.Operation]
	attached   atomic.Int64 // the next index of a dynamic window
}

// WinAllocate makes a window in which this rank's part is n zero elements; each rank gives its own n.
// Every rank of the communicator calls it. This is the fastest kind: within a host it is plain shared memory.
func WinAllocate[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, rma.Config{Flavor: rma.Allocated}, n)
}

// WinAllocateShared is [WinAllocate] for ranks on one host, such as those from [Comm.SplitByHost]. Their
// parts are adjacent, in the order of the ranks, and [Win.Shared] gives each as a slice.
func WinAllocateShared[T any](c *Comm, n int) (*Win[T], error) {
	return newWin[T](c, rma.Config{Flavor: rma.Shared}, n)
}

// WinCreate makes a window of slices that the ranks already have. Every rank of the communicator calls it.
func WinCreate[T any](c *Comm, part []T) (*Win[T], error) {
	return newWin[T](c, rma.Config{Flavor: rma.Created, Base: unsafe.Pointer(unsafe.SliceData(part))}, len(part))
}

// WinCreateDynamic makes an empty window, for [Win.Attach]. Every rank of the communicator calls it.
func WinCreateDynamic[T any](c *Comm) (*Win[T], error) {
	return newWin[T](c, rma.Config{Flavor: rma.Dynamic}, 0)
}

func newWin[T any](c *Comm, config rma.Config, n int) (*Win[T], error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if err := checkPlain[T]("SendValue"); err != nil {
		return nil, err
	}
	switch config.Unit = sizeOf[T](); {
	case config.Unit == 0:
		return nil, fault.New(fault.Type, "a window's elements must have at least one byte")
	case n < 0 || n > math.MaxInt/config.Unit:
		return nil, fault.New(fault.Count, "a window cannot have %d elements of %d bytes", n, config.Unit)
	case config.Flavor == rma.Shared && c.core.SpansHosts():
		return nil, fault.New(fault.Comm, "the communicator spans several hosts; use one from SplitByHost")
	}
	config.Size = n * config.Unit
	core, err := rma.New(c.core, config)
	if err != nil {
		return nil, err
	}
	return &Win[T]{core: core, comm: c}, nil
}

var errNoWindow = fault.New(fault.Window, "the window is nil or zero; use one from WinAllocate or its kin")

// do runs a call on a window that exists.
func (w *Win[T]) do(call func(*rma.Window) error) error {
	if !w.exists() {
		return errNoWindow
	}
	return call(w.core)
}

// Local returns this rank's part, which is nil in a dynamic window. The rank may use it directly whenever
// no access conflicts, as between two fences or under a lock on itself.
func (w *Win[T]) Local() []T {
	if !w.exists() {
		return nil
	}
	part, _ := w.Shared(w.core.Rank())
	return part
}

// Shared returns a rank's part if it is in this rank's reach, and otherwise [ErrWindow]. That holds for the
// ranks of one host in a window from [WinAllocate] or [WinAllocateShared].
func (w *Win[T]) Shared(rank int) (part []T, err error) {
	err = w.do(func(core *rma.Window) error {
		base, size, _, err := core.Query(rank)
		if size > 0 && base == nil {
			return fault.New(fault.Window, "the part of rank %d is not in shared memory; use Get and Put", rank)
		}
		if size > 0 {
			part = unsafe.Slice((*T)(base), size/sizeOf[T]())
		}
		return err
	})
	return part, err
}

// Attach adds a slice to this rank's part of a dynamic window, and returns the index of its first element
// there, which the rank then tells the others. No index is used twice, and no two slices are adjacent.
func (w *Win[T]) Attach(data []T) (index int, err error) {
	err = w.dynamic(func(core *rma.Window) error {
		index = int(w.attached.Add(int64(len(data))+1)) - len(data)
		memory := bytesOf(data)
		return core.Attach(memory.Base, memory.Len, index*sizeOf[T]())
	})
	return index, err
}

// Detach takes back the slice that [Win.Attach] put at an index. Later accesses to it give [ErrRange].
func (w *Win[T]) Detach(index int) error {
	return w.dynamic(func(core *rma.Window) error {
		if index < 0 || int64(index) > w.attached.Load() {
			return fault.New(fault.Argument, "nothing is attached at index %d", index)
		}
		return core.Detach(index * sizeOf[T]())
	})
}

func (w *Win[T]) dynamic(call func(*rma.Window) error) error {
	if w.exists() && w.core.Flavor() != rma.Dynamic {
		return fault.New(fault.Window, "only a window from WinCreateDynamic takes attached memory")
	}
	return w.do(call)
}

// Free ends the window. Every rank calls it, with no lock held and no epoch of Start or Post open.
// Memory that the window allocated is gone afterwards, and a use of its slices crashes the program.
func (w *Win[T]) Free() error { return w.do((*rma.Window).Free) }

// Fence completes all accesses since the last fence, and opens an epoch on every rank. Every rank calls it.
func (w *Win[T]) Fence() error {
	return w.do(func(core *rma.Window) error { return core.Fence(false) })
}

// Post lets the origins access this rank's part, until [Win.Wait].
func (w *Win[T]) Post(origins Group) error {
	return w.do(func(core *rma.Window) error { return core.Post(origins.members()) })
}

// Start waits until each target has called [Win.Post], and opens an epoch on them.
func (w *Win[T]) Start(targets Group) error {
	return w.do(func(core *rma.Window) error { return core.Start(targets.members(), false) })
}

// Complete completes the accesses since [Win.Start], and ends its epoch.
func (w *Win[T]) Complete() error { return w.do((*rma.Window).Complete) }

// Wait returns once each origin of [Win.Post] has called [Win.Complete].
func (w *Win[T]) Wait() error { return w.do((*rma.Window).Wait) }

// Test reports whether [Win.Wait] would return at once, and if so stands for it.
func (w *Win[T]) Test() (done bool, err error) {
	err = w.do(func(core *rma.Window) error {
		done, err = core.Test()
		return err
	})
	return done, err
}

// Lock waits until no other rank holds a lock on a rank's part, takes it, and opens an epoch there.
// Locks are granted in the order of asking, and belong to the rank and not to a goroutine.
func (w *Win[T]) Lock(rank int) error {
	return w.do(func(core *rma.Window) error { return core.Lock(rank, true, false) })
}

// LockShared is [Win.Lock], but allows other shared locks at the same time.
func (w *Win[T]) LockShared(rank int) error {
	return w.do(func(core *rma.Window) error { return core.Lock(rank, false, false) })
}

// Unlock completes the accesses to a rank's part, and gives up its lock.
func (w *Win[T]) Unlock(rank int) error {
	return w.do(func(core *rma.Window) error { return core.Unlock(rank) })
}

// LockAll takes a shared lock on every rank's part. The other ranks need not call it.
func (w *Win[T]) LockAll() error {
	return w.do(func(core *rma.Window) error { return core.LockAll(false) })
}

// UnlockAll completes all accesses, and gives up the locks of [Win.LockAll].
func (w *Win[T]) UnlockAll() error { return w.do((*rma.Window).UnlockAll) }

// Flush completes the accesses to a rank's part, and keeps the lock.
func (w *Win[T]) Flush(rank int) error {
	if !w.exists() {
		return errNoWindow
	}
	return w.core.Flush(rank, false)
}

// FlushAll is [Win.Flush] for every rank.
func (w *Win[T]) FlushAll() error {
	return w.do(func(core *rma.Window) error { return core.FlushAll(false) })
}

// FlushLocal is [Win.Flush], but only gives the slices back: what was written may still be on its way.
func (w *Win[T]) FlushLocal(rank int) error {
	return w.do(func(core *rma.Window) error { return core.Flush(rank, true) })
}

// FlushLocalAll is [Win.FlushLocal] for every rank.
func (w *Win[T]) FlushLocalAll() error {
	return w.do(func(core *rma.Window) error { return core.FlushAll(true) })
}

// Sync orders this rank's direct uses of the window's memory with those of other ranks, within an epoch.
// Call it after writing and before telling them, and after hearing from them and before reading.
func (w *Win[T]) Sync() error { return w.do((*rma.Window).Sync) }
