// Package ofi makes streams, and reads of a peer's memory, out of one reliable datagram endpoint of libfabric.
//
// Invariants:
//
//  1. All peers share one fixed pool of buffers. The provider is asked for more only once all that it gave is read.
//  2. A rank has at most mostUnread datagrams on their way to a peer, which bounds what the provider may queue.
//  3. A datagram counts only if it bears the token of its pair of ranks.
//  4. While the streams are watched, there is nothing to do for which Wait would not return.
//  5. A peer gets a buffer or a read only while it has fewer than are idle, so one that is stopped holds up no other.
package ofi

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/auth"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// Config describes a rank.
type Config struct {
	network.Identity
	// Ping, if not nil, waits until a peer's process answers by other means. It must have returned, or be about to, at Close.
	Ping func(peer.ID) error
}

// Streams are one rank's end. They are a network.Streams and a network.Memory.
type Streams struct {
	config   Config
	endpoint Endpoint
	traits   Traits
	key      auth.Key
	own      card
	peers    peer.Map[remote]
	events   []network.Event
	epoch    time.Time

	pool       []byte
	poolRegion Region
	input
	output
	fetches
	watch

	met        chan meeting
	meetings   atomic.Int32 // on their way into met
	done       chan struct{}
	closed     bool
	goroutines sync.WaitGroup
}

// A remote is what a rank keeps about a peer, from the first contact on.
type remote struct {
	id       peer.ID
	who      peer.Name
	*contact // nil until its card has come
	address  uint64
	lost     bool
	inbound
	outbound
	fetches []*fetch
}

// New returns streams that own the endpoint, even after an error.
func New(endpoint Endpoint, config Config) (*Streams, error) {
	s := &Streams{
		config: config, endpoint: endpoint, traits: endpoint.Traits(),
		epoch: time.Now(), met: make(chan meeting, receives), done: make(chan struct{}),
	}
	if err := s.prepare(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Streams) prepare() (err error) {
	if s.key, err = auth.NewKey(); err != nil {
		return err
	}
	s.own = card{provider: s.traits.Provider, ip: s.traits.IP.String(), key: s.key.Public(), name: s.traits.Name}
	if s.own.host, err = os.Hostname(); err != nil {
		return err
	}
	if s.waiter, err = newWaiter(s.traits.Descriptor); err != nil {
		return fmt.Errorf("creating a poller: %w", err)
	}
	s.pool, err = unix.Mmap(-1, 0, (receives+sends)*s.traits.Datagram, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return fmt.Errorf("mapping buffers: %w", err)
	}
	if s.poolRegion, err = s.endpoint.Register(s.pool, false); err != nil {
		return err
	}
	for i := range receives {
		s.unposted = append(s.unposted, i)
	}
	for i := range sends {
		s.idleSends = append(s.idleSends, firstSend+i)
	}
	for i := range s.reads {
		s.reads[i].operation, s.idleReads = firstRead+i, append(s.idleReads, &s.reads[i])
	}
	s.short = make([]byte, s.traits.Inject)
	return s.post()
}

// buffer returns that of a receive or a send.
func (s *Streams) buffer(operation int) []byte {
	return s.pool[operation*s.traits.Datagram:][:s.traits.Datagram]
}

func (s *Streams) now() time.Duration { return time.Since(s.epoch) | 1 }

// Start comes once every rank's card can be had. The endpoint needs none until it is polled.
func (s *Streams) Start() {}

// Open implements network.Streams.
func (s *Streams) Open(id peer.ID) { s.peerOf(id) }

// Poll implements network.Streams.
func (s *Streams) Poll(bool) []network.Event {
	if s.events = s.events[:0]; s.closed {
		return nil
	}
	if s.meetings.Load() > 0 {
		s.meetings.Add(-1)
		s.welcome(<-s.met)
	}
	if s.report(); len(s.events) == 0 {
		if err := s.post(); err != nil {
			s.fail(err)
		}
		for _, c := range s.endpoint.Complete() {
			s.complete(c)
		}
		s.report()
	}
	if len(s.waiting) > 0 {
		s.retry()
	}
	s.keepWatch()
	return s.events
}

func (s *Streams) complete(c Completion) {
	switch {
	case c.Operation < 0:
		s.fail(c.Err)
	case c.Operation < firstSend:
		s.receive(c)
	case c.Operation < firstRead:
		if p := s.returnBuffer(c.Operation); c.Err != nil {
			s.lose(p, "could not send to", c.Err)
		}
	default:
		s.endRead(&s.reads[c.Operation-firstRead], c.Err)
	}
}

// Path implements network.Streams. No provider tells of round trips, losses or queues.
func (s *Streams) Path(id peer.ID) network.Path {
	c := s.peers.Get(id).contact
	return network.Path{Switched: c.host != s.own.host || c.ip != s.own.ip}
}

// Drop implements network.Streams.
func (s *Streams) Drop(id peer.ID, why error) { s.lose(s.peers.Get(id), "lost the connection to", why) }

func (s *Streams) lose(p *remote, what string, why error) {
	if p.lost {
		return
	}
	p.lost = true
	for _, d := range p.inbox {
		s.unposted = append(s.unposted, d.operation)
	}
	p.inbox = nil
	s.tell(fmt.Errorf("%s %s over libfabric's %s: %w", what, p, s.traits.Provider, why))
}

// fail is for an error that the provider ties to no peer, as it may one of a datagram that was injected.
func (s *Streams) fail(why error) {
	if s.failed {
		return
	}
	if s.failed = true; s.latest != nil {
		why = fmt.Errorf("%w; it last sent to %s", why, s.latest)
	}
	s.tell(fmt.Errorf("libfabric's %s failed on rank %d: %w", s.traits.Provider, s.config.Name.Rank, why))
}

func (s *Streams) tell(err error) { s.goroutines.Go(func() { s.config.Lost(err, s.done) }) }

func (p *remote) String() string {
	if p.contact == nil {
		return fmt.Sprint("rank ", p.who.Rank)
	}
	return fmt.Sprintf("rank %d on %s", p.who.Rank, p.host)
}

func (s *Streams) usable(p *remote) bool { return !p.lost && !s.closed }

// Close implements network.Streams. No peer may still need a byte.
func (s *Streams) Close() {
	if s.closed {
		return
	}
	s.closed = true
	close(s.done)
	s.goroutines.Wait()
	s.endWatch()
	s.endpoint.Close()
	if s.pool != nil {
		_ = unix.Munmap(s.pool)
	}
}
