package ofi

import (
	"errors"
	"fmt"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// mostUnread is how many datagrams may be on their way to one peer. Pacing bounds their bytes, but a provider
// spends a whole buffer on each that it has to queue.
const mostUnread = 32

type output struct {
	idleSends []int
	sentTo    [sends]*remote
	latest    *remote // to which a datagram was injected
	short     []byte  // where that is put together
	waiting   []*remote
}

type outbound struct {
	sent, acknowledged uint16
	buffers            int // of sends, that are in use for this peer
	// What was refused, and is owed a Writable event.
	wantsWrite, wantsRead bool
	isWaiting             bool
	busy, gap             stall
}

// Write implements network.Streams.
func (s *Streams) Write(id peer.ID, parts [][]byte) (written int) {
	p, total := s.peers.Get(id), 0
	for _, part := range parts {
		total += len(part)
	}
	for written < total && s.usable(p) {
		n := min(total-written, s.traits.Datagram-headerSize)
		if p.sent-p.acknowledged == mostUnread || !s.send(p, parts, written, n) {
			p.wantsWrite = true
			s.enlist(p)
			break
		}
		p.sent, written = p.sent+1, written+n
	}
	s.keepWatch()
	return written
}

// send makes a datagram of n bytes of the parts from an offset, and reports whether it has left.
func (s *Streams) send(p *remote, parts [][]byte, offset, n int) bool {
	b, operation := s.short, -1
	if headerSize+n > len(b) {
		if !s.hasBufferFor(p) {
			return false
		}
		operation = s.idleSends[len(s.idleSends)-1]
		b = s.buffer(operation)
	}
	b = b[:headerSize+n]
	header{p.ours, s.config.Name, p.sent, p.next}.put(b)
	rest := b[headerSize:]
	for _, part := range parts {
		skipped := min(offset, len(part))
		rest, offset = rest[copy(rest, part[skipped:]):], offset-skipped
	}
	if operation < 0 {
		if s.latest = p; !s.started(p, s.endpoint.Inject(p.address, b)) {
			return false
		}
	} else {
		if !s.started(p, s.endpoint.Send(p.address, b, s.poolRegion, operation)) {
			return false
		}
		s.takeBuffer(p)
	}
	p.told = p.next
	return true
}

func (s *Streams) hasBufferFor(p *remote) bool { return p.buffers < len(s.idleSends) }

// takeBuffer takes the last of idleSends.
func (s *Streams) takeBuffer(p *remote) {
	last := len(s.idleSends) - 1
	s.sentTo[s.idleSends[last]-firstSend], s.idleSends = p, s.idleSends[:last]
	p.buffers++
}

// returnBuffer returns the peer that had it.
func (s *Streams) returnBuffer(operation int) *remote {
	p := s.sentTo[operation-firstSend]
	p.buffers, s.idleSends = p.buffers-1, append(s.idleSends, operation)
	return p
}

// started takes the result of starting an operation. A provider that cannot connect stays busy for ever.
func (s *Streams) started(p *remote, err error) bool {
	switch {
	case err == nil:
		p.busy = stall{}
		return true
	case !errors.Is(err, ErrBusy):
		s.lose(p, "could not send to", err)
	case s.expired(p, &p.busy):
		s.lose(p, "cannot reach", s.whyBusy(p, &p.busy))
	default:
		p.busy.extend(s.now())
	}
	return false
}

func (p *remote) owesAcknowledgement() bool { return p.next-p.told >= mostUnread/2 }

// enlist has retry visit a peer.
func (s *Streams) enlist(p *remote) {
	if !p.isWaiting {
		p.isWaiting, s.waiting = true, append(s.waiting, p)
	}
}

// canGoOn reports whether something for a peer waits only for the provider to take it.
func (s *Streams) canGoOn(p *remote) bool {
	return p.owesAcknowledgement() ||
		s.hasBufferFor(p) && (p.wantsWrite && p.sent-p.acknowledged < mostUnread || p.wantsRead && s.hasReadFor(p))
}

func (s *Streams) retry() {
	now, kept := s.now(), s.waiting[:0]
	for _, p := range s.waiting {
		if p.hasGap() {
			if p.gap.extend(now); s.expired(p, &p.gap) {
				s.lose(p, "lost the connection to", fmt.Errorf("a datagram has been missing for SLUICE_HOST_TIMEOUT=%v", s.config.Timeout))
			}
		}
		if !p.lost && s.canGoOn(p) && p.busy.due(now) {
			if p.owesAcknowledgement() {
				s.send(p, nil, 0, 0)
			}
			if p.wantsWrite || p.wantsRead {
				p.wantsWrite, p.wantsRead = false, false
				s.events = append(s.events, network.Event{Peer: p.id, Writable: true})
			}
		}
		if p.isWaiting = !p.lost && (p.wantsWrite || p.wantsRead || p.owesAcknowledgement() || p.hasGap()); p.isWaiting {
			kept = append(kept, p)
		}
	}
	s.waiting = kept
}
