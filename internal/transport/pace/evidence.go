package pace

import "time"

// Timed takes a round trip through the network alone, which ended with so many bytes of one write from a source.
// It reports whether the delay was long enough to suggest that a packet was sent again.
func (r *Receiver) Timed(s *Source, roundTrip Interval, written int, now time.Duration) (suspect bool) {
	if roundTrip.Most == 0 || s.Unswitched {
		return false
	}
	r.Measured(s, roundTrip.Most)
	r.host.noteWrite(written, roundTrip.Most)
	s.samples++
	window, doubt := r.Window(), roundTrip.Most-roundTrip.Least
	// A small doubt is split evenly. A large one comes from ranks that are late, and is put down to them.
	likely := roundTrip.Least + min(doubt/2, 2*jitter)
	// One sample must not speak for all that a late rank has just read.
	switch {
	case queued(likely, s.least):
		r.host.narrow(min(s.untimed, window/2))
		suspect = queued(likely/2, s.least)
	case s.limited && (s.settled() || !queued(likely, time.Duration(r.host.nearest.Load()))):
		r.host.widen(min(s.untimed, window), s.least, min(mostLate, doubt), now)
	}
	s.untimed, s.limited = 0, false
	return suspect
}

// Measured takes the least round trip to a source as the system knows it, or zero.
func (r *Receiver) Measured(s *Source, roundTrip time.Duration) {
	if roundTrip > 0 {
		s.noteLeast(roundTrip)
		r.host.noteRoundTrip(roundTrip)
	}
}

// Lost says that packets toward this host were lost. Those of one epoch count once.
func (r *Receiver) Lost(now time.Duration) {
	if now-time.Duration(r.host.changed.Load()) > r.host.epochLength(r.Window()) {
		r.host.cut(now)
	}
}
