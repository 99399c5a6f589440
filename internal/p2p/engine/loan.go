package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A loan is a large message that a service has matched by itself. It carries the envelope, here called a ticket,
// in a frame of its own, and the bytes then move as those of any message do.

// TicketSize is the length of what Lend writes and Borrow reads.
const TicketSize = bodySize

// In a record's notify, this says that it is a loan's.
const notifyLoan = notifyAll - 1

// HasRDMA reports whether a peer's bytes can be pulled, whatever this rank's settings say.
func (p *Port) HasRDMA(peer int32) bool {
	return (*Engine)(p).remote(peer) && (*Engine)(p).rdma() != nil
}

// Pulls reports whether a message of n bytes with no gaps would be pulled.
func (p *Port) Pulls(peer int32, n int) bool {
	return p.direct != nil && int64(n) >= p.pulledFrom && (*Engine)(p).remote(peer)
}

// Lend fills in a ticket, which the peer must pass to Borrow. It may come between Reserve and Publish.
// The bytes are free again when done is called, under the lock.
func (p *Port) Lend(peer int32, bytes, ticket []byte, done func()) {
	e := (*Engine)(p)
	id, r := e.newLoan(peer, bytes, done)
	e.announced++
	b := body{size: r.size, address: addressOf(e.buffer(id, r)), record: id}
	e.exposeEarly(id, r, &b)
	copy(ticket, b.bytes())
}

// Borrow fills bytes with the start of what a peer has lent, and then calls done. With none, it declines.
func (p *Port) Borrow(peer int32, bytes, ticket []byte, done func()) {
	e, b := (*Engine)(p), readBody(ticket)
	id, r := e.newLoan(peer, bytes, done)
	r.remote, r.size = b.record, b.size
	e.fetch(id, r, &b, false)
}

func (e *Engine) newLoan(peer int32, bytes []byte, done func()) (slab.ID, *record) {
	id, r := e.newRecord(kindLoan, stageStaging, 0)
	r.Source, r.size, r.address, r.generation, r.notify = peer, int64(len(bytes)), 0, 0, notifyLoan
	e.setBuffer(id, r, datatype.Bytes(bytes))
	if e.loans == nil {
		e.loans = map[*record]func(){}
	}
	e.loans[r] = done
	e.pending++
	return id, r
}

func (e *Engine) endLoan(r *record) {
	done := e.loans[r]
	delete(e.loans, r)
	done()
}
