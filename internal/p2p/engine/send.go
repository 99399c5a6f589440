package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A Mode says when a send may finish.
type Mode uint8

// The modes of sending.
const (
	Standard    Mode = iota // once the buffer is free
	Synchronous             // and a receive has matched it
)

// Send returns when the buffer may be used again.
func (e *Engine) Send(c *Context, buf datatype.Buffer, dest, tag int, mode Mode) error {
	if !c.plain(dest, tag) {
		return e.checkAlone(c, dest, tag, false)
	}
	key := c.envelope(dest, tag)
	if e.lock(); e.unusual() {
		return e.sendSlowly(c, key, buf, mode)
	}
	if mode == Standard && e.sendAtOnce(key, c.Rank, buf) {
		e.unlock()
		return nil
	}
	_, err := e.wait(e.startSend(key, c, buf, mode))
	e.leave()
	return err
}

// Isend starts a send. It never blocks, and copies only what leaves at once.
func (e *Engine) Isend(c *Context, buf datatype.Buffer, dest, tag int, mode Mode) (Request, error) {
	if !c.plain(dest, tag) {
		return e.startNull(c, dest, tag, kindSend)
	}
	key := c.envelope(dest, tag)
	if e.lock(); e.unusual() {
		return e.isendSlowly(c, key, buf, mode)
	}
	if mode == Standard && e.sendAtOnce(key, c.Rank, buf) {
		id, p := e.records.Get()
		r := (*record)(p)
		r.kind, r.stage, r.flags = kindSend, stageOver, finished
		q := e.handle(id, r)
		e.unlock()
		return q, nil
	}
	q := e.startSend(key, c, buf, mode)
	e.leaveWith(buf.Len >= worthWaking)
	return q, nil
}

// Sendrecv sends and receives at the same time.
func (e *Engine) Sendrecv(c *Context, out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int) (Status, error) {
	if !c.plain(dest, sendTag) {
		if err := c.Check(dest, sendTag, false); err != nil {
			return noStatus, err
		}
		return e.Recv(c, in, source, recvTag)
	}
	if !c.plain(source, recvTag) {
		if err := c.Check(source, recvTag, true); err != nil {
			return noStatus, err
		}
		if source == ProcNull {
			return nullStatus, e.Send(c, out, dest, sendTag, Standard)
		}
	}
	if e.lock(); e.unusual() {
		return e.sendrecvSlowly(c, c.envelope(dest, sendTag), out, c.pattern(source, recvTag), in)
	}
	// The send goes first, so that it travels while the receive is being posted.
	var send Request
	if key := c.envelope(dest, sendTag); !e.sendAtOnce(key, c.Rank, out) {
		send = e.startSend(key, c, out, Standard)
	}
	status, err := e.receive(c, c.pattern(source, recvTag), in)
	if send != 0 {
		if _, sendErr := e.wait(send); err == nil {
			err = sendErr
		}
	}
	e.leave()
	return status, err
}

// checkAlone is the whole of a call whose rank or tag is wrong, or whose rank is ProcNull.
func (e *Engine) checkAlone(c *Context, rank, tag int, receiving bool) error {
	if err := e.enter(); err != nil {
		return err
	}
	e.unlock()
	return c.Check(rank, tag, receiving)
}

// startNull is checkAlone for a call that makes a request.
func (e *Engine) startNull(c *Context, rank, tag int, k kind) (Request, error) {
	if err := e.admit(c.limit()); err != nil {
		return 0, err
	}
	defer e.unlock()
	if err := c.Check(rank, tag, k != kindSend); err != nil {
		return 0, err
	}
	id, r := e.newRecord(k, stageOver, finished)
	r.rank, r.Tag, r.size, r.capacity = ProcNull, AnyTag, 0, 0
	return e.handle(id, r), nil
}

// eagerPayload is credit.Wire's Payload for a message of n bytes.
func (e *Engine) eagerPayload(n int) int {
	if n > e.eagerLimit {
		return -1
	}
	return n
}

// sendAtOnce sends a standard message with no record, if it can go eagerly now.
func (e *Engine) sendAtOnce(key match.Key, rank int32, buf datatype.Buffer) bool {
	dest := key.Source
	if buf.Len > e.eagerLimit || e.peers[dest].notes.Head != 0 {
		return false
	}
	cost := int64(credit.EnvelopeCost)
	if buf.Len > transport.InlineSize || buf.Layout != nil || !e.flow.Account(dest).AdmitsShort() ||
		!e.transport.Post(dest, key.Context, key.Tag, rank, buf.Base, buf.Len) {
		var form credit.Form
		if form, cost = e.flow.Account(dest).Admit(buf.Len); form != credit.Eager || !e.emitEager(key, rank, buf, 0, 0) {
			return false
		}
	}
	e.flow.Account(dest).Spend(cost)
	e.stats.Eager.add(int64(buf.Len))
	return true
}

func (e *Engine) startSend(key match.Key, c *Context, buf datatype.Buffer, mode Mode) Request {
	id, r := e.newRecord(kindSend, stageQueued, 0)
	if mode == Synchronous {
		r.flags = synchronous
	}
	r.Key, r.rank, r.size, *r.ownContext() = key, c.Rank, int64(buf.Len), c.ID
	e.setBuffer(id, r, buf)
	q := e.handle(id, r)
	e.pending++
	if e.network != nil && mode == Standard && e.sendWhole(id, r) {
		return q
	}
	dest := key.Source
	form, cost := e.flow.Account(dest).Admit(e.eagerPayload(buf.Len))
	leads := form == credit.Envelope && e.prepareLead(id, r)
	if form != 0 && e.emit(id, r, form) {
		e.flow.Account(dest).Spend(cost)
		e.settle(id, r, form)
		if leads {
			e.sendLead(id, r)
		}
		return q
	}
	first := !e.flow.Backlogged(dest)
	e.flow.Queue(id)
	e.noteStarving(dest)
	// A program that only sends reads no frames, and the credit that it lacks may be among them.
	if e.queued++; first || e.queued%framesInTurn == 0 {
		e.readFrames()
		if e.queued%(framesInTurn*uint(1+len(e.blocked))) == 0 {
			e.flush(len(e.blocked))
		}
	}
	return q
}

// settle follows the departure of a message, or its withdrawal when form is zero.
func (e *Engine) settle(id slab.ID, r *record, form credit.Form) {
	if e.observer != nil {
		e.traceSend(id, r, form)
	}
	if form&credit.Eager != 0 {
		e.stats.Eager.add(r.size)
	}
	switch {
	case form == 0:
		r.flags |= cancelled
		e.conclude(id, r)
	case form&credit.Eager != 0 && r.flags&synchronous == 0:
		e.conclude(id, r)
	default:
		r.stage, r.address = stageSent, 0
		e.announced++
	}
}

// endSend concludes a send that its receiver knew of.
func (e *Engine) endSend(id slab.ID, r *record) {
	if r.stage == stageCopying {
		e.copying.Remove(&e.records, match.Order, &r.Node)
	}
	e.announced--
	e.concealSend(id)
	e.conclude(id, r)
}

func (e *Engine) cancelSend(id slab.ID, r *record) {
	peer := r.Source
	switch {
	case r.stage == stageQueued:
		r.flags |= asked
		e.flow.Withdraw(id)
		e.noteStarving(peer)
	case r.stage == stageSent && r.flags&asked == 0:
		r.flags |= asked
		e.tellPeer(peer, &note{kind: frameRetract, id: id, urgent: true})
	}
}
