package rma

import (
	"errors"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// targetSide is a channel's state as a target. Puts and accumulates take effect as they arrive. Replies keep their
// order, so one that has to wait, for room or for a lock, defers the later ones too.
type targetSide struct {
	deferred      fifo[pendingCommand]
	deferredBytes int
	refused       error // why a put or an accumulate failed, kept for the reply to the next flush
	lock          epoch // that the origin holds on this rank
	queued        bool  // the origin has a ticket whose turn has not come
}

// A pendingCommand is a command whose reply has not been sent.
type pendingCommand struct {
	command
	err    error
	result []byte // of a fetch that took effect before there was room to reply
	memory []byte // that an rdmaGetFrame asks for
	ticket bool   // a ticket has been taken or tried for it
}

// fail records why a command is refused, unless err is nil.
func (d *pendingCommand) fail(err error) {
	if err != nil {
		goruntime.Enter(func() { d.err = err })
	}
}

// serve handles one frame from the origin.
func (ch *channel) serve(h *transport.Header, payload []byte) {
	var d pendingCommand // filled in place, since copying a struct that has just been written stalls the processor
	d.kind, d.epoch, d.operation = kind(h.Flags&15), epoch(h.Flags>>4&7), uint32(h.Tag)
	if d.kind.hasPlace() {
		var where int
		if d.length, where, d.err = ch.dispatcher.measure(h, payload, ch.maxPayload); d.err == nil {
			d.where, d.operands = payload[:where], payload[where:]
			d.err = ch.checkEpoch(&d.command)
		}
	}
	switch {
	case d.kind == postFrame:
		ch.posts.Add(1)
	case d.kind == rdmaPutFrame || d.kind == rdmaGetFrame:
		goruntime.Enter(func() { ch.serveRDMA(d.command, payload) })
	case d.kind.hasReply():
		ch.replyOrDefer(&d)
	case d.kind.writes():
		if d.err == nil {
			d.err = ch.resolve(&d.command)
		}
		if d.err == nil {
			ch.execute(&d.command, nil)
		} else if ch.refused == nil {
			goruntime.Enter(func() { ch.refused = d.err })
		}
		if h.Flags&thenFlush != 0 {
			ch.replyOrDefer(&pendingCommand{command: command{kind: flushFrame}})
		}
	}
}

func (ch *channel) replyOrDefer(d *pendingCommand) {
	if ch.deferred.len > 0 || !ch.reply(d) {
		goruntime.Enter(func() { ch.deferReply(d) })
	}
}

func (ch *channel) checkEpoch(r *command) error {
	origin, open := &ch.targets[ch.rank], false
	switch r.epoch {
	case fenceEpoch:
		open = ch.fenced.Load()
	case startEpoch:
		open = origin.exposed.Load()
	case noCheckLock:
		open = true
	case sharedLock, exclusiveLock:
		open = ch.lock == r.epoch || origin.sync != nil && ch.own().sync.locked() // an origin on this host takes the lock itself
	default:
	}
	if open {
		return nil
	}
	return ch.dispatcher.newError(func() error {
		return fault.New(fault.Epoch, "rank %d has no epoch open for rank %d, which accessed %d bytes", ch.Window.rank, ch.rank, r.length)
	})
}

// deferReply queues a command, with copies of what it still needs from its frame.
func (ch *channel) deferReply(d *pendingCommand) {
	if ch.deferred.len >= maxAwaited || ch.deferredBytes >= maxReplyBytes {
		ch.refused = ch.dispatcher.errMalformed("the number of requests that await answers", ch.deferred.len+1)
		return
	}
	if d.err == nil && (d.kind == fetchFrame || d.kind == swapFrame) {
		// A fetch takes effect now, because it must come before the origin's later accumulates.
		if d.err = ch.resolve(&d.command); d.err == nil {
			d.result = make([]byte, d.length)
			ch.execute(&d.command, d.result)
		}
	}
	if d.operands = nil; d.kind == getFrame && d.err == nil {
		d.where = slices.Clone(d.where)
	} else {
		d.where = nil
	}
	ch.deferredBytes += len(d.where) + len(d.result)
	ch.dispatcher.peakDeferredBytes = max(ch.dispatcher.peakDeferredBytes, ch.deferredBytes)
	ch.deferred.push(d)
}

func (ch *channel) replyToDeferred() {
	for ch.deferred.len > 0 {
		d := ch.deferred.front()
		if !ch.reply(d) {
			return
		}
		ch.deferredBytes -= len(d.where) + len(d.result)
		ch.deferred.pop()
	}
}

// reply executes a command and sends its reply. If it returns false the command has to wait, and is passed again later.
func (ch *channel) reply(d *pendingCommand) (sent bool) {
	n := d.length
	switch d.kind {
	case getFrame, fetchFrame, swapFrame:
		if d.err == nil && d.result == nil {
			d.fail(ch.resolve(&d.command))
		}
	case lockFrame, tryLockFrame:
		if n = int(flag(d.kind == tryLockFrame)); !ch.takeLock(d) {
			return false
		}
	case rdmaGetFrame:
		n = engine.EnvelopeSize
	default:
		if ch.asTarget > 0 {
			return false
		}
		ch.synchronize(d)
	}
	if d.err != nil {
		goruntime.Enter(func() { sent = ch.refuse(d.err) })
		return sent
	}
	h, payload := ch.reserve(replyFrame, noEpoch, n)
	switch {
	case h == nil:
		return false
	case d.result != nil:
		copy(payload, d.result)
	case d.kind == tryLockFrame:
		payload[0] = flag(ch.lock != noEpoch)
	case d.kind == rdmaGetFrame:
		goruntime.Enter(func() { ch.offerRead(d, payload) })
	case n > 0:
		ch.execute(&d.command, payload)
	}
	ch.dispatcher.port.Publish(n >= shortCopy || d.kind == rdmaGetFrame) // so that a long Get goes on while its origin computes
	ch.dispatcher.port.Stay(d.kind == lockFrame)
	return true
}

// synchronize executes a flush, a complete or an unlock. It turns the command into a plain flush, so that it has
// no second effect if the reply has to wait.
func (ch *channel) synchronize(d *pendingCommand) {
	own := ch.own().sync
	switch {
	case d.kind == completeFrame && ch.targets[ch.rank].exposed.Load():
		own.completes.Add(1)
	case d.kind == completeFrame:
		d.fail(ch.errRanks("rank %d has not posted for rank %d", ch.Window.rank, ch.rank))
	case d.kind == unlockFrame && ch.lock == noEpoch:
		d.fail(ch.errRanks("rank %d holds no lock on rank %d", ch.rank, ch.Window.rank))
	case d.kind == unlockFrame:
		if own.release(ch.lock) {
			ch.wakeHost()
		}
		ch.lock = noEpoch
	}
	if d.kind = flushFrame; d.err == nil && ch.refused != nil {
		d.fail(ch.dispatcher.newError(func() (err error) {
			err, ch.refused = ch.refused, nil
			return err
		}))
	}
}

// errRanks is an error of epochs that names two ranks.
//
//go:noinline
func (ch *channel) errRanks(format string, first, second int) error {
	return ch.dispatcher.newError(func() error { return fault.New(fault.Epoch, format, first, second) })
}

// takeLock queues for this rank's lock on behalf of the origin. It reports whether the reply can be sent.
func (ch *channel) takeLock(d *pendingCommand) bool {
	switch {
	case d.ticket || d.err != nil:
		return !ch.queued
	case ch.lock != noEpoch || d.epoch != sharedLock && d.epoch != exclusiveLock:
		d.fail(ch.errRanks("rank %d asked rank %d for a lock that it cannot have", ch.rank, ch.Window.rank))
		return true
	}
	d.ticket = true
	t, taken := ch.own().sync.takeTicket(d.epoch, d.kind == tryLockFrame)
	if !taken {
		return true
	}
	if ch.queued = !t.due(); ch.queued {
		goruntime.Enter(func() { ch.dispatcher.port.StartTask(&grant{channel: ch, ticket: t, kind: d.epoch}) })
	} else {
		ch.lock = d.epoch
	}
	return !ch.queued
}

// A grant waits for a ticket's turn on behalf of an origin on another host.
type grant struct {
	channel *channel
	ticket  ticket
	kind    epoch
	watched engine.Request
}

// Advance implements engine.Task. It fails only when the engine has, and then nobody waits for the reply.
func (g *grant) Advance() (engine.Request, engine.Result) {
	ch := g.channel
	if g.watched == 0 {
		g.watched, _ = ch.engine.Watch(g.ticket.word, g.ticket.turn, ch.group.Members())
		return g.watched, engine.Result{}
	}
	if ch.wait(g.watched, nil) == nil && ch.dispatcher.port.Enter() == nil {
		if ch.queued, ch.lock = false, g.kind; !ch.closed {
			ch.replyToDeferred()
		}
		ch.dispatcher.port.Leave(false)
	}
	return 0, engine.Result{}
}

func (ch *channel) refuse(err error) bool {
	text := err.Error()
	h, payload := ch.reserve(refusalFrame, noEpoch, min(len(text), ch.maxPayload))
	if h == nil {
		return false
	}
	h.Tag = int32(slices.IndexFunc(refusals[:], func(class fault.Class) bool { return errors.Is(err, class) }))
	copy(payload, text)
	ch.dispatcher.port.Publish(false)
	return true
}
