package rma

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Lock waits for a target's lock, and opens an epoch on it. With noCheck the program says that no other lock
// conflicts, and none is taken.
func (w *Window) Lock(rank int, exclusive, noCheck bool) error {
	t := w.target(rank)
	if t == nil {
		return w.errTarget(rank)
	}
	if w.barsLock.Load() || w.fence.Load() != noFence {
		if err := w.admitLock(); err != nil {
			return err
		}
	}
	if !t.epoch.CompareAndSwap(uint32(noEpoch), uint32(changing)) {
		return w.errLock("Lock", "rank %d is locked already", rank)
	}
	w.locks.Add(1)
	kind := sharedLock
	if noCheck {
		kind = noCheckLock
	} else if exclusive {
		kind = exclusiveLock
	}
	return w.acquire(rank, kind)
}

// admitLock fails if another kind of epoch is open, unless it is a fence's with no accesses.
//
//go:noinline
func (w *Window) admitLock() error {
	return goruntime.NewError(func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.lockedAll {
			return w.errEpoch("Lock", "every rank is locked already")
		}
		if err := w.checkUnstarted("Lock"); err != nil {
			return err
		}
		return w.leaveFence("Lock")
	})
}

func (w *Window) acquire(rank int, kind epoch) (err error) {
	t := &w.targets[rank]
	switch {
	case kind == noCheckLock:
	case t.sync == nil:
		err = w.askForLock(rank, kind)
	default:
		if ticket, _ := t.sync.takeTicket(kind, false); !ticket.due() {
			err = w.await(ticket.word, ticket.turn, w.group.Members())
		}
	}
	if err == nil {
		cacheline.Release(&t.epoch, uint32(kind))
	}
	return err
}

//go:noinline
func (w *Window) askForLock(rank int, kind epoch) error {
	return goruntime.NewError(func() error { return w.wait(w.submit(rank, true, &transfer{kind: lockFrame, epoch: kind})) })
}

// Unlock completes the operations on a target, and ends the epoch of Lock.
func (w *Window) Unlock(rank int) (err error) {
	t := w.target(rank)
	if t == nil {
		return w.errTarget(rank)
	}
	kind := epoch(t.epoch.Load())
	if kind < noCheckLock || w.barsLock.Load() || !t.epoch.CompareAndSwap(uint32(kind), uint32(changing)) {
		return w.errLock("Unlock", "Lock has not locked rank %d", rank)
	}
	if t.base == nil {
		if err = w.startUnlock(rank, kind); err == nil {
			err = w.awaitSyncs(rank)
		}
	}
	if w.release(t, kind); err == nil {
		err = w.pollIf(w.memoryBarrier())
	}
	w.locks.Add(-1) // last, because Free may succeed from here on
	return err
}

// startUnlock sends the frame that completes the operations on a target. If the lock lies on another host, the same
// frame releases it.
func (w *Window) startUnlock(rank int, kind epoch) error {
	if w.targets[rank].sync == nil && kind >= sharedLock {
		return w.startSync(rank, unlockFrame, kind)
	}
	_, err := w.startFlush(rank, flushFrame)
	return err
}

// release ends the epoch on a target, and gives up its lock if that lies on this host.
func (w *Window) release(t *target, kind epoch) {
	if t.sync != nil && kind >= sharedLock && t.sync.release(kind) {
		w.wakeHost()
	}
	cacheline.Release(&t.epoch, uint32(noEpoch))
}

// wakeHost wakes all members on this host, since a ticket does not say whose it is.
//
//go:noinline
func (w *Window) wakeHost() { w.engine.Wake(w.onHost...) }

// LockAll takes a shared lock on every member.
func (w *Window) LockAll(noCheck bool) error {
	w.mu.Lock()
	err := w.checkNoAccess("LockAll")
	if err == nil {
		err = w.leaveFence("LockAll")
	}
	if err != nil {
		w.mu.Unlock()
		return err
	}
	w.lockedAll = true
	w.barsLock.Store(true)
	w.locks.Add(1)
	w.mu.Unlock()
	kind, first := sharedLock, 0
	if noCheck {
		kind = noCheckLock
	} else if w.across != nil {
		err = goruntime.NewError(func() (err error) {
			first, err = w.tryAll()
			return err
		})
	}
	// Waiting in the order of the ranks, while holding no lock of a higher rank, rules out a deadlock with other
	// calls of LockAll and the exclusive locks that are queued between them.
	for rank := first; rank < len(w.targets) && err == nil; rank++ {
		err = w.acquire(rank, kind)
	}
	return err
}

// tryAll asks for every lock in one round trip, without queueing. It keeps the locks of the ranks below the first
// that it did not get, releases the others, and returns how many it kept.
func (w *Window) tryAll() (held int, err error) {
	granted, requests := make([]byte, len(w.targets)), make([]engine.Request, len(w.targets))
	for rank := range w.targets {
		if c := w.targets[rank].sync; c != nil {
			_, taken := c.takeTicket(sharedLock, true)
			granted[rank] = flag(taken)
			continue
		}
		t := transfer{kind: tryLockFrame, epoch: sharedLock, result: datatype.Bytes(granted[rank:][:1])}
		if requests[rank], err = w.submit(rank, true, &t); err != nil {
			return 0, err
		}
	}
	if err := w.engine.WaitAll(requests, nil); err != nil {
		return 0, err
	}
	if held = slices.Index(granted, 0); held < 0 {
		held = len(granted)
	}
	for rank := range w.targets {
		if rank < held {
			w.targets[rank].epoch.Store(uint32(sharedLock))
		} else if granted[rank] != 0 {
			err = cmp.Or(err, w.startUnlock(rank, sharedLock))
			w.release(&w.targets[rank], sharedLock)
		}
	}
	return held, w.awaitAllSyncs(err)
}

func flag(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// UnlockAll completes all operations, and ends the epoch of LockAll.
func (w *Window) UnlockAll() error {
	w.mu.Lock()
	last := &w.targets[len(w.targets)-1]
	kind := epoch(last.epoch.Load())
	if !w.lockedAll || kind < noCheckLock {
		w.mu.Unlock()
		return w.errUnopened("UnlockAll", "no epoch of LockAll is open")
	}
	last.epoch.Store(uint32(changing))
	w.mu.Unlock()
	var err error
	for rank := 0; rank < len(w.targets) && err == nil; rank++ {
		err = w.startUnlock(rank, kind)
	}
	err = w.awaitAllSyncs(err)
	for rank := range w.targets {
		w.release(&w.targets[rank], kind)
	}
	w.mu.Lock()
	w.lockedAll = false
	w.barsLock.Store(false)
	w.locks.Add(-1)
	w.mu.Unlock()
	if err != nil {
		return err
	}
	return w.pollIf(w.memoryBarrier())
}

func flushKind(local bool) kind {
	if local {
		return localFlush
	}
	return flushFrame
}

// Flush completes the operations on a target. A local flush only completes them at the origin.
func (w *Window) Flush(rank int, local bool) error {
	if w.IsMapped(rank) && w.locks.Load() > 0 {
		return w.pollIf(w.memoryBarrier())
	}
	return w.flushChannel(rank, local)
}

//go:noinline
func (w *Window) flushChannel(rank int, local bool) error {
	if w.target(rank) == nil {
		return w.errTarget(rank)
	}
	if w.locks.Load() == 0 {
		return w.errLock("Flush", "rank %d is not locked", rank)
	}
	switch sent, err := w.startFlush(rank, flushKind(local)); {
	case err != nil:
		return err
	case sent:
		return w.awaitSyncs(rank)
	}
	return w.pollIf(w.memoryBarrier())
}

// FlushAll is Flush for every target.
func (w *Window) FlushAll(local bool) error {
	if w.locks.Load() == 0 {
		return w.errUnopened("FlushAll", "no rank is locked")
	}
	if w.channels.Load() != nil {
		if err := w.flushAll(flushKind(local)); err != nil {
			return err
		}
	}
	return w.pollIf(w.memoryBarrier())
}

// Sync orders this rank's loads and stores on its part with those of the others.
func (w *Window) Sync() error {
	if err := w.usable(); err != nil {
		return err
	}
	// Unless all parts are mapped, the store that the program is waiting to see may be in a frame.
	return w.pollIf(w.memoryBarrier() || !w.allMapped)
}

// memoryBarrier is a full fence. Now and then it reports that the caller should poll the engine: a program may spin
// on a word of the window with Flush or Sync, while the rank that would change it needs this one's core or its reply.
func (w *Window) memoryBarrier() (pollDue bool) {
	const pollEvery = 512
	count := w.memoryBarriers.Add(1)
	// On an arm64 processor without LSE, a later load can pass the addition's store. It cannot pass an atomic load.
	if runtime.GOARCH != "amd64" {
		w.memoryBarriers.Load()
	}
	return count%pollEvery == 0
}

func (w *Window) pollIf(due bool) error {
	if due {
		return w.poll()
	}
	return nil
}

//go:noinline
func (w *Window) poll() error { return w.engine.Poll() }
