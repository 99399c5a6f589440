// Package tcp connects ranks by TCP, on first use and once for each pair.
//
// Goroutines dial, accept and authenticate. A connection that is ready leaves Go's poller, which runs only every
// 10 ms when all Ps are busy, and from then on the rank polls its raw descriptor. Package net is not used,
// because it would make a Go program dynamically linked.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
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
	// Interfaces holds the names and CIDR ranges of the only addresses to use, if any.
	Interfaces []string
}

// Streams are one rank's connections, and a network.Streams with network.Queues.
type Streams struct {
	config     Config
	key        auth.Key
	own        card
	listeners  []*os.File
	poller     *poller
	closedPort *os.File

	closing    context.Context
	close      context.CancelFunc
	goroutines sync.WaitGroup
	// Callers that have yet to say hello, and those whose hello may be a recording.
	silent, greeted auth.Callers
	mu              sync.Mutex // held to settle a connection, to start a goroutine from outside, and to close

	peersMu sync.Mutex
	peers   peer.Map[remote]

	// These belong to whoever polls.
	events  []network.Event
	last    peer.ID // the peer of the last read that had bytes
	streak  int     // of such reads
	guesses int
	buffers [4]unix.Iovec
	arrived int64 // when the last byte that was read reached this host, in nanoseconds since 1970, or zero
}

// A remote is what a rank keeps about a peer, from the first contact on.
type remote struct {
	id   peer.ID
	name peer.Name
	// contact fetches the peer's card on its first call.
	contact  func() (*contact, error)
	fd       atomic.Int32 // zero until a connection is settled, then its descriptor plus one
	loopback bool         // written before fd
	lost     atomic.Bool
	endDial  context.CancelFunc // of the dial that is under way, if any; Streams.mu covers it
}

func (p *remote) descriptor() int { return int(p.fd.Load()) - 1 }

// remote is safe from any goroutine.
func (s *Streams) remote(id peer.ID) *remote {
	s.peersMu.Lock()
	defer s.peersMu.Unlock()
	if p := s.peers.Get(id); p != nil {
		return p
	}
	name := s.config.Directory.Name(id)
	return s.peers.Add(id, &remote{id: id, name: name, contact: sync.OnceValues(func() (*contact, error) { return s.meet(name) })})
}

// connected returns the peers to which there is a connection.
func (s *Streams) connected() []*remote {
	s.peersMu.Lock()
	defer s.peersMu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.peers.All()), func(p *remote) bool { return p.descriptor() < 0 })
}

// Listen opens a rank's ports. They answer after Start.
func Listen(config Config) (s *Streams, err error) {
	s = &Streams{config: config}
	s.closing, s.close = context.WithCancel(context.Background())
	if s.key, err = auth.NewKey(); err != nil {
		return nil, err
	}
	if s.own, err = ownCard(config.Interfaces); err != nil {
		return nil, err
	}
	s.own.key = s.key.Public()
	if s.poller, err = newPoller(); err != nil {
		return nil, fmt.Errorf("creating a poller: %w", err)
	}
	if err = errors.Join(s.listen(), s.bindClosedPort()); err != nil {
		s.Close()
		return nil, fmt.Errorf("listening for TCP connections: %w", err)
	}
	return s, nil
}

// Card returns what peers need to reach this rank and know it. It holds no secret.
func (s *Streams) Card() string { return s.own.String() }

// Start comes once every rank's card can be had.
func (s *Streams) Start() {
	for _, listener := range s.listeners {
		s.goroutines.Go(func() { s.accept(listener) })
	}
	s.goroutines.Go(s.watchConnections)
}

// spawn starts a goroutine for Close to wait for, unless that has begun.
func (s *Streams) spawn(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() == nil {
		s.goroutines.Go(f)
	}
}

// Open implements network.Streams.
func (s *Streams) Open(to peer.ID) {
	if p := s.remote(to); p.descriptor() < 0 {
		s.spawn(func() { s.dial(p) })
	}
}

// Poll implements network.Streams. While one peer does the talking, reading it at a guess saves a system call.
func (s *Streams) Poll(thorough bool) []network.Event {
	const settled, mostGuesses = 2, 7
	if s.guesses++; !thorough && s.streak >= settled && s.guesses <= mostGuesses {
		return append(s.events[:0], network.Event{Peer: s.last, Readable: true})
	}
	s.guesses = 0
	if s.closing.Err() != nil {
		return nil
	}
	s.events = s.poller.poll(s.events[:0])
	for _, event := range s.events {
		if event.Writable {
			p := s.remote(event.Peer)
			s.check(p, s.poller.wantWritable(p.descriptor(), p.id, false))
		}
	}
	return s.events
}

// Read implements network.Streams.
func (s *Streams) Read(from peer.ID, first, second []byte) int {
	p := s.remote(from)
	if p.lost.Load() {
		return 0
	}
	n, err := s.receive(p, first, second)
	if n > 0 {
		if s.streak++; from != s.last {
			s.last, s.streak = from, 1
		}
		return n
	}
	if err == nil {
		err = io.EOF
	}
	s.check(p, err)
	return 0
}

// Write implements network.Streams.
func (s *Streams) Write(to peer.ID, parts [][]byte) int {
	p, total := s.remote(to), 0
	if p.lost.Load() {
		return 0
	}
	for _, part := range parts {
		total += len(part)
	}
	n, err := s.send(p.descriptor(), parts)
	if s.check(p, err); n < total && !p.lost.Load() {
		s.check(p, s.poller.wantWritable(p.descriptor(), to, true))
	}
	return max(n, 0)
}

func (s *Streams) check(p *remote, err error) {
	if err != nil && err != unix.EAGAIN && err != unix.EINTR { //nolint:errorlint // a bare errno, on the path of every poll
		s.drop(p, err)
	}
}

// Drop implements network.Streams.
func (s *Streams) Drop(id peer.ID, why error) { s.drop(s.remote(id), why) }

func (s *Streams) lose(p *remote, what, why error) {
	if p.lost.Swap(true) {
		return
	}
	s.spawn(func() {
		where := ""
		if c, err := p.contact(); err == nil {
			where = " on " + c.host
		}
		s.config.Lost(fmt.Errorf("%w rank %d%s: %w", what, p.name.Rank, where, why), s.closing.Done())
	})
}

// Path implements network.Streams.
func (s *Streams) Path(to peer.ID) network.Path {
	if p := s.remote(to); !p.loopback {
		return switchedPath(p.descriptor())
	}
	return network.Path{}
}

// Queued implements network.Queues.
func (s *Streams) Queued(to peer.ID) bool { return hasPacketsQueued(s.remote(to).descriptor()) }

// Waited implements network.Queues.
func (s *Streams) Waited() (time.Duration, bool) {
	return max(0, time.Duration(time.Now().UnixNano()-s.arrived)), s.arrived != 0
}

// Watch implements network.Streams.
func (s *Streams) Watch(on bool) {
	if s.closing.Err() == nil {
		s.poller.watch(on)
	}
}

// Wait implements network.Streams.
func (s *Streams) Wait() bool { return s.poller.wait() }

// Close implements network.Streams. No peer may still need a byte, since the connections are reset.
func (s *Streams) Close() {
	s.mu.Lock()
	again := s.closing.Err() != nil
	s.close()
	s.mu.Unlock()
	if again {
		return
	}
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	_ = s.closedPort.Close()
	s.goroutines.Wait()
	s.poller.close()
	for _, p := range s.connected() {
		p.lost.Store(true)
		// An orderly close would keep a port for a minute, and a series of large jobs would run out of them.
		_ = unix.SetsockoptLinger(p.descriptor(), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
		_ = unix.Close(p.descriptor())
	}
}
