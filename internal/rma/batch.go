package rma

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A batch sends synchronization frames to several targets, and only then waits for their replies.
type batch struct {
	*Window
	few      [4]roundTrip // so that a small batch allocates nothing
	more     []roundTrip
	count    int // of few
	firstErr error
}

type roundTrip struct {
	request engine.Request
	channel *channel
	issued  uint64 // the operations that are complete once the reply has come
	local   bool   // it is a local flush, which completes them only at the origin
}

// send adds a frame that carries no data. Its reply comes after all earlier operations on the target are complete.
func (b *batch) send(rank int, kind kind, e epoch) {
	next, t := roundTrip{local: kind == localFlush}, &b.targets[rank]
	if ch := t.channel.Load(); ch != nil {
		next.issued = ch.issued.Load()
	}
	var err error
	next.request, err = b.submit(rank, true, &transfer{kind: kind, epoch: e})
	switch next.channel = t.channel.Load(); {
	case err != nil:
		b.firstErr = cmp.Or(b.firstErr, err)
	case b.count < len(b.few):
		b.few[b.count] = next
		b.count++
	default:
		b.more = append(b.more, next)
	}
}

// flush is send if any operation on the target may be incomplete. It reports whether it sent the frame.
func (b *batch) flush(rank int, kind kind) bool {
	ch := b.targets[rank].channel.Load()
	if ch == nil {
		return false
	}
	if ch.shortCopies.Load() != 0 {
		ch.shortCopies.Store(0)
	}
	needed := ch.issued.Load() != ch.completed.Load()
	if needed {
		b.send(rank, kind, noEpoch)
	}
	return needed
}

// finish waits for every reply, and returns the first error.
func (b *batch) finish() error {
	for _, trips := range [...][]roundTrip{b.few[:b.count], b.more} {
		for _, trip := range trips {
			if b.firstErr = cmp.Or(b.firstErr, b.timedWait(trip)); !trip.local {
				// Another thread may have stored a later count. Overwriting it only costs a needless flush.
				trip.channel.completed.Store(trip.issued)
			}
		}
	}
	return b.firstErr
}

// timedWait waits for a reply, and tells copyByAttach if it was slow.
func (w *Window) timedWait(trip roundTrip) error {
	if w.flavor != Created || w.targets[trip.channel.rank].sync == nil {
		return w.wait(trip.request, nil)
	}
	began := goruntime.Now()
	err := w.wait(trip.request, nil)
	if goruntime.Now()-began > slowReply {
		trip.channel.shortCopiesLeft.Store(copiesAfterSlowReply)
	}
	return err
}

// flushAll visits only the members that have a channel, since no other can have an operation outstanding.
func (w *Window) flushAll(kind kind) error {
	b := batch{Window: w}
	for ch := w.channels.Load(); ch != nil; ch = ch.next {
		b.flush(ch.rank, kind)
	}
	return b.finish()
}
