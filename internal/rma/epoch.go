package rma

import (
	"cmp"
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

func (w *Window) errEpoch(call, reason string) error {
	return fault.New(fault.Epoch, "%s on rank %d: %s", call, w.rank, reason)
}

// errLock is errEpoch for a reason that names a rank. A direct call may use it.
//
//go:noinline
func (w *Window) errLock(call, format string, rank int) error {
	return goruntime.NewError(func() error { return w.errEpoch(call, fmt.Sprintf(format, rank)) })
}

// checkInactive fails if any epoch but a fence's is open. It needs mu.
func (w *Window) checkInactive(call string) error {
	if w.posted != nil {
		return w.errEpoch(call, "an epoch of Post is open; call Wait first")
	}
	return cmp.Or(w.checkUnlocked(call), w.checkUnstarted(call))
}

func (w *Window) checkUnlocked(call string) error {
	if w.locks.Load() > 0 {
		return w.errEpoch(call, "a lock is held; unlock it first")
	}
	return w.usable()
}

func (w *Window) checkUnstarted(call string) error {
	if w.started != nil {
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
