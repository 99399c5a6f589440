package ofi

import (
	"sync/atomic"
	"time"
)

const (
	// lookEvery is how often a sleeping rank asks a provider that has no descriptor to wait on.
	lookEvery = time.Millisecond
	// longestSleep bounds what it costs when a provider has work that its descriptor does not show, as RxM's
	// deferred sends are.
	longestSleep = 100 * time.Millisecond
)

type watch struct {
	waiter  *waiter
	watched atomic.Bool
	alarm   *time.Timer
}

// Watch implements network.Streams.
func (s *Streams) Watch(on bool) {
	if s.closed {
		return
	}
	s.watched.Store(on)
	s.keepWatch()
	s.waiter.watch(on && s.watched.Load())
}

// keepWatch follows whatever may leave work behind: a call into the provider can take away the sign of it.
func (s *Streams) keepWatch() {
	if s.watched.Load() {
		s.checkWatch()
	}
}

func (s *Streams) checkWatch() {
	if s.closed {
		return
	}
	if err := s.post(); err != nil {
		s.fail(err)
	}
	delay := s.nextLook()
	switch {
	case delay == 0 || !s.endpoint.Quiet():
		s.watched.Store(false)
		s.waiter.wake()
	case delay < 0:
	case s.alarm == nil:
		s.alarm = time.AfterFunc(delay, s.waiter.wake)
	default:
		s.alarm.Reset(delay)
	}
}

// nextLook returns how soon a poll is needed whatever the provider signals, or less than zero for never.
func (s *Streams) nextLook() time.Duration {
	delay := time.Duration(-1)
	if s.traits.Descriptor < 0 || len(s.unposted) > 0 {
		delay = lookEvery
	}
	for _, p := range s.ready {
		if p.readable() || p.fetched() || p.hasGap() || p.owesAcknowledgement() {
			return 0
		}
	}
	for _, p := range s.waiting {
		switch goesOn := s.canGoOn(p); {
		case p.lost:
		case goesOn && p.busy.seen == 0:
			return 0
		case goesOn || p.hasGap():
			delay = lookEvery
		}
	}
	if s.meetings.Load() > 0 {
		return 0
	}
	return delay
}

// Wait implements network.Streams.
func (s *Streams) Wait() bool {
	woken, open := false, true
	for !woken && open {
		woken, open = s.waiter.wait(longestSleep)
		woken = woken || s.watched.Load()
	}
	s.watched.Store(false)
	return open
}

func (s *Streams) endWatch() {
	if s.alarm != nil {
		s.alarm.Stop()
	}
	if s.waiter != nil {
		s.waiter.close()
	}
}
