package rma

import (
	"cmp"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// An epoch is what allows an origin to access one target. The shim numbers them alike.
type epoch uint8

const (
	noEpoch  epoch = iota
	changing       // a call is opening or closing one
	fenceEpoch
	startEpoch
	promisedLock // the program said that no other lock conflicts, so none was taken
	sharedLock
	exclusiveLock
)

// A fence opens an epoch only if an access follows it. The shim makes that change too.
const (
	noFence = iota
	idleFence
	usedFence
)

func (w *Window) epochOf(t *Target) epoch {
	if e := epoch(t.epoch.Load()); e > changing {
		return e
	}
	if w.fence.CompareAndSwap(idleFence, usedFence) || w.fence.Load() == usedFence {
		return fenceEpoch
	}
	return noEpoch
}

func (w *Window) errEpoch(call, reason string) error {
	return fault.New(fault.Epoch, "%s on rank %d: %s", call, w.rank, reason)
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

// leaveFence comes before any other kind of access epoch. It needs mu.
func (w *Window) leaveFence(call string) error {
	if w.fence.Load() != noFence && !w.fence.CompareAndSwap(idleFence, noFence) {
		return w.errEpoch(call, "an epoch of Fence has accesses; call Fence first")
	}
	return nil
}

// A batch is a round of frames to several targets, all of which are sent before any is awaited.
type batch struct {
	*Window
	few      [4]errand
	more     []errand
	count    int
	firstErr error
}

type errand struct {
	request engine.Request
	target  *Target
	issued  uint64 // so many operations are complete after it
	local   bool   // but only here
}

// send adds a frame that carries no data. Its reply follows all earlier operations on the target.
func (b *batch) send(rank int, kind kind, e epoch) {
	t := &b.targets[rank]
	next := errand{target: t, issued: t.issued.Load(), local: kind == localFlush}
	var err error
	next.request, err = b.submit(rank, true, &transfer{kind: kind, epoch: e})
	if b.firstErr = cmp.Or(b.firstErr, err); b.count < len(b.few) {
		b.few[b.count] = next
		b.count++
	} else {
		b.more = append(b.more, next)
	}
}

// flush adds a frame of a kind, if any operation on the target may be incomplete, and reports whether it did.
func (b *batch) flush(rank int, kind kind) bool {
	t := &b.targets[rank]
	if t.copies.Load() != 0 {
		t.copies.Store(0)
	}
	needed := t.issued.Load() != t.settled.Load()
	if needed {
		b.send(rank, kind, noEpoch)
	}
	return needed
}

// finish waits for every reply, and returns the first error.
func (b *batch) finish() error {
	for _, errands := range [...][]errand{b.few[:b.count], b.more} {
		for _, e := range errands {
			if b.firstErr = cmp.Or(b.firstErr, b.timedWait(e)); !e.local {
				e.target.settled.Store(e.issued) // an older value costs only another flush
			}
		}
	}
	return b.firstErr
}

// timedWait finds out for moveUnaided whether a target answers promptly.
func (w *Window) timedWait(e errand) error {
	if w.flavor != Created || e.target.control == nil {
		return w.wait(e.request, nil)
	}
	began := time.Since(w.service.born)
	err := w.wait(e.request, nil)
	if time.Since(w.service.born)-began > slowAnswer {
		e.target.allowance.Store(copiesAfterSlow)
	}
	return err
}

func (w *Window) flushAll(kind kind) error {
	if w.mapped {
		return nil
	}
	b := batch{Window: w}
	for rank := range w.targets {
		b.flush(rank, kind)
	}
	return b.finish()
}
