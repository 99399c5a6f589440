package rma

import (
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A service takes the frames of all of a rank's windows. Apart from ids, what changes is under the engine's lock.
type service struct {
	port    *engine.Port
	frame   int // the longest payload
	born    time.Time
	ids     atomic.Uint32
	windows map[uint32]*Window
	latest  *Window           // that a frame named
	stalled map[int32][]*link // by job rank: those with frames that found no room

	// What locate found of the request in hand, and room to pack it.
	pieces    []piece
	operation *Operation
	packed    []byte

	mostHeld int // bytes that the backlog of a link has had at once
}

func serviceOf(e *engine.Engine) *service {
	return e.Service(func(port *engine.Port) engine.Service {
		return &service{port: port, born: time.Now(), frame: port.MaxPayload(), windows: map[uint32]*Window{}, stalled: map[int32][]*link{}}
	}).(*service)
}

func (s *service) enrol(w *Window) error {
	if err := s.port.Enter(); err != nil {
		return err
	}
	defer s.port.Leave(false)
	s.windows[w.own().id] = w
	return nil
}

// withdraw stops serving a window, and reports whether nothing can touch its segment any longer.
func (s *service) withdraw(w *Window) bool {
	if s.port.Enter() != nil {
		return false
	}
	defer s.port.Leave(false)
	delete(s.windows, w.own().id)
	s.latest = nil
	idle := true
	for i := range w.targets {
		if l := w.targets[i].link; l != nil {
			l.closed, idle = true, idle && !l.queued
		}
	}
	return idle
}

// Receive implements engine.Service. It drops a frame that is not from a member of a window.
func (s *service) Receive(h *transport.Header, payload []byte) {
	w := s.latest
	if w == nil || w.own().id != h.Context {
		if w = s.windows[h.Context]; w == nil {
			return
		}
		s.latest = w
	}
	if uint(h.Rank) >= uint(len(w.targets)) || w.jobRank(int(h.Rank)) != h.Source {
		return
	}
	l := w.linkTo(int(h.Rank))
	if k := kind(h.Flags & 15); k == replyFrame || k == refusalFrame {
		l.answered(k, h.Tag, payload)
	} else {
		l.serve(h, payload)
	}
}

// Resume implements engine.Service.
func (s *service) Resume(peer int32) {
	links := s.stalled[peer]
	s.stalled[peer] = links[:0] // each is put back, if at all, at or before its old place
	for _, l := range links {
		if l.stalled = false; !l.closed {
			l.answerBacklog()
			l.pump()
		}
	}
	if kept := len(s.stalled[peer]); kept < len(links) {
		clear(links[kept:])
	}
}
