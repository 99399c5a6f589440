package ofi

import (
	"fmt"
	"time"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// A provider connects and retransmits only while the peer's process runs, so a peer that is stopped in a debugger
// looks just like one that cannot be reached. A stall therefore pings the peer by other means as it goes on, and
// the time that a ping takes to be answered does not count.

// A stall is a wait that no event need end, so it is looked at again ever more rarely.
type stall struct {
	lasted, seen time.Duration
	pinged       time.Duration // how long it had lasted at the last ping
	answer       chan error    // of that, until it is taken
	unanswered   error         // why the last ping failed
}

const rarestRetry = 10 * time.Millisecond

func (t *stall) due(now time.Duration) bool { return now-t.seen >= min(t.lasted/8, rarestRetry) }

// extend leaves out the time for which this rank itself was stopped.
func (t *stall) extend(now time.Duration) {
	if t.seen != 0 {
		t.lasted += min(now-t.seen, 10*rarestRetry)
	}
	t.seen = now
}

// expired allows twice the timeout, and a little, since a provider backs off during an outage as TCP does.
func (s *Streams) expired(p *remote, t *stall) bool {
	timeout := s.config.Timeout
	return timeout > 0 && s.exceeds(p, t, 2*timeout+min(timeout, 3*time.Second))
}

func (s *Streams) exceeds(p *remote, t *stall, limit time.Duration) bool {
	const pings = 16 // within the limit
	if t.answer != nil {
		select {
		case t.unanswered = <-t.answer:
		default:
			return false
		}
		if t.answer = nil; t.unanswered == nil {
			t.lasted = t.pinged
		}
	} else if s.config.Ping != nil && t.lasted-t.pinged > limit/pings {
		answer := make(chan error, 1)
		t.answer, t.pinged = answer, t.lasted
		s.goroutines.Go(func() { answer <- s.config.Ping(p.id) })
		return false
	}
	return t.lasted > limit
}

// whyBusy explains a stall in which the provider has taken nothing for a peer.
func (s *Streams) whyBusy(p *remote, t *stall) error {
	err := fmt.Errorf("its address %s took nothing from %s within SLUICE_HOST_TIMEOUT=%v", p.where(), s.own.where(), s.config.Timeout)
	if t.unanswered != nil {
		return fmt.Errorf("%w, and over TCP this rank %w", err, t.unanswered)
	}
	return fmt.Errorf("%w, though the rank is running; name a network that both hosts are on in SLUICE_INTERFACES, "+
		"or set SLUICE_TRANSPORTS=shm,tcp", err)
}

// A blockingEndpoint is one whose first operation for a peer waits for the connection, instead of being busy.
// Nothing can interrupt that, but a goroutine can tell when to end the job.
type blockingEndpoint struct {
	Endpoint
	streams     *Streams
	unconnected map[uint64]*remote // by address
}

// watchConnect comes before an operation, and the result after it.
func (e *blockingEndpoint) watchConnect(address uint64) (returned func()) {
	s, p := e.streams, e.unconnected[address]
	if p == nil {
		return func() {}
	}
	delete(e.unconnected, address)
	over := make(chan struct{})
	s.goroutines.Go(func() {
		var t stall
		for ; !s.expired(p, &t); t.extend(s.now()) {
			select {
			case <-over:
				return
			case <-time.After(rarestRetry):
			}
		}
		s.tell(fmt.Errorf("cannot reach %s over libfabric's %s: %w", p, s.traits.Provider, s.whyBusy(p, &t)))
	})
	return func() { close(over) }
}

func (e *blockingEndpoint) Inject(to uint64, bytes []byte) error {
	defer e.watchConnect(to)()
	return e.Endpoint.Inject(to, bytes)
}

func (e *blockingEndpoint) Send(to uint64, bytes []byte, in Region, operation int) error {
	defer e.watchConnect(to)()
	return e.Endpoint.Send(to, bytes, in, operation)
}

func (e *blockingEndpoint) Read(peer uint64, into []byte, in Region, from transport.Handle, operation int) error {
	defer e.watchConnect(peer)()
	return e.Endpoint.Read(peer, into, in, from, operation)
}

// expectConnect has the first operation for a peer watched, if the provider may block in it.
func (s *Streams) expectConnect(p *remote) {
	if !s.traits.Blocks {
		return
	}
	e, wrapped := s.endpoint.(*blockingEndpoint)
	if !wrapped {
		e = &blockingEndpoint{s.endpoint, s, map[uint64]*remote{}}
		s.endpoint = e
	}
	e.unconnected[p.address] = p
}
