package ofi

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// longestRead, times the number of reads, bounds the memory that is registered to be read into.
const longestRead = 1 << 20

type fetches struct {
	reads     [reads]fetch
	idleReads []*fetch
}

// A fetch is one read of a peer's memory.
type fetch struct {
	operation int
	peer      *remote
	into      []byte
	region    Region // of into; if that could not be registered, the bytes pass through the buffer of a send
	through   int
	over      bool
}

// Register implements network.Memory.
func (s *Streams) Register(bytes []byte) transport.Registration {
	if s.closed {
		return nil
	}
	region, err := s.endpoint.Register(bytes, true)
	if err != nil {
		return nil
	}
	return region
}

// Fetch implements network.Memory.
func (s *Streams) Fetch(id peer.ID, into []byte, from transport.Handle) (n int) {
	p := s.peers.Get(id)
	if !s.usable(p) {
		return 0
	}
	if s.hasReadFor(p) {
		n = s.startRead(p, into[:min(len(into), longestRead, s.traits.Read)], from)
	}
	if n == 0 {
		p.wantsRead = true
		s.enlist(p)
	}
	s.keepWatch()
	return n
}

func (s *Streams) hasReadFor(p *remote) bool { return len(p.fetches) < len(s.idleReads) }

func (s *Streams) startRead(p *remote, into []byte, from transport.Handle) int {
	f, target := s.idleReads[len(s.idleReads)-1], into
	region, err := s.endpoint.Register(into, false)
	if f.region = region; err != nil {
		if !s.hasBufferFor(p) {
			return 0
		}
		f.region, f.through = nil, s.idleSends[len(s.idleSends)-1]
		into = into[:min(len(into), s.traits.Datagram)]
		target, region = s.buffer(f.through)[:len(into)], s.poolRegion
	}
	if !s.started(p, s.endpoint.Read(p.address, target, region, from, f.operation)) {
		if f.region != nil {
			f.region.Close()
		}
		return 0
	}
	if s.idleReads = s.idleReads[:len(s.idleReads)-1]; f.region == nil {
		s.takeBuffer(p)
	}
	f.peer, f.into, f.over = p, into, false
	p.fetches = append(p.fetches, f)
	return len(into)
}

func (s *Streams) endRead(f *fetch, err error) {
	if f.region != nil {
		f.region.Close()
	} else {
		copy(f.into, s.buffer(f.through))
		s.returnBuffer(f.through)
	}
	if err != nil {
		s.lose(f.peer, "could not read from", err)
		return
	}
	f.over = true
	s.list(f.peer)
}

func (p *remote) fetched() bool { return len(p.fetches) > 0 && p.fetches[0].over }

// Fetched implements network.Memory.
func (s *Streams) Fetched(id peer.ID) int {
	p := s.peers.Get(id)
	if !p.fetched() {
		return 0
	}
	f := p.fetches[0]
	n := len(f.into)
	f.into, p.fetches, s.idleReads = nil, slices.Delete(p.fetches, 0, 1), append(s.idleReads, f)
	return n
}
