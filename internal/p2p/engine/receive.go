package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/eager"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Recv returns when a matching message is in the buffer.
func (e *Engine) Recv(c *Context, buf datatype.Buffer, source, tag int) (Status, error) {
	if !c.canReceive(source, tag) {
		return nullStatus(), e.checkOnly(c, source, tag, true)
	}
	if e.core.Lock(); e.refuses(maxRecords) {
		return request.NoStatus(), e.refusal()
	}
	status, err := e.receive(c.pattern(source, tag), buf)
	e.core.Leave()
	return status, err
}

func (e *Engine) receive(pattern match.Key, buf datatype.Buffer) (status Status, err error) {
	goruntime.Inline(func() {
		if err = e.core.TurnForFrame(buf.Len); err != nil {
			status = request.NoStatus()
			return
		}
		// A message that may come in parts needs a request, which is best made while it is still on its way.
		var received bool
		if buf.Len < eager.ShortestSplit {
			status, received = e.core.ReceiveAtOnce(pattern, buf)
		}
		if !received {
			status, err = e.postAndWait(pattern, buf)
		}
	})
	return status, err
}

func (e *Engine) postAndWait(pattern match.Key, buf datatype.Buffer) (Status, error) {
	q, _ := e.core.Eager.Receive(pattern, buf)
	return e.awaitReceive(q, buf)
}

func (e *Engine) awaitReceive(q Request, buf datatype.Buffer) (Status, error) {
	status, err := e.wait(q, 0)
	if e.core.Err != nil {
		e.abandon(buf)
	}
	return status, err
}

// Irecv starts a receive into memory that may be Go's. It needs the runtime.
func (e *Engine) Irecv(c *Context, buf datatype.Buffer, source, tag int) (Request, error) {
	if !c.canReceive(source, tag) {
		return e.startNull(c, source, tag, request.Receive)
	}
	if e.core.Lock(); e.refuses(c.limit()) {
		return 0, e.refusal()
	}
	q, r := e.startReceive(c.pattern(source, tag), buf)
	e.core.Requests.Pin(q.Index(), r, buf.Base)
	e.core.LeaveStarted(buf.Len >= request.Large)
	return q, nil
}

// IrecvForeign is Irecv into memory that the collector does not manage, and so needs no pin.
func (e *Engine) IrecvForeign(c *Context, buf datatype.Buffer, source, tag int) (Request, error) {
	if !c.canReceive(source, tag) {
		return e.startNull(c, source, tag, request.Receive)
	}
	if e.core.Lock(); e.refuses(c.limit()) {
		return 0, e.refusal()
	}
	q, _ := e.startReceive(c.pattern(source, tag), buf)
	e.core.LeaveStarted(buf.Len >= request.Large)
	return q, nil
}

// startReceive is for one that the program may leave alone for long.
func (e *Engine) startReceive(pattern match.Key, buf datatype.Buffer) (q Request, r *request.Record) {
	goruntime.Inline(func() {
		if buf.Len < request.Large {
			q, r = e.core.Eager.Receive(pattern, buf)
		} else {
			q, r = e.startLargeReceive(pattern, buf)
		}
	})
	return q, r
}

func (e *Engine) startLargeReceive(pattern match.Key, buf datatype.Buffer) (Request, *request.Record) {
	e.core.Rendezvous.Unattended = e.core.Computes()
	q, r := e.core.Eager.Receive(pattern, buf)
	e.core.Rendezvous.Unattended = false
	return q, r
}

// Probe blocks until a message matches, and leaves it to be received.
func (e *Engine) Probe(c *Context, source, tag int) (Status, error) {
	if !c.canReceive(source, tag) {
		return nullStatus(), e.checkOnly(c, source, tag, true)
	}
	if err := e.core.Enter(); err != nil {
		return request.NoStatus(), err
	}
	g, status := progress.Goal{Probing: true, Pattern: c.pattern(source, tag)}, request.NoStatus()
	err := e.core.Block(&g)
	if err == nil {
		_, status, _ = e.core.Eager.Probe(g.Pattern)
	}
	e.core.Leave()
	return status, err
}

// Iprobe is Probe that does not block.
func (e *Engine) Iprobe(c *Context, source, tag int) (Status, bool, error) {
	if !c.canReceive(source, tag) {
		err := e.checkOnly(c, source, tag, true)
		return nullStatus(), err == nil, err
	}
	if e.core.Lock(); e.core.Err != nil {
		return request.NoStatus(), false, e.refusal()
	}
	if pattern := c.pattern(source, tag); e.mayFind(pattern) {
		_, status, found := e.core.Eager.Probe(pattern)
		e.leaveTest(found)
		return status, found, nil
	}
	e.core.LeaveEmptyHanded()
	return request.NoStatus(), false, nil
}

// mayFind takes a step for a probe, and reports whether there is any message to look at.
func (e *Engine) mayFind(pattern match.Key) bool {
	// With a message in hand, reading more would only move them from the ring into the budget.
	if e.core.Eager.Flow.FindUnexpected(pattern) != 0 {
		return true
	}
	e.core.Step()
	return !e.core.Eager.Flow.Calm()
}

func (e *Engine) leaveTest(found bool) {
	if found {
		e.core.Leave()
	} else {
		e.core.LeaveEmptyHanded()
	}
}

// A Message is the handle from a matched probe. It lies in the same space as requests, and zero is none.
type Message uint64

// Mprobe blocks until a message matches, and sets it aside for Imrecv.
func (e *Engine) Mprobe(c *Context, source, tag int) (Message, Status, error) {
	if !c.canReceive(source, tag) {
		q, err := e.startNull(c, source, tag, request.Matched)
		return Message(q), nullStatus(), err
	}
	if err := e.admit(maxRecords); err != nil {
		return 0, request.NoStatus(), err
	}
	q, r := e.core.Eager.StartMatchedProbe(c.pattern(source, tag))
	err := e.core.Block(&progress.Goal{Requests: []Request{q}})
	status := r.Status()
	if e.core.Leave(); err != nil {
		return 0, request.NoStatus(), err
	}
	return Message(q), status, nil
}

// Improbe is Mprobe that does not block. It returns no Message when none matches.
func (e *Engine) Improbe(c *Context, source, tag int) (Message, Status, error) {
	if !c.canReceive(source, tag) {
		return e.Mprobe(c, source, tag)
	}
	if err := e.admit(maxRecords); err != nil {
		return 0, request.NoStatus(), err
	}
	var q Request
	pattern := c.pattern(source, tag)
	e.mayFind(pattern)
	key, status, found := e.core.Eager.Probe(pattern)
	if found {
		// If the message is still at its sender, the handle is a posted receive that is sure to get it.
		q, _ = e.core.Eager.StartMatchedProbe(key)
	}
	e.leaveTest(found)
	return Message(q), status, nil
}

// Imrecv starts to receive a message from a matched probe, whose handle it uses up. It needs the runtime.
func (e *Engine) Imrecv(m Message, buf datatype.Buffer) (Request, error) {
	if err := e.core.Enter(); err != nil {
		return 0, err
	}
	id, r := Request(m).Index(), e.core.Requests.Lookup(Request(m))
	if r == nil || r.Kind != request.Matched {
		e.core.Unlock()
		return 0, fault.New(fault.Request, "the message was already received; each matched probe allows one receive")
	}
	q := e.core.Eager.ReceiveMatched(id, r, buf)
	e.core.Requests.Pin(id, r, buf.Base)
	e.core.LeaveStarted(buf.Len >= request.Large)
	return q, nil
}
