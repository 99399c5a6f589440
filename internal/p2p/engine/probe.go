package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A Message is the handle from a matched probe. It lies in the same space as requests, and zero is none.
type Message uint64

// Probe blocks until a message matches, and leaves it to be received.
func (e *Engine) Probe(c *Context, source, tag int) (Status, error) {
	if c.voids(source, tag) {
		return nullStatus, e.checkAlone(c, source, tag, true)
	}
	if err := e.enter(); err != nil {
		return noStatus, err
	}
	defer e.leave()
	g := goal{probing: true, pattern: c.pattern(source, tag), sources: c.Peers}
	if err := e.block(&g); err != nil {
		return noStatus, err
	}
	_, status, _ := e.look(g.pattern)
	return status, nil
}

// Iprobe is Probe that does not block.
func (e *Engine) Iprobe(c *Context, source, tag int) (Status, bool, error) {
	if c.voids(source, tag) {
		err := e.checkAlone(c, source, tag, true)
		return nullStatus, err == nil, err
	}
	if err := e.enter(); err != nil {
		return noStatus, false, err
	}
	_, status, found := e.pollFor(c.pattern(source, tag))
	e.leavePoll(found)
	return status, found, nil
}

func (e *Engine) pollFor(pattern match.Key) (match.Key, Status, bool) {
	// With a message in hand, reading more would only move them from the ring into the budget.
	if e.flow.FindUnexpected(pattern) == 0 {
		e.step()
	}
	return e.look(pattern)
}

// look finds the message that a receive would get, here or at its sender.
func (e *Engine) look(pattern match.Key) (match.Key, Status, bool) {
	if message := e.flow.FindUnexpected(pattern); message != 0 {
		m := e.at(message)
		return m.Key, m.status(), true
	}
	if s, ok := e.flow.Probe(pattern); ok {
		return s.Key, Status{Source: int(s.Rank), Tag: int(s.Tag), Bytes: int(s.Size)}, true
	}
	return pattern, noStatus, false
}

func (r *record) status() Status {
	return Status{Source: int(r.rank), Tag: int(r.Tag), Bytes: int(r.size)}
}

// Mprobe blocks until a message matches, and sets it aside for Imrecv.
func (e *Engine) Mprobe(c *Context, source, tag int) (Message, Status, error) {
	if c.voids(source, tag) {
		q, err := e.startNull(c, source, tag, kindMatched)
		return Message(q), nullStatus, err
	}
	if err := e.admit(maxRecords); err != nil {
		return 0, noStatus, err
	}
	defer e.leave()
	q, r := e.startMatched(c, c.pattern(source, tag))
	if err := e.block(&goal{requests: []Request{q}}); err != nil {
		return 0, noStatus, err
	}
	return Message(q), r.status(), nil
}

// Improbe is Mprobe that does not block. It returns no Message when none matches.
func (e *Engine) Improbe(c *Context, source, tag int) (Message, Status, error) {
	if c.voids(source, tag) {
		return e.Mprobe(c, source, tag)
	}
	if err := e.admit(maxRecords); err != nil {
		return 0, noStatus, err
	}
	var q Request
	key, status, found := e.pollFor(c.pattern(source, tag))
	if found {
		// If the message is still at its sender, the handle is a posted receive that is sure to get it.
		q, _ = e.startMatched(c, key)
	}
	e.leavePoll(found)
	return Message(q), status, nil
}

func (e *Engine) startMatched(c *Context, pattern match.Key) (Request, *record) {
	id, r := e.newRecord(kindMatched, stageQueued, 0)
	e.pending++
	if message := e.flow.FindUnexpected(pattern); message != 0 {
		e.unhold(message)
		e.claim(r, message)
	} else {
		e.post(id, r, c, pattern)
	}
	return e.handle(id, r), r
}

// claim gives a stored message to a matched probe.
func (e *Engine) claim(r *record, message slab.ID) {
	m := e.at(message)
	m.stage = stageClaimed
	e.claimed.Push(&e.records, match.Order, message, &m.Node)
	r.stage, r.remote = stageClaimed, message
	r.Key, r.rank, r.size = m.Key, m.rank, m.size
	e.finish(r)
}

// Imrecv starts to receive a message from a matched probe, whose handle it uses up.
func (e *Engine) Imrecv(m Message, buf datatype.Buffer) (Request, error) {
	if err := e.enter(); err != nil {
		return 0, err
	}
	id, r := Request(m).Index(), e.lookup(Request(m))
	if r == nil || r.kind != kindMatched {
		e.unlock()
		return 0, fault.New(fault.Request, "the message was already received; each matched probe allows one receive")
	}
	r.kind, r.flags = kindReceive, r.flags|asked
	q := e.handle(id, r)
	e.setBuffer(id, r, buf)
	if r.stage == stageClaimed {
		r.flags &^= finished
		e.claimed.Remove(&e.records, match.Order, &e.at(r.remote).Node)
		e.deliverHeld(id, r, r.remote)
	}
	e.leaveWith(buf.Len >= worthWaking)
	return q, nil
}
