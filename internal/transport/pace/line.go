package pace

import "math/bits"

// A line holds the sources that wait for a grant, in one queue for each host.
type line struct {
	queues   []struct{ first, last *Source } // by the host's place in the ring
	occupied []uint64                        // a bit for each queue that is not empty
	length   int
}

// push puts a source behind the others of its host.
func (l *line) push(s *Source) {
	for len(l.queues) <= s.host {
		l.queues, l.occupied = append(l.queues, make([]struct{ first, last *Source }, 64)...), append(l.occupied, 0)
	}
	if q := &l.queues[s.host]; q.first == nil {
		q.first, q.last = s, s
		l.occupied[s.host/64] |= 1 << (s.host % 64)
	} else {
		q.last.behind, q.last = s, s
	}
	l.length++
}

// after returns the first source of the next host in the ring that has any. The line must not be empty.
func (l *line) after(host int) *Source {
	for place := host + 1; ; place += 64 - place%64 {
		if place >= len(l.queues) {
			place = 0
		}
		if ahead := l.occupied[place/64] >> (place % 64); ahead != 0 {
			return l.queues[place+bits.TrailingZeros64(ahead)].first
		}
	}
}

// pop removes a source that is the first of its host.
func (l *line) pop(s *Source) {
	if l.queues[s.host].first = s.behind; s.behind == nil {
		l.occupied[s.host/64] &^= 1 << (s.host % 64)
	}
	s.behind = nil
	l.length--
}
