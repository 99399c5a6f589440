package rma

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A call that synchronizes with several targets first sends a frame to each, and only then waits for their replies.
// It needs no request for that. A channel's synchronizations end in the order of starting, so it counts them, and the
// call waits for the count.

// startSync sends a frame that carries no data. Its reply comes after all earlier operations on the target are complete.
func (w *Window) startSync(rank int, kind kind, e epoch) error {
	_, err := w.submit(rank, false, &transfer{kind: kind, epoch: e})
	return err
}

// startFlush is startSync if any operation on the target may be incomplete. It reports whether it sent the frame.
func (w *Window) startFlush(rank int, kind kind) (sent bool, err error) {
	ch := w.targets[rank].channel.Load()
	if ch == nil {
		return false, nil
	}
	if ch.shortCopies.Load() != 0 {
		ch.shortCopies.Store(0)
	}
	if ch.issued.Load() == ch.completed.Load() {
		return false, nil
	}
	return true, w.startSync(rank, kind, noEpoch)
}

// awaitSyncs waits for the synchronizations that have been started with a target, and returns any refusal of its.
func (w *Window) awaitSyncs(rank int) error {
	ch := w.targets[rank].channel.Load()
	if ch == nil {
		return nil
	}
	if started := ch.syncsStarted.Load(); ch.syncsEnded.Load() < started {
		if err := ch.timedWait(started); err != nil {
			return err
		}
	}
	if !ch.failed.Load() {
		return nil
	}
	return goruntime.NewError(func() error {
		if err := w.dispatcher.port.Enter(); err != nil {
			return err
		}
		defer w.dispatcher.port.Leave(false)
		return ch.takeFailure()
	})
}

// timedWait tells copyByAttach if two replies in a row were slow. It blames nobody, since a target answers whatever its program does.
func (ch *channel) timedWait(syncs uint64) error {
	ended := engine.Condition{Word: &ch.syncsEnded, AtLeast: syncs}
	if ch.flavor != Created || ch.targets[ch.rank].sync == nil {
		return ch.engine.BlockFor(engine.OwnContextID, ended)
	}
	began := goruntime.Now()
	err := ch.engine.BlockFor(engine.OwnContextID, ended)
	if slow := goruntime.Now()-began > slowReply; slow && ch.wasSlow.Swap(true) {
		ch.wasSlow.Store(false)
		ch.shortCopiesLeft.Store(copiesAfterSlowReplies)
	} else if !slow && ch.wasSlow.Load() {
		ch.wasSlow.Store(false)
	}
	return err
}

// awaitAllSyncs visits only the members that have a channel, since no other can have an operation outstanding.
// It returns the first error, which may be the caller's.
func (w *Window) awaitAllSyncs(err error) error {
	for ch := w.channels.Load(); ch != nil; ch = ch.next {
		err = w.awaitSyncsAfter(ch.rank, err)
	}
	return err
}

// awaitSyncsAfter is awaitSyncs for a call that may have an error already, which it then returns.
func (w *Window) awaitSyncsAfter(rank int, err error) error {
	if err == nil {
		return w.awaitSyncs(rank)
	}
	return goruntime.NewError(func() error { return cmp.Or(err, w.awaitSyncs(rank)) })
}

func (w *Window) flushAll(kind kind) (err error) {
	for ch := w.channels.Load(); ch != nil && err == nil; ch = ch.next {
		_, err = w.startFlush(ch.rank, kind)
	}
	return w.awaitAllSyncs(err)
}
