package rma

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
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

// serve handles one frame from the origin.
func (ch *channel) serve(h *transport.Header, payload []byte) {
	r, err := decode(h, payload, ch.maxPayload)
	if err == nil && r.kind.hasPlace() {
		err = ch.checkEpoch(&r)
	}
	switch {
	case r.kind == postFrame:
		ch.posts.Add(1)
	case r.kind == rdmaPutFrame || r.kind == rdmaGetFrame:
		ch.serveRDMA(r, payload)
	case r.kind.hasReply():
		ch.replyOrDefer(&pendingCommand{command: r, err: err})
	case r.kind.writes():
		if err == nil {
			err = ch.resolve(&r)
		}
		if err == nil {
			ch.execute(&r, nil)
		} else if ch.refused == nil {
			ch.refused = err
		}
		if h.Flags&thenFlush != 0 {
			ch.replyOrDefer(&pendingCommand{command: command{kind: flushFrame}})
		}
	}
}

func (ch *channel) replyOrDefer(d *pendingCommand) {
	if ch.deferred.len > 0 || !ch.reply(d) {
		ch.deferReply(d)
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
	if !open {
		return fault.New(fault.Epoch, "rank %d has no epoch open for rank %d, which accessed %d bytes", ch.Window.rank, ch.rank, r.length)
	}
	return nil
}

// deferReply queues a command, with copies of what it still needs from its frame.
func (ch *channel) deferReply(d *pendingCommand) {
	if ch.deferred.len >= maxAwaited || ch.deferredBytes >= maxReplyBytes {
		ch.refused = errMalformed("the number of requests that await answers", ch.deferred.len+1)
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
func (ch *channel) reply(d *pendingCommand) bool {
	n := d.length
	switch d.kind {
	case getFrame, fetchFrame, swapFrame:
		if d.err == nil && d.result == nil {
			d.err = ch.resolve(&d.command)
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
		return ch.refuse(d.err)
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
		ch.offerRead(d, payload)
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
		d.err = fault.New(fault.Epoch, "rank %d has not posted for rank %d", ch.Window.rank, ch.rank)
	case d.kind == unlockFrame && ch.lock == noEpoch:
		d.err = fault.New(fault.Epoch, "rank %d holds no lock on rank %d", ch.rank, ch.Window.rank)
	case d.kind == unlockFrame:
		if own.release(ch.lock) {
			ch.wakeHost()
		}
		ch.lock = noEpoch
	}
	if d.kind = flushFrame; d.err == nil {
		d.err, ch.refused = ch.refused, nil
	}
}

// takeLock queues for this rank's lock on behalf of the origin. It reports whether the reply can be sent.
func (ch *channel) takeLock(d *pendingCommand) bool {
	switch {
	case d.ticket || d.err != nil:
		return !ch.queued
	case ch.lock != noEpoch || d.epoch != sharedLock && d.epoch != exclusiveLock:
		d.err = fault.New(fault.Epoch, "rank %d asked rank %d for a lock that it cannot have", ch.rank, ch.Window.rank)
		return true
	}
	d.ticket = true
	t, taken := ch.own().sync.takeTicket(d.epoch, d.kind == tryLockFrame)
	if !taken {
		return true
	}
	if ch.queued = !t.due(); ch.queued {
		ch.dispatcher.port.StartTask(&grant{channel: ch, ticket: t, kind: d.epoch})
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

// A span is a stripe of this rank's memory whose range has been checked.
type span struct {
	base                unsafe.Pointer
	size, count, stride int
}

// resolve checks the whole of a command before any of it is executed, and leaves its memory in the dispatcher's spans.
func (ch *channel) resolve(r *command) error {
	s := ch.dispatcher
	s.spans = s.spans[:0]
	if r.kind == accumulateFrame || r.kind == fetchFrame {
		o, err := ch.operationOf(r.operation)
		if err != nil {
			return err
		}
		if s.operation = o; r.length%o.size != 0 {
			return errMalformed("its number of bytes", r.length)
		}
	}
	left := r.length
	for where := r.where; len(where) > 0; {
		stripe, rest, err := nextStripe(where, left)
		if err == nil {
			err = ch.resolveStripe(stripe)
		}
		if err != nil {
			return err
		}
		where, left = rest, left-stripe.size*stripe.count
	}
	if left != 0 {
		return errMalformed("the number of bytes without a place", left)
	}
	return nil
}

func (ch *channel) resolveStripe(s stripe) error {
	last := (s.count - 1) * s.stride
	lower, upper := s.offset+min(last, 0), s.offset+max(last, 0)+s.size
	if base, room := ch.memoryAt(lower); room >= upper-lower {
		ch.dispatcher.spans = append(ch.dispatcher.spans, span{unsafe.Add(base, s.offset-lower), s.size, s.count, s.stride})
		return nil
	}
	if ch.flavor != Dynamic {
		return fault.New(fault.Range, "rank %d reached bytes %d to %d of rank %d, which has %d", ch.rank, lower, upper-1, ch.Window.rank, ch.own().size)
	}
	// The runs may lie in several regions.
	for i := range s.count {
		for offset, left := s.offset+i*s.stride, s.size; left > 0; {
			base, room := ch.memoryAt(offset)
			if room == 0 {
				return fault.New(fault.Range, "rank %d reached %d bytes at displacement %d (byte %#x) of rank %d, which has attached nothing there",
					ch.rank, left, offset/ch.own().unit, offset, ch.Window.rank)
			}
			n := min(left, room)
			ch.dispatcher.spans = append(ch.dispatcher.spans, span{base, n, 1, 0})
			offset, left = offset+n, left-n
		}
	}
	return nil
}

// memoryAt returns this rank's memory at an offset of the window, and how much of it follows.
func (w *Window) memoryAt(offset int) (unsafe.Pointer, int) {
	if w.flavor == Dynamic {
		return w.regions.find(offset)
	}
	if own := w.own(); uint(offset) < uint(own.size) {
		return unsafe.Add(own.base, offset), own.size - offset
	}
	return nil, 0
}

// execute carries out the command that resolve has just accepted.
func (ch *channel) execute(r *command, result []byte) {
	s := ch.dispatcher
	switch r.kind {
	case putFrame:
		s.copySpans(r.operands, true)
		return
	case getFrame:
		s.copySpans(result, false)
		return
	default:
	}
	c, first := ch.own().sync, s.spans[0]
	c.lockAccumulate()
	defer c.unlockAccumulate()
	target, scattered := bytesAt(first.base, first.size), first.size < r.length
	if scattered {
		s.packed = slices.Grow(s.packed[:0], r.length)[:r.length]
		target = s.packed
		s.copySpans(target, false)
	}
	if r.kind == swapFrame {
		swap(unsafe.Pointer(&target[0]), unsafe.Pointer(&r.operands[0]), unsafe.Pointer(&r.operands[r.length]), unsafe.Pointer(&result[0]), r.length)
	} else if s.operation.combine(target, r.operands, result); s.operation.code == op.NoOp {
		return
	}
	if scattered {
		s.copySpans(target, true)
	}
}

func (s *dispatcher) copySpans(packed []byte, write bool) {
	for _, p := range s.spans {
		for i := range p.count {
			if run := bytesAt(unsafe.Add(p.base, i*p.stride), p.size); write {
				cacheline.Copy(run, packed[:p.size])
			} else {
				cacheline.Copy(packed[:p.size], run)
			}
			packed = packed[p.size:]
		}
	}
}
