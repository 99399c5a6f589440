package pace

import "time"

// unpaced reports whether a source needs no grants.
func (r *Receiver) unpaced(s *Source) bool { return s.Unswitched && r.config.Window == 0 }

func leasePeriod(now time.Duration) uint32 { return uint32(now / leaseTime) }

// lessees returns how many senders have a lease from this host.
func (r *Receiver) lessees(now time.Duration) int {
	return max(1, r.host.lessees.count(leasePeriod(now)))
}

// noteBurst gives a source a lease when it first has to ask for room. The lease lasts while it keeps sending.
func (r *Receiver) noteBurst(s *Source, n int, now time.Duration) {
	if now-s.active > 2*leaseTime {
		s.burst = 0
	}
	if s.active = now; s.need() > 0 {
		if s.granted == 0 && !s.waiting {
			s.burst /= 2
		}
		s.burst = max(s.burst, n+s.demand())
	}
	if s.burst > 0 && !r.unpaced(s) {
		r.host.lessees.see(&s.asLessee, leasePeriod(now))
	}
}

// leasable returns the sum of the host's leases. A window far above its floor shows a network that has had no queue
// for a long time, and that should pay nothing for pacing.
func (r *Receiver) leasable(window int) int {
	if r.config.Window > 0 || r.host.ceiling.Load() == int64(window) {
		return window
	}
	earned := max(0, window-4*max(shallow, int(r.host.floor.Load())))
	return min(largestWindow, max(shallow, window+3*earned))
}

// standing returns what a source may send without asking.
func (r *Receiver) standing(s *Source, now time.Duration) int {
	if r.unpaced(s) {
		return 4 << 20
	}
	if s.burst == 0 {
		return r.config.Allowance
	}
	window, lessees := r.Window(), r.lessees(now)
	share, ample := r.leasable(window)/lessees, max(4*s.burst, shallow)
	s.limited = s.limited || share < ample && window > 2*shallow
	if s.burst <= share {
		// A lease for two bursts is renewed by the replies, and needs no write of its own. Only one is used at a time.
		const strayMessages = 512
		return r.config.Allowance + max(2*s.burst, min(share, ample)) + strayMessages
	}
	// The start of a burst hides the round trip of asking. That is worth the risk only if the window is wide.
	return r.config.Allowance + max(0, window-2*shallow)/lessees
}
