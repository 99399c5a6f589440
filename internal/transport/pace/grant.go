package pace

import (
	"slices"
	"time"
)

// Resume grants all that the window has room for.
func (r *Receiver) Resume(now time.Duration) {
	window := r.Window()
	if r.host.turnEpoch(window, now) {
		r.wake(0, window)
	}
	for {
		if r.ticket.n == 0 {
			n := r.plan(window, now)
			if n == 0 {
				return
			}
			r.ticket = r.host.issue(n)
		}
		if !r.host.admits(r.config.Rank, r.ticket, window) {
			return
		}
		r.useTicket(window, now)
	}
}

// plan picks the sources for the next ticket, and returns its size: one part of the window, for one source or for
// several that need little. Asks reach all hosts in much the same order, and if they granted in that order they would
// all wait for one sender's link. So each goes round the ring of hosts, from its own place.
//
// A source that has its share leaves the line until its next bytes arrive. Without shares the whole window ends up
// at the slowest sender, and the link idles.
func (r *Receiver) plan(window int, now time.Duration) (total int) {
	part, epoch := partOf(window), uint32(r.host.epoch.Load())
	for r.line.length > 0 {
		s, share := r.line.after(int(r.host.lastServed.Load())), window/max(1, r.host.senders.count(epoch))
		n, most := s.need(), part
		if !r.host.hasRoom(total+part, window) {
			// Others may be waiting, so one that turns out to be late should hold little.
			const worthAGrant = 8 << 10
			most = min(part, wholePackets(min(part, max(share, worthAGrant))>>s.lateness))
		}
		if window < 2*int(r.host.floor.Load())+shallow {
			// The first sender to ask would get the whole window of every host, and its link can fill only one at a time.
			// So a sender starts with an equal share among all that have lately asked, and earns more with each grant it uses.
			earned := (1 + s.answers) * window / r.lessees(now)
			share, most = min(share, earned), min(most, wholePackets(earned))
		}
		if most < probe && n >= probe && total+s.granted == 0 && r.config.Window == 0 && r.host.wantsProbe() {
			most = probe
		}
		if n > most+most/4 {
			n = most
		}
		switch {
		case n <= 0 || s.granted > 0 && s.granted+n > max(share, most+most/2):
			s.waiting = false
		case total > 0 && total+n > part:
			return total
		default:
			r.host.senders.see(&s.asSender, epoch)
			r.host.lastServed.Store(int64(s.host))
			s.planned, total, r.next = n, total+n, append(r.next, s)
		}
		r.line.pop(s)
	}
	return total
}

// partOf returns how much of a window to grant at once. Each grant costs both ranks a system call, and several
// must be on their way to keep a link busy.
func partOf(window int) int {
	return min(window, wholePackets(max(window/8, min(window/4+packet/2, 64<<10))))
}

func wholePackets(n int) int { return max(1, n/packet) * packet }

func (r *Receiver) useTicket(window int, now time.Duration) {
	for _, s := range r.next {
		if n := min(s.planned, s.need()); n > 0 {
			s.grants, s.granted, s.limit = append(s.grants, r.ticket.cutOff(n)), s.granted+n, s.limit.plus(n)
			if s.need() == 0 {
				// The last grant covers the headers that the want could not foresee, and the next message.
				const headers = 256
				s.limit = s.limit.plus(min(headers, s.burst/64) + r.standing(s, now))
			}
			r.makeDue(s)
		}
		if s.waiting = s.need() > 0; s.waiting {
			r.line.push(s)
		}
	}
	if r.next = r.next[:0]; r.ticket.n > 0 {
		r.host.takeBack(r.ticket.cutOff(r.ticket.n))
		r.wake(0, window)
	}
}

// redeem follows n bytes from a source. It returns to the window the grants that it has used or given up.
func (r *Receiver) redeem(s *Source, n int, now time.Duration) {
	over := s.granted - min(s.demand(), s.room())
	if over <= 0 {
		return
	}
	window := r.Window()
	before := r.host.horizon(window)
	s.granted, s.limited = s.granted-over, true
	sampleFrom, stale, read := r.host.sampleFrom.Load(), 0, min(n, over)
	for over > 0 {
		part := s.grants[0].cutOff(over)
		if r.host.takeBack(part); part.from < sampleFrom {
			stale += part.n
		}
		if over -= part.n; s.grants[0].n == 0 {
			s.grants = slices.Delete(s.grants, 0, 1)
			s.answers = min(s.answers+1, 1<<20)
			s.noteAnswer(r.host.overtaken(part, window))
		}
	}
	r.host.sampleRate(read, min(read, stale), window, now)
	if s.granted == 0 && s.need() <= 0 {
		s.answers = 0
		r.host.senders.remove(&s.asSender)
	}
	r.wake(before, window)
}

func (s *Source) noteAnswer(late bool) {
	const penalty, latest = 3, 6
	if late {
		s.lateness = min(s.lateness+penalty, latest)
	} else {
		s.lateness = max(0, s.lateness-1)
	}
}

func (r *Receiver) wake(before int64, window int) {
	r.host.wake(r.config.Ranks, before, window, r.config.Wake)
}
