package pace

import "time"

// Config describes a receiver.
type Config struct {
	Host *Host
	// Rank is this one's place among the Ranks of the host.
	Rank, Ranks int
	Allowance   int
	// Window is that of the whole host, or zero to follow the network.
	Window int
	// Due is called when a source must be told its limit, and has not been since the last call.
	Due func(*Source)
	// Wake is called for a rank of the host, by its place, that should call Resume.
	Wake func(rank int)
}

// A Receiver grants to all of a rank's senders, in turn. Times are those of a clock that the host's ranks share.
type Receiver struct {
	config Config
	host   *Host
	line   line
	// ticket is the rank's turn at the host's window, and next has the sources that it is for.
	ticket ticket
	next   []*Source
}

// A Source is the receiving end of one direction.
type Source struct {
	Peer int32
	// Unswitched says that the path ends on this machine, so that it has no queue to spare.
	Unswitched bool
	Path
	host   int     // its place in the ring
	behind *Source // the next of its host in the line

	// The sender has said that it wants to reach want, and this rank has asked it for the bytes up to promised.
	// It may go as far as limit, and has been told announced.
	arrived, want, promised, limit, announced Position

	grants  []ticket // that have not arrived, the oldest first
	granted int      // their sum
	planned int      // its part of the rank's ticket
	// While others wait, its grants are halved this many times. It rises when it is slow to use one.
	lateness int
	answers  int // how many grants it has used since it began to ask
	// burst is how many bytes it has lately sent at once. It is zero unless it has a lease.
	burst        int
	waiting, due bool // waiting: it is in the receiver's line or next
	active       time.Duration

	asLessee, asSender membership
	// untimed counts the bytes since the last round trip was timed. If they were limited, a wider window would
	// have let them come sooner.
	untimed int
	limited bool
}

// NewReceiver returns a receiver with no sources.
func NewReceiver(config Config) *Receiver {
	return &Receiver{config: config, host: config.Host}
}

// Add returns a new source. The hosts are served in a ring, and host is the place of the peer's after this one.
func (r *Receiver) Add(peer int32, host int) *Source {
	limit := Position(r.config.Allowance)
	return &Source{Peer: peer, host: host, limit: limit, announced: limit}
}

// Window returns that of the host.
func (r *Receiver) Window() int {
	if r.config.Window > 0 {
		const smallest = 512
		return min(max(smallest, r.config.Window), largestWindow)
	}
	return r.host.size()
}

// Waiting reports whether a sender lacks a grant. Resume must be called now and then while one does.
func (r *Receiver) Waiting() bool { return r.ticket.n > 0 }

// Announce returns the limit to send to a source.
func (s *Source) Announce() Position {
	s.announced, s.due = s.limit, false
	return s.limit
}

// Due reports whether a source has yet to be told of its limit.
func (s *Source) Due() bool { return s.due }

// Allows reports whether a sender that keeps the rules may send n bytes from start.
func (s *Source) Allows(start Position, n int) bool {
	return start.after(s.arrived) >= 0 && n <= s.announced.after(start)
}

// Arrive says that n more bytes have come, which end at a position.
func (r *Receiver) Arrive(s *Source, n int, end, want Position, now time.Duration) {
	s.arrived, s.want, s.promised = end, later(want, end), later(s.promised, end)
	s.untimed += n
	if s.granted > 0 {
		r.redeem(s, n, now)
	}
	r.review(s, n, now)
}

// Expect says that a source will want n bytes more, which saves it the asking.
func (r *Receiver) Expect(s *Source, n int64, now time.Duration) {
	s.promised = s.arrived.plus(int(min(farthest, int64(s.promised.after(s.arrived))+n)))
	r.review(s, 0, now)
}

func (s *Source) demand() int { return later(s.want, s.promised).after(s.arrived) }

func (s *Source) room() int { return s.limit.after(s.arrived) }

// need returns how much of a source's demand has no room.
func (s *Source) need() int { return s.demand() - s.room() }

// review follows a change in a source's demand, which came with n bytes.
func (r *Receiver) review(s *Source, n int, now time.Duration) {
	r.noteBurst(s, n, now)
	if s.need() > 0 && !r.unpaced(s) {
		if !s.waiting {
			s.waiting = true
			r.line.push(s)
		}
		r.makeDue(s) // no grant may come until it has used its room, so it must know of all of it
	} else {
		standing := r.standing(s, now)
		s.limit = later(s.limit, s.arrived.plus(standing))
		if left := s.announced.after(s.arrived); left < standing/2 || left < s.demand() && s.need() <= 0 {
			r.makeDue(s)
		}
	}
	if r.line.length|r.ticket.n != 0 {
		r.Resume(now)
	}
}

func (r *Receiver) makeDue(s *Source) {
	if !s.due && s.limit != s.announced {
		s.due = true
		r.config.Due(s)
	}
}
