package rma

import (
	"fmt"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// An epoch is what allows an origin to access one target.
type epoch uint8

const (
	noEpoch  epoch = iota
	changing       // a call is opening or closing one
	fenceEpoch
	startEpoch
	noCheckLock // MPI_MODE_NOCHECK: the program says that no other lock conflicts, so none is taken
	sharedLock
	exclusiveLock
)

// The states of Window.fence. A fence opens an epoch only if an access follows it, so an idle one may still give
// way to Lock or Start.
const (
	noFence = iota
	idleFence
	usedFence
)

// mayAccess reports whether an epoch is open on a target. It counts as an access in a fence's epoch.
func (w *Window) mayAccess(t *target) bool {
	if epoch(t.epoch.Load()) > changing {
		return true
	}
	if w.fence.Load() == idleFence {
		w.fence.CompareAndSwap(idleFence, usedFence)
	}
	return w.fence.Load() == usedFence
}

//go:noinline
func (w *Window) errEpoch(call, reason string) error {
	return goruntime.NewError(func() error { return fault.New(fault.Epoch, "%s on rank %d: %s", call, w.rank, reason) })
}

// errUnopened is errEpoch for a call that finds no epoch to end, as it also does on a window that was freed.
func (w *Window) errUnopened(call, reason string) error {
	if err := w.usable(); err != nil {
		return err
	}
	return w.errEpoch(call, reason)
}

// errLock is errEpoch for a reason that names a rank.
//
//go:noinline
func (w *Window) errLock(call, format string, rank int) error {
	return goruntime.NewError(func() error { return w.errEpoch(call, fmt.Sprintf(format, rank)) })
}

// checkInactive fails if any epoch but a fence's is open. It needs mu.
func (w *Window) checkInactive(call string) error {
	if w.posted.open {
		return w.errEpoch(call, "an epoch of Post is open; call Wait first")
	}
	return w.checkNoAccess(call)
}

// checkNoAccess fails if an epoch of Lock, LockAll or Start is open. It needs mu.
func (w *Window) checkNoAccess(call string) error {
	if w.locks.Load() > 0 {
		return w.errEpoch(call, "a lock is held; unlock it first")
	}
	return w.checkUnstarted(call)
}

func (w *Window) checkUnstarted(call string) error {
	if w.started.open {
		return w.errEpoch(call, "an epoch of Start is open; call Complete first")
	}
	return w.usable()
}

// leaveFence lets another kind of access epoch begin, unless there were accesses since the last fence. It needs mu.
func (w *Window) leaveFence(call string) error {
	if w.fence.Load() != noFence && !w.fence.CompareAndSwap(idleFence, noFence) {
		return w.errEpoch(call, "an epoch of Fence has accesses; call Fence first")
	}
	return nil
}
