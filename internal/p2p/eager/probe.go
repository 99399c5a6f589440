package eager

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Probe finds the message that a receive would get, here or in its sender's backlog.
func (p *Protocol) Probe(pattern match.Key) (match.Key, request.Status, bool) {
	if message := p.Flow.FindUnexpected(pattern); message != 0 {
		m := p.unexpectedAt(message)
		return m.Key, request.Status{Source: int(m.rank), Tag: int(m.Tag), Bytes: int(m.size)}, true
	}
	if s, ok := p.Flow.Probe(pattern); ok {
		return s.Key, request.Status{Source: int(s.Rank), Tag: int(s.Tag), Bytes: int(s.Size)}, true
	}
	return pattern, request.NoStatus(), false
}

// StartMatchedProbe is Receive with no buffer. The request finishes when a message has been set aside for it.
func (p *Protocol) StartMatchedProbe(pattern match.Key) (request.Handle, *request.Record) {
	q, r := p.requests.New(request.Matched, 0)
	p.requests.Start(r)
	if message := p.Flow.FindUnexpected(pattern); message != 0 {
		p.takeUnexpected(message)
		p.setAside(q.Index(), r, message)
	} else {
		r.Key = pattern
		p.Flow.Post(q.Index(), &r.Node)
	}
	return q, r
}

func (p *Protocol) setAside(id slab.ID, r *request.Record, message slab.ID) {
	m := p.unexpectedAt(message)
	m.probed = true
	p.probed.Push(&p.requests.Pool, match.Order, message, &m.Node)
	r.Stage, r.Remote = request.Probed, message
	r.Key, r.Rank, r.Size = m.Key, m.rank, m.size
	p.requests.Finish(id, r)
}

// ReceiveMatched turns a matched probe into a receive, with a new handle.
func (p *Protocol) ReceiveMatched(id slab.ID, r *request.Record, buf datatype.Buffer) request.Handle {
	r.Kind = request.Receive
	r.Flags |= request.Promised
	q := p.requests.Rename(id, r)
	p.requests.SetBuffer(id, r, buf)
	if r.Stage == request.Probed {
		r.Flags &^= request.Finished
		p.probed.Remove(&p.requests.Pool, match.Order, &p.unexpectedAt(r.Remote).Node)
		p.deliverUnexpected(id, r, r.Remote)
	}
	return q
}
