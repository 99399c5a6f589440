package pace

import (
	"sync/atomic"
	"time"
)

// An Uplink keeps the queue of a host's own link short while the host receives. Its grants leave through that queue,
// so a host that sent all that it was granted would stop receiving until that had left, and its senders would idle.
//
// The ranks count what they write in one series, and ask the system whether their own writes have left.
// The queue keeps its order, so an answer also settles what other ranks wrote before.
type Uplink struct {
	receiver *Receiver
	shared   *uplink
	queued   func(peer int32) bool
	writes   []uplinkWrite // that may not have left, the oldest first
}

// uplink is the part that the ranks of a host share: the bytes written, those known to have left, and a time.
type uplink struct{ written, left, lastWrite atomic.Int64 }

type uplinkWrite struct {
	peer int32
	end  int64
}

// ShortWrite is the length up to which a write need not mind the uplink.
const ShortWrite = 512

// NewUplink returns a rank's uplink. queued reports whether the host still has packets to send to a peer.
func NewUplink(r *Receiver, queued func(peer int32) bool) *Uplink {
	return &Uplink{receiver: r, shared: &r.host.uplink, queued: queued}
}

// limit returns how much may be queued, or zero for any amount while the host has less than half its window granted.
func (u *Uplink) limit() int64 {
	// An adapter reports in batches what it has sent, so a fast link needs this much to stay busy.
	const reporting = 500 * time.Microsecond
	host, window := u.receiver.host, u.receiver.Window()
	if host.hasRoom(window/2, window) {
		return 0
	}
	return max(int64(window*2/5), bytesIn(reporting, host.rate.Load()))
}

// Wrote counts a write that was longer than ShortWrite.
func (u *Uplink) Wrote(peer int32, n int, now time.Duration) {
	if u.limit() > 0 {
		u.shared.lastWrite.Store(int64(now))
		// While the link never empties, no write is known to have left. Forgetting one only puts that off.
		const mostWrites = 1024
		if len(u.writes) == mostWrites {
			u.writes = u.writes[1:]
		}
		u.writes = append(u.writes, uplinkWrite{peer, u.shared.written.Add(int64(n))})
		u.Full(now)
	}
}

// Watching reports whether Full should be called now and then, since other ranks may be waiting for what it finds.
func (u *Uplink) Watching() bool { return len(u.writes) > 0 }

// Full reports whether a write should wait.
func (u *Uplink) Full(now time.Duration) bool {
	limit, written := u.limit(), u.shared.written.Load()
	if limit == 0 {
		u.writes = u.writes[:0]
		return false
	}
	backlog := func() int64 { return written - u.shared.left.Load() }
	if last := len(u.writes) - 1; last > 0 && backlog() >= limit && !u.queued(u.writes[last].peer) {
		raise(&u.shared.left, u.writes[last].end)
	}
	for ; len(u.writes) > 0; u.writes = u.writes[1:] {
		if oldest := u.writes[0]; oldest.end > u.shared.left.Load() {
			if backlog() < limit || u.queued(oldest.peer) {
				break
			}
			raise(&u.shared.left, oldest.end)
		}
	}
	// The rank that wrote last may be computing, and never ask. So after the time that it needs, the queue counts as empty.
	if backlog() >= limit && (now-time.Duration(u.shared.lastWrite.Load())).Abs() > u.receiver.host.timeFor(backlog()) {
		raise(&u.shared.left, written)
	}
	return backlog() >= limit
}
