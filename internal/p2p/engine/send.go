package engine

import (
	"cmp"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A Mode says when a send may finish.
type Mode = request.Flags

// The modes of sending.
const (
	Standard    Mode = 0                   // once the buffer is free
	Synchronous      = request.Synchronous // and a receive has matched it
)

// Send returns when the buffer may be used again.
func (e *Engine) Send(c *Context, buf datatype.Buffer, dest, tag int, mode Mode) error {
	if !c.canSend(dest, tag) {
		return e.checkOnly(c, dest, tag, false)
	}
	envelope := c.envelope(dest, tag)
	if e.core.Lock(); e.refuses(maxRecords) {
		return e.refusal()
	}
	q := e.core.Eager.Send(&envelope, buf, mode|request.Blocking)
	if q == 0 {
		e.core.Unlock()
		return nil
	}
	e.afterSend()
	_, err := e.wait(q, 0)
	if err != nil {
		e.abandon(buf)
	}
	e.core.Leave()
	return err
}

func (e *Engine) afterSend() {
	if e.core.Eager.NeedsCredit {
		e.core.ReadCredit()
	}
}

// Isend starts a send from memory that may be Go's. It never blocks, and copies only what leaves at once.
// It needs the runtime.
func (e *Engine) Isend(c *Context, buf datatype.Buffer, dest, tag int, mode Mode) (Request, error) {
	if !c.canSend(dest, tag) {
		return e.startNull(c, dest, tag, request.Send)
	}
	envelope := c.envelope(dest, tag)
	if e.core.Lock(); e.refuses(c.limit()) {
		return 0, e.refusal()
	}
	q := e.core.Eager.Send(&envelope, buf, mode)
	if q == 0 {
		q, _ = e.core.Requests.New(request.Send, request.Finished)
		e.core.Unlock()
		return q, nil
	}
	if q == request.SentAtOnce {
		q, _ = e.core.Requests.New(request.Send, request.Finished)
	} else {
		e.core.Requests.Pin(q.Index(), e.core.Requests.At(q.Index()), buf.Base)
	}
	e.afterSend()
	e.core.LeaveStarted(buf.Len >= request.Large)
	return q, nil
}

// IsendForeign is Isend from memory that the collector does not manage, and so needs no pin.
// For a message that has left at once it returns request.SentAtOnce.
func (e *Engine) IsendForeign(c *Context, buf datatype.Buffer, dest, tag int, mode Mode) (Request, error) {
	if !c.canSend(dest, tag) {
		return e.startNull(c, dest, tag, request.Send)
	}
	envelope := c.envelope(dest, tag)
	if e.core.Lock(); e.refuses(c.limit()) {
		return 0, e.refusal()
	}
	q := e.core.Eager.Send(&envelope, buf, mode)
	if q == 0 {
		e.core.Unlock()
		return request.SentAtOnce, nil
	}
	e.afterSend()
	e.core.LeaveStarted(buf.Len >= request.Large)
	return q, nil
}

// Sendrecv sends and receives at the same time.
func (e *Engine) Sendrecv(c *Context, out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int) (Status, error) {
	if !c.canSend(dest, sendTag) {
		if err := c.Check(dest, sendTag, false); err != nil {
			return request.NoStatus(), err
		}
		return e.Recv(c, in, source, recvTag)
	}
	if !c.canReceive(source, recvTag) {
		if err := c.Check(source, recvTag, true); err != nil {
			return request.NoStatus(), err
		}
		return nullStatus(), e.Send(c, out, dest, sendTag, Standard)
	}
	envelope := c.envelope(dest, sendTag)
	if e.core.Lock(); e.refuses(maxRecords) {
		return request.NoStatus(), e.refusal()
	}
	// The send goes first, so that it travels while the receive is being posted. But a message to this rank
	// itself is copied only once if it finds its receive.
	var receive Request
	if int(envelope.Source) == e.Rank() {
		receive, _ = e.core.Eager.Receive(c.pattern(source, recvTag), in)
	}
	send := e.core.Eager.Send(&envelope, out, Standard)
	e.afterSend()
	var status Status
	var err error
	if receive == 0 {
		status, err = e.receive(c.pattern(source, recvTag), in)
	} else {
		status, err = e.awaitReceive(receive, in)
	}
	if send != 0 {
		err = e.awaitSendAfter(send, out, err)
	}
	e.core.Leave()
	return status, err
}

// awaitSendAfter is awaitSend for a call that may have an error already, which it then returns.
// The wait may make a newer one, and a direct call keeps only its latest from the collector.
func (e *Engine) awaitSendAfter(q Request, buf datatype.Buffer, err error) error {
	if err == nil {
		return e.awaitSend(q, buf)
	}
	return goruntime.NewError(func() error { return cmp.Or(err, e.awaitSend(q, buf)) })
}

func (e *Engine) awaitSend(q Request, buf datatype.Buffer) error {
	_, err := e.wait(q, 0)
	if e.core.Err != nil {
		e.abandon(buf)
	}
	return err
}

func nullStatus() Status { return Status{Source: ProcNull, Tag: AnyTag} }

// checkOnly is the whole of a call whose rank or tag is wrong, or whose rank is ProcNull.
func (e *Engine) checkOnly(c *Context, rank, tag int, receiving bool) error {
	if err := e.core.Enter(); err != nil {
		return err
	}
	e.core.Unlock()
	return c.Check(rank, tag, receiving)
}

// startNull is checkOnly for a call that makes a request.
func (e *Engine) startNull(c *Context, rank, tag int, kind request.Kind) (q Request, err error) {
	if err := e.admit(c.limit()); err != nil {
		return 0, err
	}
	if err = c.Check(rank, tag, kind != request.Send); err == nil {
		q = e.newNull(kind)
	}
	e.core.Unlock()
	return q, err
}

// newNull returns a finished request to or from ProcNull.
func (e *Engine) newNull(kind request.Kind) Request {
	q, r := e.core.Requests.New(kind, request.Finished)
	r.Rank, r.Tag, r.Size, r.Capacity = ProcNull, AnyTag, 0, 0
	return q
}
