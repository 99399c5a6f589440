package rendezvous

import (
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A loan is a rendezvous with no matching. An active message carries its envelope, and the bytes then move as those
// of any message do. All here needs the runtime.

// HasRDMA reports whether a peer's bytes can be pulled, whatever this rank's settings say.
func (p *Protocol) HasRDMA(other peer.ID) bool {
	_, rdma := p.out.Router.Network.(transport.RDMA)
	return rdma && p.out.Router.Remote(other)
}

// Lend fills in an envelope of outbox.BodySize bytes, which the peer must pass to Borrow. It may come between
// Reserve and Publish. The bytes are free again when done is called, under the lock.
func (p *Protocol) Lend(to peer.ID, bytes, envelope []byte, done func()) {
	id, r := p.newLoan(to, bytes, done)
	p.Sending++
	b := outbox.Body{Size: r.Size, Address: r.Address(), Record: id}
	p.registerEarly(id, r, &b)
	copy(envelope, b.Bytes())
}

// Borrow fills bytes with the start of what a peer has lent, and then calls done. With no bytes, it declines.
func (p *Protocol) Borrow(from peer.ID, bytes, envelope []byte, done func()) {
	b := outbox.ReadBody(envelope)
	id, r := p.newLoan(from, bytes, done)
	r.Remote, r.Size = b.Record, b.Size
	p.Fetch(id, r, &b, false)
}

func (p *Protocol) newLoan(other peer.ID, bytes []byte, done func()) (slab.ID, *request.Record) {
	q, r := p.requests.New(request.Loan, 0)
	id, buf := q.Index(), datatype.Bytes(bytes)
	p.requests.Start(r)
	p.requests.SetBuffer(id, r, buf)
	p.requests.Pin(id, r, buf.Base)
	r.Stage, r.Source, r.Size, r.Transfer, r.Notify = request.Staging, other, r.Capacity, 0, request.NotifyLoan
	p.requests.Release(id, r)
	if p.loans == nil {
		p.loans = map[slab.ID]func(){}
	}
	p.loans[id] = done
	return id, r
}

// EndLoan follows the end of a request with request.NotifyLoan.
func (p *Protocol) EndLoan(id slab.ID) {
	done := p.loans[id]
	delete(p.loans, id)
	done()
}
