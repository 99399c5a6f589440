package pace

import "time"

// Timed takes a round trip through the network alone, which ended with so many bytes of one write from a source.
// It reports whether the delay was long enough to suggest that a packet was sent again.
func (r *Receiver) Timed(s *Source, roundTrip time.Duration, written int, now time.Duration) (suspect bool) {
	if roundTrip == 0 || s.Unswitched {
		return false
	}
	r.Measured(s, roundTrip)
	r.host.noteWrite(written, roundTrip)
	s.samples++
	// One sample must not speak for all that a late rank has just read.
	most := r.Window() / 2
	switch {
	case queued(roundTrip, s.least):
		if s.lateness == 0 { // where the system has no time stamps, a late rank's delay is in the round trip
			r.host.narrow(min(s.untimed, most))
		}
		suspect = queued(roundTrip/2, s.least)
	case s.limited && (s.settled() || !queued(roundTrip, time.Duration(r.host.nearest.Load()))):
		r.host.widen(min(s.untimed, 2*most), s.least, now)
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
