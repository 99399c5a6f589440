package ofi

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// A header starts each datagram. One with nothing behind it only acknowledges, and has no number.
type header struct {
	token        uint64
	source       peer.Name
	number, read uint16 // of this datagram, and of the next that its sender will read
}

const headerSize = 8 + peer.NameSize + 4

func (h header) put(b []byte) {
	binary.LittleEndian.PutUint64(b, h.token)
	h.source.Append(b[8:8])
	binary.LittleEndian.PutUint16(b[headerSize-4:], h.number)
	binary.LittleEndian.PutUint16(b[headerSize-2:], h.read)
}

func headerOf(b []byte) header {
	return header{binary.LittleEndian.Uint64(b), peer.ParseName(b[8:]), binary.LittleEndian.Uint16(b[headerSize-4:]), binary.LittleEndian.Uint16(b[headerSize-2:])}
}

type input struct {
	unposted []int     // receives
	ready    []*remote // that may have something to report
	failed   bool
}

type inbound struct {
	inbox      []datagram // by number, once the peer is known
	next, told uint16     // the number to read next, and the last such that the peer was told
	isReady    bool
}

// A datagram holds the buffer of a receive until it is read.
type datagram struct {
	header
	unread    []byte
	operation int
	err       error
	begun     bool
}

// post gives the provider the buffers that were read. That waits for the next poll, so that a reply leaves first.
func (s *Streams) post() error {
	for last := len(s.unposted) - 1; last >= 0; last-- {
		operation := s.unposted[last]
		clear(s.buffer(operation)[:headerSize]) // or a receive that fails would be blamed on the last sender
		if err := s.endpoint.Receive(s.buffer(operation), s.poolRegion, operation); errors.Is(err, ErrBusy) {
			break
		} else if err != nil {
			return err
		}
		s.unposted = s.unposted[:last]
	}
	return nil
}

// receive drops what is malformed, or fails before its token has come, since a stranger can cause that.
func (s *Streams) receive(c Completion) {
	if b := s.buffer(c.Operation); c.Err != nil || c.Length >= headerSize {
		d := datagram{header: headerOf(b), unread: b[headerSize:max(headerSize, c.Length)], operation: c.Operation, err: c.Err}
		if id, known := s.config.Peer(d.source); known {
			s.admit(s.peerOf(id), d)
			return
		}
	}
	s.unposted = append(s.unposted, c.Operation)
}

func (s *Streams) admit(p *remote, d datagram) {
	switch {
	case p.lost:
	case p.contact == nil:
		p.inbox = append(p.inbox, d)
		return
	case d.token != p.theirs:
	case d.err != nil:
		s.lose(p, "could not receive from", d.err)
	default:
		if d.read-p.acknowledged <= p.sent-p.acknowledged {
			p.acknowledged = d.read
		}
		if len(d.unread) > 0 && d.number-p.next < mostUnread && s.enqueue(p, d) {
			return
		}
	}
	s.unposted = append(s.unposted, d.operation)
}

// enqueue reports whether the datagram is new.
func (s *Streams) enqueue(p *remote, d datagram) bool {
	at := len(p.inbox)
	for at > 0 && p.inbox[at-1].number-p.next >= d.number-p.next {
		if at--; p.inbox[at].number == d.number {
			return false
		}
	}
	p.inbox = slices.Insert(p.inbox, at, d)
	s.list(p)
	return true
}

func (s *Streams) list(p *remote) {
	if !p.isReady {
		p.isReady, s.ready = true, append(s.ready, p)
	}
}

func (p *remote) readable() bool { return len(p.inbox) > 0 && p.inbox[0].number == p.next }

// hasGap reports whether a datagram waits for an earlier one.
func (p *remote) hasGap() bool { return len(p.inbox) > 0 && !p.readable() }

// report adds the events of the peers that have something to take.
func (s *Streams) report() {
	kept := s.ready[:0]
	for _, p := range s.ready {
		readable, fetched := p.readable(), p.fetched()
		if readable {
			s.events = append(s.events, network.Event{Peer: p.id, Readable: true})
		}
		if fetched {
			s.events = append(s.events, network.Event{Peer: p.id, Fetched: true})
		}
		if p.isReady = readable || fetched; p.isReady {
			kept = append(kept, p)
		}
		if p.hasGap() || p.owesAcknowledgement() {
			s.enlist(p)
		}
	}
	s.ready = kept
}

// Read implements network.Streams.
func (s *Streams) Read(id peer.ID, first, second []byte) (total int) {
	p := s.peers.Get(id)
	// A long datagram is mostly a bulk frame, whose payload the caller can put in place once it has the headers.
	const long, headers = 40 << 10, 256
	if first == nil && p.readable() && len(p.inbox[0].unread) >= long && !p.inbox[0].begun {
		second = second[:min(len(second), headers)]
	}
	for _, into := range [...][]byte{first, second} {
		for len(into) > 0 && p.readable() && !s.closed {
			d := &p.inbox[0]
			n := copy(into, d.unread)
			d.begun = true
			if into, d.unread, total = into[n:], d.unread[n:], total+n; len(d.unread) == 0 {
				s.unposted = append(s.unposted, d.operation)
				p.inbox, p.next, p.gap = slices.Delete(p.inbox, 0, 1), p.next+1, stall{}
			}
		}
	}
	return total
}
