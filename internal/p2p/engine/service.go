package engine

import (
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A Service exchanges frames of its own with the services of other ranks, as windows do. They are never
// matched and need no credit, so the service bounds what it keeps of them. A receive that is always posted
// would do too, but would keep the program's own messages off the express paths.
//
// The engine calls both methods under its lock, from whichever caller is inside the library or from the helper.
type Service interface {
	// Receive takes a frame, which is valid until it returns.
	Receive(h *transport.Header, payload []byte)
	// Resume follows Retry, or a Reserve that found no room.
	Resume(peer int32)
}

// A Port is the engine as its service sees it. Its methods need the lock, which Enter takes.
type Port Engine

// Service returns the rank's one service, which open makes on first use.
func (e *Engine) Service(open func(*Port) Service) Service {
	e.lock()
	defer e.unlock()
	if e.service == nil {
		e.service = open((*Port)(e))
	}
	return e.service
}

// Enter takes the lock, unless it returns an error.
func (p *Port) Enter() error { return (*Engine)(p).admit(maxRecords) }

// Leave gives up the lock. After a large operation, the helper may take over at once.
func (p *Port) Leave(large bool) { (*Engine)(p).leaveWith(large) }

// MaxPayload returns the longest payload that Reserve accepts.
func (p *Port) MaxPayload() int { return min(p.transport.MaxPayload(), longestStaged) }

// Reserve returns a frame to fill in, all but its Kind and Source, or nil when there is no room. Publish must follow.
func (p *Port) Reserve(peer int32, n int) (*transport.Header, []byte) {
	const shortestBulk = 8 << 10
	h, payload := p.transport.Reserve(peer, n, n >= shortestBulk)
	if h == nil {
		p.Retry(peer)
		return nil, nil
	}
	h.Kind, p.peers[peer].contacted = frameService, true
	return h, payload
}

// Publish sends the reserved frame. An urgent one is read even by a rank that computes.
func (p *Port) Publish(urgent bool) {
	p.transport.Publish(urgentIf(urgent))
	p.unsettled = p.unsettled || urgent
	p.frames++
}

// Retry has Resume called soon.
func (p *Port) Retry(peer int32) {
	p.peers[peer].served = true
	(*Engine)(p).retry(peer)
}

// Expect counts the frames that are due, or with a negative n have come. While any is due, the rank makes
// progress in the background.
func (p *Port) Expect(n int) { p.pending += n }

// Stay says whether a peer's next frame is only a round trip away. If so the helper spins for it: on a core where
// the program computes, each wake-up may have to wait for the kernel's next tick.
func (p *Port) Stay(stay bool) {
	const roundTrip = 500 * time.Microsecond // enough for a peer that has gone to sleep meanwhile
	if p.stayUntil = 0; stay && !p.crowded && !p.config.InProcess {
		p.stayUntil = (*Engine)(p).now() + min(roundTrip, p.config.Settings.Spin)
	}
}

func (e *Engine) staysForService() bool {
	if e.stayUntil == 0 {
		return false
	}
	if e.letOthersIn(); e.now() >= e.stayUntil {
		e.stayUntil = 0
	}
	return true
}

// NewRequest returns a request that Complete finishes.
func (p *Port) NewRequest() Request {
	q, _, _ := (*Engine)(p).newOperation(kindManual, stageOver)
	return q
}

// Complete finishes a request from NewRequest, unless it is null or was freed.
func (p *Port) Complete(q Request, err error) {
	e := (*Engine)(p)
	if r := e.lookup(q); r != nil {
		e.operationOf(q.Index()).result = Result{noStatus, err}
		e.finish(r)
	}
}

// StartTask runs a task that no request stands for. Its first step comes once the lock is free.
func (p *Port) StartTask(t Task) {
	e := (*Engine)(p)
	q, r, o := e.newOperation(kindTask, stageQueued)
	o.task, r.generation = t, 0
	e.running++
	e.ready.Push(&e.records, match.Order, q.Index(), &r.Node)
}

// InProcess reports whether all ranks are goroutines of this process.
func (e *Engine) InProcess() bool { return e.config.InProcess }

// CopyPeer writes or reads the private memory of a rank for which CanAttach holds.
func (e *Engine) CopyPeer(write bool, jobRank int, local unsafe.Pointer, remote uintptr, n int) error {
	transfer := e.host.Read
	if write {
		transfer = e.host.Write
	}
	if errno := transfer(int32(jobRank), local, remote, n); errno != 0 {
		return errno
	}
	return nil
}
