package rma

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Lock opens an epoch on a target, once it holds the target's lock. With promised, the program says that
// no other lock conflicts.
func (w *Window) Lock(rank int, exclusive, promised bool) error {
	if rank == engine.ProcNull {
		return w.usable()
	}
	t, err := w.target(rank)
	if err != nil {
		return err
	}
	if w.barred.Load() || w.fence.Load() != noFence {
		if err := w.admitLock(); err != nil {
			return err
		}
	}
	if !t.epoch.CompareAndSwap(uint32(noEpoch), uint32(changing)) {
		return w.errEpoch("Lock", fmt.Sprintf("rank %d is locked already", rank))
	}
	w.locks.Add(1)
	kind := sharedLock
	if promised {
		kind = promisedLock
	} else if exclusive {
		kind = exclusiveLock
	}
	return w.acquire(rank, kind)
}

func (w *Window) admitLock() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lockedAll {
		return w.errEpoch("Lock", "every rank is locked already")
	}
	if err := w.checkUnstarted("Lock"); err != nil {
		return err
	}
	return w.leaveFence("Lock")
}

func (w *Window) acquire(rank int, kind epoch) (err error) {
	t := &w.targets[rank]
	switch {
	case kind == promisedLock:
	case t.control == nil:
		err = w.wait(w.submit(rank, true, &transfer{kind: lockFrame, epoch: kind}))
	default:
		if ticket, _ := t.control.queue(kind, false); !ticket.due() {
			err = w.await(ticket.word, ticket.turn, w.group.Members())
		}
	}
	if err == nil {
		cacheline.Release(&t.epoch, uint32(kind))
	}
	return err
}

// Unlock completes the operations on a target, and ends the epoch of Lock.
func (w *Window) Unlock(rank int) error {
	if rank == engine.ProcNull {
		return w.usable()
	}
	t, err := w.target(rank)
	if err != nil {
		return err
	}
	kind := epoch(t.epoch.Load())
	if kind < promisedLock || w.barred.Load() || !t.epoch.CompareAndSwap(uint32(kind), uint32(changing)) {
		return w.errEpoch("Unlock", fmt.Sprintf("Lock has not locked rank %d", rank))
	}
	if t.base == nil {
		b := batch{Window: w}
		b.unlock(rank, kind)
		err = b.finish()
	}
	w.release(t, kind)
	w.locks.Add(-1)
	return cmp.Or(err, w.pause())
}

// unlock adds what must come before release.
func (b *batch) unlock(rank int, kind epoch) {
	if b.targets[rank].control == nil && kind >= sharedLock {
		b.send(rank, unlockFrame, kind)
	} else {
		b.flush(rank, flushFrame)
	}
}

func (w *Window) release(t *Target, kind epoch) {
	// After it has released a lock that others wait for, the shim leaves a promised one, to have them woken.
	if c := t.control; c != nil && (kind >= sharedLock && c.release(kind) || kind == promisedLock && c.locked()) {
		w.engine.Wake(w.mates...)
	}
	cacheline.Release(&t.epoch, uint32(noEpoch))
}

// LockAll takes a shared lock on every member.
func (w *Window) LockAll(promised bool) error {
	w.mu.Lock()
	err := cmp.Or(w.checkUnlocked("LockAll"), w.checkUnstarted("LockAll"))
	if err == nil {
		err = w.leaveFence("LockAll")
	}
	if err != nil {
		w.mu.Unlock()
		return err
	}
	w.lockedAll = true
	w.barred.Store(true)
	w.locks.Add(1)
	w.mu.Unlock()
	kind, first := sharedLock, 0
	if promised {
		kind = promisedLock
	} else if w.across != nil {
		first, err = w.tryAll()
	}
	// Waiting in the order of the ranks, and holding no later lock meanwhile, rules out a cycle with other
	// calls of LockAll and the exclusive locks that are queued between them.
	for rank := first; rank < len(w.targets) && err == nil; rank++ {
		err = w.acquire(rank, kind)
	}
	return err
}

// tryAll asks for all locks in one round trip. It keeps those before the first that is not free, and returns how many.
func (w *Window) tryAll() (held int, err error) {
	granted, requests := make([]byte, len(w.targets)), make([]engine.Request, len(w.targets))
	for rank := range w.targets {
		if c := w.targets[rank].control; c != nil {
			_, taken := c.queue(sharedLock, true)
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
	b := batch{Window: w}
	for rank := range w.targets {
		if rank < held {
			w.targets[rank].epoch.Store(uint32(sharedLock))
		} else if granted[rank] != 0 {
			b.unlock(rank, sharedLock)
			w.release(&w.targets[rank], sharedLock)
		}
	}
	return held, b.finish()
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
	if !w.lockedAll || kind < promisedLock {
		w.mu.Unlock()
		return cmp.Or(w.usable(), w.errEpoch("UnlockAll", "no epoch of LockAll is open"))
	}
	last.epoch.Store(uint32(changing))
	w.mu.Unlock()
	b := batch{Window: w}
	for rank := range w.targets {
		b.unlock(rank, kind)
	}
	err := b.finish()
	for rank := range w.targets {
		w.release(&w.targets[rank], kind)
	}
	w.mu.Lock()
	w.lockedAll = false
	w.barred.Store(false)
	w.locks.Add(-1)
	w.mu.Unlock()
	return cmp.Or(err, w.pause())
}

func flushKind(local bool) kind {
	if local {
		return localFlush
	}
	return flushFrame
}

// Flush completes the operations on a target. A local one only frees their buffers.
func (w *Window) Flush(rank int, local bool) error {
	if uint(rank) < uint(len(w.targets)) && w.targets[rank].base != nil && w.locks.Load() > 0 {
		return w.pause()
	}
	return w.flushLink(rank, local)
}

func (w *Window) flushLink(rank int, local bool) error {
	if rank == engine.ProcNull {
		return w.usable()
	}
	if _, err := w.target(rank); err != nil {
		return err
	}
	if w.locks.Load() == 0 {
		return w.errEpoch("Flush", fmt.Sprintf("rank %d is not locked", rank))
	}
	b := batch{Window: w}
	if b.flush(rank, flushKind(local)) {
		return b.finish()
	}
	return w.pause()
}

// FlushAll is Flush for every target.
func (w *Window) FlushAll(local bool) error {
	if w.locks.Load() == 0 {
		return cmp.Or(w.usable(), w.errEpoch("FlushAll", "no rank is locked"))
	}
	return cmp.Or(w.flushAll(flushKind(local)), w.pause())
}

// Sync orders this rank's loads and stores on its part with those of the others.
func (w *Window) Sync() error {
	if err := w.usable(); err != nil || w.mapped {
		return cmp.Or(err, w.pause())
	}
	w.pauses.Add(1)
	return w.engine.Poll()
}

// pausesInTurn is how many calls that did not wait may go by before the engine, and other threads, get a turn.
// The shim counts the same way.
const pausesInTurn = 512

// pause is a memory barrier. A program may be spinning on a word of the window, through the call that comes
// here, while the rank that would change the word needs this one's core or its answer.
func (w *Window) pause() error {
	// On an arm64 processor without LSE, a later load can pass the addition's store. It cannot pass an atomic load.
	count := w.pauses.Add(1)
	if w.pauses.Load(); count%pausesInTurn != 0 {
		return nil
	}
	return w.engine.Poll()
}
