package engine

import (
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A Port is the engine as a handler of active messages sees it. Its methods need the lock, which Enter takes.
type Port struct {
	active.Port
	engine *Engine
}

// Handler returns the rank's handler of an ID, which open makes on first use.
func (e *Engine) Handler(id active.ID, open func(*Port) active.Handler) active.Handler {
	e.core.Lock()
	defer e.core.Unlock()
	if e.core.Active.Handler(id) == nil {
		e.core.Active.Register(id, open(&Port{e.core.Active.Port(id), e}))
	}
	return e.core.Active.Handler(id)
}

// Enter takes the lock, unless it returns an error.
func (p *Port) Enter() error { return p.engine.admit(maxRecords) }

// Leave gives up the lock. After a large operation, the helper may take over at once.
func (p *Port) Leave(large bool) { p.engine.core.LeaveStarted(large) }

// Expect counts the frames that are due, or with a negative n have come. While any is due, the rank makes
// progress in the background.
func (p *Port) Expect(n int) { p.engine.core.Requests.Pending += n }

// Stay says whether a peer's next frame is only a round trip away, so that the helper should spin for it.
func (p *Port) Stay(stay bool) { p.engine.core.Stay(stay) }

// NewRequest returns a request that Complete finishes.
func (p *Port) NewRequest() Request {
	q, _, _ := p.engine.core.Requests.NewOperation(request.Manual)
	return q
}

// Complete finishes a request from NewRequest, unless it is null or was freed.
func (p *Port) Complete(q Request, err error) {
	p.engine.core.Requests.Complete(q, Result{Status: request.NoStatus(), Err: err})
}

// StartTask runs a task that no request stands for. Its first step comes once the lock is free.
func (p *Port) StartTask(t Task) { p.engine.core.Tasks.StartLater(t) }

// EnvelopeSize is the length of what Lend writes and Borrow reads.
const EnvelopeSize = outbox.BodySize

// The rest are explained in package rendezvous.

func (p *Port) HasRDMA(other peer.ID) bool { return p.engine.core.Rendezvous.HasRDMA(other) }

func (p *Port) Pulls(other peer.ID, n int) bool {
	return p.engine.core.Rendezvous.Pulls(other, int64(n))
}

func (p *Port) Lend(to peer.ID, bytes, envelope []byte, done func()) {
	p.engine.core.Rendezvous.Lend(to, bytes, envelope, done)
}

func (p *Port) Borrow(from peer.ID, bytes, envelope []byte, done func()) {
	p.engine.core.Rendezvous.Borrow(from, bytes, envelope, done)
}
