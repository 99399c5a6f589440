// Package pace decides how many bytes may be on the network toward a host. It is a state machine with no I/O,
// clock or lock. Each rank has a Receiver, and the receivers of a host share one Host.
//
// The bytes from one rank to another are numbered. The receiver announces a limit, and the sender says how far
// it has come and how far it wants to go. A limit rises in three ways:
//
//   - A grant answers a want. The grants of all of a host's ranks stay within the host's window.
//   - An allowance is always open, so that a short message need not ask. All of them together are small.
//   - A lease widens the allowance of a recent sender, by its share of about one more window. It lapses.
//
// Invariants:
//
//  1. A sender never passes the limit, and a limit never falls.
//  2. A sender that lacks room has told of a want beyond its limit.
//  3. A want covers only bytes that will be sent without any further call by a program. So every granted
//     byte arrives, and pacing can delay a message but never wait for one.
//  4. A rank that is late or stopped, at either end, holds a part of the window for only a few round trips.
package pace

import "time"

// A Position counts the bytes of one direction. It wraps.
type Position uint32

func (p Position) after(q Position) int { return int(int32(p - q)) }

func (p Position) plus(n int) Position { return p + Position(n) }

func later(p, q Position) Position {
	if p.after(q) > 0 {
		return p
	}
	return q
}

// farthest caps a want, so that positions compare.
const farthest = 1 << 29

const (
	// shallow is what even a poor switch can queue for one port.
	shallow = 16 << 10
	// A sender gives up a lease that has not been renewed for this long.
	leaseTime = time.Second
)

// Allowance returns what a sender may always have in flight, where so many pairs of ranks lead into the
// receiver's host. Beyond a few it falls with their square, as the pairs that cross a link between switches grow.
func Allowance(pairs int) int {
	const few, oneShortFrame = 4, 64
	return max(oneShortFrame, min(shallow/pairs, shallow*few/pairs/pairs))
}

// A Sender is the sending end of one direction.
type Sender struct {
	position, limit, told Position
	allowance             int
	renewed               time.Duration
}

// NewSender returns a sender with the allowance that its receiver assumes.
func NewSender(allowance int) Sender { return Sender{limit: Position(allowance), allowance: allowance} }

// Room returns how many bytes may be sent now.
func (s *Sender) Room() int { return s.limit.after(s.position) }

// Raise takes a limit from the receiver.
func (s *Sender) Raise(limit Position, now time.Duration) {
	if limit.after(s.limit) > 0 && limit.after(s.position) > 0 {
		s.limit, s.renewed = limit, now
	}
}

// Lapse gives up a lease that is too old. It comes before new bytes are queued.
func (s *Sender) Lapse(now time.Duration) {
	if now-s.renewed > leaseTime && s.told.after(s.position) <= 0 {
		s.position = later(s.position, s.limit.plus(-s.allowance))
	}
}

// Forgo gives up all room. It is for a remainder too small to use, which the receiver would wait for.
func (s *Sender) Forgo() { s.position = s.limit }

// MustAsk reports whether a sender that has bytes and no room has yet to say so.
func (s *Sender) MustAsk() bool { return s.told.after(s.limit) <= 0 }

// Send takes room for n bytes, behind which more are waiting. It returns where they start, and the want.
func (s *Sender) Send(n, more int) (start, want Position) {
	start = s.position
	s.position = start.plus(n)
	s.told = s.position.plus(min(more, farthest))
	return start, s.told
}
