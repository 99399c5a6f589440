package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/eager"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A persistent request is inactive until Start makes an ordinary one, and then stands for that until it is completed.

// SendInit returns a persistent send. It needs the runtime.
func (e *Engine) SendInit(c *Context, buf datatype.Buffer, dest, tag int, mode Mode) (Request, error) {
	var envelope eager.Envelope
	if envelope.Rank = ProcNull; c.canSend(dest, tag) {
		envelope = c.envelope(dest, tag)
	} else if err := c.Check(dest, tag, false); err != nil {
		return 0, err
	}
	return e.prepare(request.PersistentSend, mode, envelope, buf)
}

// RecvInit returns a persistent receive. It needs the runtime.
func (e *Engine) RecvInit(c *Context, buf datatype.Buffer, source, tag int) (Request, error) {
	var envelope eager.Envelope
	if envelope.Rank = ProcNull; c.canReceive(source, tag) {
		envelope = eager.Envelope{Key: c.pattern(source, tag)}
	} else if err := c.Check(source, tag, true); err != nil {
		return 0, err
	}
	return e.prepare(request.PersistentReceive, 0, envelope, buf)
}

func (e *Engine) prepare(kind request.Kind, mode Mode, envelope eager.Envelope, buf datatype.Buffer) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	defer e.core.Unlock()
	q, r := e.core.Requests.New(kind, mode)
	r.Key, r.Rank, r.OwnContext, *r.Current() = envelope.Key, envelope.Rank, envelope.OwnContext, 0
	e.core.Requests.SetBuffer(q.Index(), r, buf)
	e.core.Requests.Pin(q.Index(), r, buf.Base)
	return q, nil
}

// Persistent returns any other. Each Start calls start, with no lock held. It needs the runtime.
func (e *Engine) Persistent(start func() (Request, error)) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	defer e.core.Unlock()
	q, r, o := e.core.Requests.NewOperation(request.Persistent)
	o.Restart, *r.Current() = start, 0
	return q, nil
}

// PersistentContinuation is Persistent for a continuation, whose start needs no runtime.
func (e *Engine) PersistentContinuation(context uint32, then *Continuation) (Request, error) {
	if err := e.admit(MaxRequests); err != nil {
		return 0, err
	}
	defer e.core.Unlock()
	q, r, o := e.core.Requests.NewOperation(request.Persistent)
	o.Continuation, r.OwnContext, *r.Current() = then, context, 0
	return q, nil
}

// IsPersistent reports whether a request is one, and is not freed.
func (e *Engine) IsPersistent(q Request) bool {
	e.core.Lock()
	r := e.core.Requests.Lookup(q)
	is := r != nil && r.Kind.IsPersistent()
	e.core.Unlock()
	return is
}

var (
	errNotPersistent = fault.New(fault.Request, "only a persistent request can be started")
	errActive        = fault.New(fault.Request, "the persistent request is active; complete it before starting it again")
)

// Start makes a persistent request active.
func (e *Engine) Start(q Request) error {
	_, err := e.StartAll([]Request{q})
	return err
}

// StartAll stops at the first that fails, and returns how many it started.
func (e *Engine) StartAll(requests []Request) (started int, err error) {
	if e.core.Lock(); e.core.Err != nil {
		return 0, e.refusal()
	}
	large := false
	for ; started < len(requests); started++ {
		q := requests[started]
		switch r := e.core.Requests.Lookup(q); {
		case r == nil && q != 0:
			err = request.ErrStale
		case r == nil || !r.Kind.IsPersistent():
			err = errNotPersistent
		case *r.Current() != 0 || r.Flags&request.Starting != 0:
			err = errActive
		case r.Kind == request.Persistent:
			err = e.restart(q, r)
		case e.core.Requests.Pool.Live() >= MaxRequests:
			err = errLimit
		default:
			*r.Current() = e.startPrepared(q, r)
			large = large || r.Capacity >= request.Large
		}
		if err != nil {
			break
		}
	}
	e.core.LeaveStarted(large)
	return started, err
}

func (e *Engine) startPrepared(persistent Request, r *request.Record) (q Request) {
	switch buf := e.core.Requests.Buffer(persistent.Index(), r); {
	case r.Kind == request.PersistentReceive && r.Rank == ProcNull:
		q = e.newNull(request.Receive)
	case r.Kind == request.PersistentReceive:
		q, _ = e.startReceive(r.Key, buf)
	case r.Rank != ProcNull:
		q = e.core.Eager.Send(&eager.Envelope{Key: r.Key, Rank: r.Rank, OwnContext: r.OwnContext}, buf, r.Flags&Synchronous)
		e.afterSend()
	}
	if q == 0 {
		return request.SentAtOnce
	}
	return q
}

func (e *Engine) restart(q Request, r *request.Record) error {
	if then := e.core.Requests.Operation(q.Index()).Continuation; then != nil {
		*r.Current() = e.core.Tasks.Begin(r.OwnContext, then)
		return nil
	}
	return goruntime.NewError(func() error {
		requests := &e.core.Requests
		start := requests.Operation(q.Index()).Restart
		r.Flags |= request.Starting
		e.core.Leave()
		current, err := start()
		e.core.Lock()
		if requests.Lookup(q) != nil {
			r.Flags &^= request.Starting
			*r.Current() = current
		} else if orphan := requests.Lookup(current); orphan != nil {
			requests.Release(current.Index(), orphan)
		}
		return err
	})
}
