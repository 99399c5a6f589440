// Package tcp connects ranks by TCP, on first use and once for each pair.
//
// Goroutines dial, accept and authenticate. A connection that is ready leaves Go's poller, which runs only every
// 10 ms when all Ps are busy, and from then on the rank polls its raw descriptor. Package net is not used,
// because it would make a Go program dynamically linked.
package tcp

import (
	"context"
	"crypto/ecdh"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// Config describes a rank.
type Config struct {
	Rank, Size int
	// Interfaces holds the names and CIDR ranges of the only addresses to use, if any.
	Interfaces []string
	// Timeout is how long a peer's host may be cut off. Zero is for ever.
	Timeout time.Duration
	// Card returns what a peer's Card method returned. It is called from any goroutine.
	Card func(rank int) (string, error)
	// Lost is called at most once for each peer, on a goroutine of its own. It should return soon after done closes.
	Lost func(err error, done <-chan struct{})
}

// Streams are one rank's connections, and a network.Streams.
type Streams struct {
	config     Config
	key        *ecdh.PrivateKey
	own        card
	listeners  []*os.File
	peers      []peer
	poller     *poller
	closedPort *os.File

	closing    context.Context
	close      context.CancelFunc
	goroutines sync.WaitGroup
	strangers  strangers
	dials      dials
	mu         sync.Mutex // held to settle a connection, to start a goroutine from outside, and to close

	// These belong to whoever polls.
	events  []network.Event
	last    int32 // the peer of the last read that had bytes
	streak  int   // of such reads
	guesses int
	buffers [4]unix.Iovec
	arrived int64 // when the last byte that was read reached this host, in nanoseconds since 1970, or zero
}

type peer struct {
	fd       atomic.Int32 // zero until a connection is settled, then its descriptor plus one
	loopback bool         // written before fd
	lost     atomic.Bool
	contact  func() (*contact, error)
	once     sync.Once
}

func (p *peer) descriptor() int { return int(p.fd.Load()) - 1 }

// Listen opens a rank's ports. They answer after Start.
func Listen(config Config) (s *Streams, err error) {
	s = &Streams{config: config, peers: make([]peer, config.Size), dials: dials{}}
	s.closing, s.close = context.WithCancel(context.Background())
	if s.key, err = ecdh.X25519().GenerateKey(rand.Reader); err != nil {
		return nil, err
	}
	if s.own, err = ownCard(config.Interfaces); err != nil {
		return nil, err
	}
	s.own.key = s.key.PublicKey().Bytes()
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
func (s *Streams) Open(rank int32) {
	if s.peers[rank].descriptor() < 0 {
		s.spawn(func() { s.dial(rank) })
	}
}

// Connections returns the number of peers to which there is a connection.
func (s *Streams) Connections() (n int) {
	for i := range s.peers {
		if s.peers[i].descriptor() >= 0 {
			n++
		}
	}
	return n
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
			s.check(event.Peer, s.poller.wantWritable(s.peers[event.Peer].descriptor(), event.Peer, false))
		}
	}
	return s.events
}

// Read implements network.Streams.
func (s *Streams) Read(rank int32, first, second []byte) int {
	p := &s.peers[rank]
	if p.lost.Load() {
		return 0
	}
	n, err := s.receive(p, first, second)
	if n > 0 {
		if s.streak++; rank != s.last {
			s.last, s.streak = rank, 1
		}
		return n
	}
	if err == nil {
		err = io.EOF
	}
	s.check(rank, err)
	return 0
}

// Write implements network.Streams.
func (s *Streams) Write(rank int32, parts [][]byte) int {
	p, total := &s.peers[rank], 0
	if p.lost.Load() {
		return 0
	}
	for _, part := range parts {
		total += len(part)
	}
	n, err := s.send(p.descriptor(), parts)
	if s.check(rank, err); n < total && !p.lost.Load() {
		s.check(rank, s.poller.wantWritable(p.descriptor(), rank, true))
	}
	return max(n, 0)
}

func (s *Streams) check(rank int32, err error) {
	if err != nil && err != unix.EAGAIN && err != unix.EINTR { //nolint:errorlint // a bare errno, on the path of every poll
		s.Drop(rank, err)
	}
}

// Drop implements network.Streams.
func (s *Streams) Drop(rank int32, why error) { s.drop(rank, why) }

func (s *Streams) lose(rank int32, what, why error) {
	if s.peers[rank].lost.Swap(true) {
		return
	}
	s.spawn(func() {
		where := ""
		if c, err := s.contact(rank); err == nil {
			where = " on " + c.host
		}
		s.config.Lost(fmt.Errorf("%w rank %d%s: %w", what, rank, where, why), s.closing.Done())
	})
}

// Path implements network.Streams.
func (s *Streams) Path(rank int32) network.Path {
	if p := &s.peers[rank]; !p.loopback {
		return switchedPath(p.descriptor())
	}
	return network.Path{}
}

// Queued implements network.Streams.
func (s *Streams) Queued(rank int32) bool { return hasPacketsQueued(s.peers[rank].descriptor()) }

// Waited implements network.Streams.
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
	for i := range s.peers {
		if p := &s.peers[i]; p.descriptor() >= 0 {
			p.lost.Store(true)
			// An orderly close would keep a port for a minute, and a series of large jobs would run out of them.
			_ = unix.SetsockoptLinger(p.descriptor(), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1})
			_ = unix.Close(p.descriptor())
		}
	}
}
