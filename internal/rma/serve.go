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

// serving is the target's side of a link. Puts and accumulates take effect as they arrive. Answers keep their
// order, so one that has to wait, for room or for a lock, holds up the later ones in the backlog.
type serving struct {
	backlog fifo[debt]
	held    int   // bytes in the backlog
	refused error // of a put or accumulate, until the next flush
	lock    epoch // that the origin holds
	queued  bool  // it has a ticket whose turn has not come
}

// A debt is a request that is owed an answer.
type debt struct {
	request
	err    error
	result []byte // of a fetch that took effect before there was room to answer
	lent   []byte // what a borrowFrame asks for
	ticket bool   // the lock was asked for
}

func (l *link) serve(h *transport.Header, payload []byte) {
	r, err := decode(h, payload, l.frame)
	if err == nil && r.kind.hasPlace() {
		err = l.checkEpoch(&r)
	}
	switch {
	case r.kind == postFrame:
		l.posts.Add(1)
	case r.kind == lendFrame || r.kind == borrowFrame:
		l.servePull(r, payload)
	case r.kind.hasAnswer():
		l.owe(&debt{request: r, err: err})
	case r.kind.writes():
		if err == nil {
			err = l.locate(&r)
		}
		if err == nil {
			l.carryOut(&r, nil)
		} else if l.refused == nil {
			l.refused = err
		}
		if h.Flags&thenFlush != 0 {
			l.owe(&debt{request: request{kind: flushFrame}})
		}
	}
}

func (l *link) owe(d *debt) {
	if l.backlog.len > 0 || !l.answer(d) {
		l.postpone(d)
	}
}

func (l *link) checkEpoch(r *request) error {
	origin, open := &l.targets[l.rank], false
	switch r.epoch {
	case fenceEpoch:
		open = l.fenced.Load()
	case startEpoch:
		open = origin.exposed.Load()
	case promisedLock:
		open = true
	case sharedLock, exclusiveLock:
		open = l.lock == r.epoch || origin.control != nil && l.own().control.locked() // a mate locks for itself
	default:
	}
	if !open {
		return fault.New(fault.Epoch, "rank %d has no epoch open for rank %d, which accessed %d bytes", l.Window.rank, l.rank, r.length)
	}
	return nil
}

// postpone keeps a debt, and nothing that points into its frame.
func (l *link) postpone(d *debt) {
	if l.backlog.len >= mostAwaited || l.held >= mostOwed {
		l.refused = errMalformed("the number of requests that await answers", l.backlog.len+1)
		return
	}
	if d.err == nil && (d.kind == fetchFrame || d.kind == swapFrame) {
		// It must come before the origin's later accumulates.
		if d.err = l.locate(&d.request); d.err == nil {
			d.result = make([]byte, d.length)
			l.carryOut(&d.request, d.result)
		}
	}
	if d.operands = nil; d.kind == getFrame && d.err == nil {
		d.where = slices.Clone(d.where)
	} else {
		d.where = nil
	}
	l.held += len(d.where) + len(d.result)
	l.service.mostHeld = max(l.service.mostHeld, l.held)
	l.backlog.push(d)
}

func (l *link) answerBacklog() {
	for l.backlog.len > 0 {
		d := l.backlog.front()
		if !l.answer(d) {
			return
		}
		l.held -= len(d.where) + len(d.result)
		l.backlog.pop()
	}
}

// answer carries out a request and replies, or else reports that it has to wait. It may be called again then.
func (l *link) answer(d *debt) bool {
	n := d.length
	switch d.kind {
	case getFrame, fetchFrame, swapFrame:
		if d.err == nil && d.result == nil {
			d.err = l.locate(&d.request)
		}
	case lockFrame, tryLockFrame:
		if n = int(flag(d.kind == tryLockFrame)); !l.takeLock(d) {
			return false
		}
	case borrowFrame:
		n = engine.TicketSize
	default:
		if l.asTarget > 0 {
			return false
		}
		l.synchronize(d)
	}
	if d.err != nil {
		return l.refuse(d.err)
	}
	h, payload := l.reserve(replyFrame, noEpoch, n)
	switch {
	case h == nil:
		return false
	case d.result != nil:
		copy(payload, d.result)
	case d.kind == tryLockFrame:
		payload[0] = flag(l.lock != noEpoch)
	case d.kind == borrowFrame:
		l.lend(d, payload)
	case n > 0:
		l.carryOut(&d.request, payload)
	}
	l.service.port.Publish(n >= shortCopy || d.kind == borrowFrame) // so that a long Get goes on while its origin computes
	l.service.port.Stay(d.kind == lockFrame)
	return true
}

// synchronize takes effect once, since it leaves the request a plain flush.
func (l *link) synchronize(d *debt) {
	own := l.own().control
	switch {
	case d.kind == completeFrame && l.targets[l.rank].exposed.Load():
		own.completes.Add(1)
	case d.kind == completeFrame:
		d.err = fault.New(fault.Epoch, "rank %d has not posted for rank %d", l.Window.rank, l.rank)
	case d.kind == unlockFrame && l.lock == noEpoch:
		d.err = fault.New(fault.Epoch, "rank %d holds no lock on rank %d", l.rank, l.Window.rank)
	case d.kind == unlockFrame:
		if own.release(l.lock) {
			l.engine.Wake(l.mates...)
		}
		l.lock = noEpoch
	}
	if d.kind = flushFrame; d.err == nil {
		d.err, l.refused = l.refused, nil
	}
}

// takeLock reports whether the request can be answered.
func (l *link) takeLock(d *debt) bool {
	switch {
	case d.ticket || d.err != nil:
		return !l.queued
	case l.lock != noEpoch || d.epoch != sharedLock && d.epoch != exclusiveLock:
		d.err = fault.New(fault.Epoch, "rank %d asked rank %d for a lock that it cannot have", l.rank, l.Window.rank)
		return true
	}
	d.ticket = true
	t, taken := l.own().control.queue(d.epoch, d.kind == tryLockFrame)
	if !taken {
		return true
	}
	if l.queued = !t.due(); l.queued {
		l.service.port.StartTask(&grant{link: l, ticket: t, kind: d.epoch})
	} else {
		l.lock = d.epoch
	}
	return !l.queued
}

// A grant waits for a ticket's turn on behalf of an origin on another host.
type grant struct {
	link    *link
	ticket  ticket
	kind    epoch
	watched engine.Request
}

// Advance implements engine.Task. It fails only when the engine has, and then nobody waits for the answer.
func (g *grant) Advance() (engine.Request, engine.Result) {
	l := g.link
	if g.watched == 0 {
		g.watched, _ = l.engine.Watch(g.ticket.word, g.ticket.turn, l.group.Members())
		return g.watched, engine.Result{}
	}
	if l.wait(g.watched, nil) == nil && l.service.port.Enter() == nil {
		if l.queued, l.lock = false, g.kind; !l.closed {
			l.answerBacklog()
		}
		l.service.port.Leave(false)
	}
	return 0, engine.Result{}
}

func (l *link) refuse(err error) bool {
	text := err.Error()
	h, payload := l.reserve(refusalFrame, noEpoch, min(len(text), l.frame))
	if h == nil {
		return false
	}
	h.Tag = int32(slices.IndexFunc(refusals[:], func(class fault.Class) bool { return errors.Is(err, class) }))
	copy(payload, text)
	l.service.port.Publish(false)
	return true
}

// A piece is a stripe of this rank's memory that has been checked.
type piece struct {
	base                unsafe.Pointer
	size, count, stride int
}

// locate checks all of a request, and leaves its memory in the service's pieces.
func (l *link) locate(r *request) error {
	s := l.service
	s.pieces = s.pieces[:0]
	if r.kind == accumulateFrame || r.kind == fetchFrame {
		o, err := l.operationOf(r.operation)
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
			err = l.locateStripe(stripe)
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

func (l *link) locateStripe(s stripe) error {
	last := (s.count - 1) * s.stride
	lower, upper := s.offset+min(last, 0), s.offset+max(last, 0)+s.size
	if base, room := l.memoryAt(lower); room >= upper-lower {
		l.service.pieces = append(l.service.pieces, piece{unsafe.Add(base, s.offset-lower), s.size, s.count, s.stride})
		return nil
	}
	if l.flavor != Dynamic {
		return fault.New(fault.Range, "rank %d reached bytes %d to %d of rank %d, which has %d", l.rank, lower, upper-1, l.Window.rank, l.own().size)
	}
	// The runs may lie in several regions.
	for i := range s.count {
		for offset, left := s.offset+i*s.stride, s.size; left > 0; {
			base, room := l.memoryAt(offset)
			if room == 0 {
				return fault.New(fault.Range, "rank %d reached %d bytes at displacement %d (byte %#x) of rank %d, which has attached nothing there",
					l.rank, left, offset/l.own().unit, offset, l.Window.rank)
			}
			n := min(left, room)
			l.service.pieces = append(l.service.pieces, piece{base, n, 1, 0})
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

// carryOut follows locate.
func (l *link) carryOut(r *request, result []byte) {
	s := l.service
	switch r.kind {
	case putFrame:
		s.copyPieces(r.operands, true)
		return
	case getFrame:
		s.copyPieces(result, false)
		return
	default:
	}
	c, first := l.own().control, s.pieces[0]
	c.enter()
	defer c.leave()
	target, scattered := unsafe.Slice((*byte)(first.base), first.size), first.size < r.length
	if scattered {
		s.packed = slices.Grow(s.packed[:0], r.length)[:r.length]
		target = s.packed
		s.copyPieces(target, false)
	}
	if r.kind == swapFrame {
		swap(target, r.operands[:r.length], r.operands[r.length:], result)
	} else if s.operation.combine(target, r.operands, result); s.operation.code == op.NoOp {
		return
	}
	if scattered {
		s.copyPieces(target, true)
	}
}

func (s *service) copyPieces(packed []byte, write bool) {
	for _, p := range s.pieces {
		for i := range p.count {
			if run := unsafe.Slice((*byte)(unsafe.Add(p.base, i*p.stride)), p.size); write {
				cacheline.Copy(run, packed[:p.size])
			} else {
				cacheline.Copy(packed[:p.size], run)
			}
			packed = packed[p.size:]
		}
	}
}
