package network

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

// A write costs about as much as a hundred short messages do otherwise, so they are batched. The first frame to a peer
// leaves at once, and those right behind it are held until the rank next polls. If the program computes instead, they
// wait for the engine's tick. Batching is then switched off for several times as long as they waited.
const (
	burstGap    = 5 * time.Microsecond
	longestHold = 50 * time.Microsecond
	fullWrite   = 32 << 10

	// Links share mostQueues buffers for the frames that wait for a grant.
	queueSize  = 2 * (frameHeaderSize + longestQueued)
	mostQueues = 32
	// A bulk frame is not worth its header for less.
	shortestBulk = 256
)

type output struct {
	draft   transport.Header
	draftTo *link
	draftAt int
	queues  buffers
	refused bool // a Reserve failed, and its caller may be asleep

	listed               []*link       // with frames held, or with a grant to send
	spare                []*link       // takes the place of listed while that is flushed
	published, heldSince time.Duration // when the last frame was published, and the first was held
	holding              bool
	unbatched            int // how many frames must leave one by one before batching resumes

	header segment
	bulk   transport.Header
	parts  [4][]byte
}

type outbound struct {
	sender     pace.Sender
	queue      []byte    // frames, of which the first may have partly left
	buffer     []byte    // the shared buffer that the queue lies in
	small      [128]byte // holds the queue when that is short
	nontrivial int       // the length of the queue up to its last frame that is not trivial
	bulkLeft   int       // the bulk bytes that the engine has yet to pass to Send

	// The rest of a segment that the stream refused: first the transport's own bytes, and then the engine's.
	stuck, borrowed []byte

	asked                 bool // for room for a frame that found no buffer
	isListed, isUnwritten bool
	wroteAtPoll           uint64
	yieldingSince         time.Duration // zero unless a write waits for the host's own link
}

func (l *link) writable() bool { return l.open && len(l.stuck)|len(l.borrowed) == 0 }

// Reserve implements transport.Network.
func (t *Transport) Reserve(to peer.ID, n int) (*transport.Header, []byte) {
	l, size := t.linkTo(to), frameHeaderSize+n
	if len(l.queue)+size > cap(l.queue) && !t.makeRoom(l, size) {
		t.refused = true
		t.showWork()
		return nil, nil
	}
	t.draft, t.draftTo, t.draftAt = transport.Header{Source: int32(n)}, l, len(l.queue)
	l.queue = l.queue[:t.draftAt+size]
	return &t.draft, l.queue[t.draftAt+frameHeaderSize:]
}

// makeRoom reports whether a link's queue can now take a frame of some size.
func (t *Transport) makeRoom(l *link, size int) bool {
	if t.holding && (len(l.queue)+size > queueSize || l.buffer == nil && t.queues.taken == mostQueues) {
		t.flush()
	}
	switch need := len(l.queue) + size; {
	case need > queueSize:
		return false
	case l.buffer != nil:
		l.queue = append(l.buffer, l.queue...)
	case need <= len(l.small):
		l.queue = append(l.small[:0], l.queue...)
	case t.queues.taken == mostQueues && !t.mayBypass(l, size):
		return false
	default:
		l.buffer, l.asked = t.borrow(&t.queues), false
		l.queue = append(l.buffer, l.queue...)
	}
	return true
}

// mayBypass reports whether a frame may go although all shared buffers are taken, perhaps by peers that do not read.
// It may if it can leave at once, or if its peer has shown that it reads, by granting room after being asked. Such a
// frame is written when it is published, and the link keeps a copy of what was not granted. So a peer that reads waits
// for no other and costs at most one frame, and one that has stopped reading gets no more memory.
func (t *Transport) mayBypass(l *link, size int) bool {
	if len(l.queue) > 0 || !l.writable() {
		return false
	}
	l.sender.Lapse(t.now())
	if room := l.sender.Room(); room >= size || l.asked && room > 0 {
		return !t.yieldsToGrants(l, size)
	}
	if !l.asked {
		// Giving up the room that it has makes any that it has later an answer.
		l.asked = true
		l.sender.Forgo()
		t.write(l, 0, nil, size)
		t.account(l)
	}
	return false
}

// Publish implements transport.Network.
func (t *Transport) Publish(urgency transport.Urgency) {
	defer t.showWork()
	l := t.draftTo
	copy(l.queue[t.draftAt:], bytesOf(&t.draft))
	if urgency&transport.Trivial == 0 {
		l.nontrivial = len(l.queue)
	}
	now := t.now()
	if t.draftAt == 0 {
		l.sender.Lapse(now)
	}
	if t.queues.taken > mostQueues { // see mayBypass
		if t.push(l); l.buffer != nil {
			t.queues.put(l.buffer)
			l.queue, l.buffer = slices.Clone(l.queue), nil
		}
		return
	}
	if urgency&transport.More != 0 {
		t.list(l)
		t.account(l)
		return
	}
	if urgency&^transport.Trivial == transport.Routine && l.wroteAtPoll == t.polls && now-t.published < burstGap && len(l.queue) < fullWrite {
		if t.unbatched == 0 {
			t.hold(l, now)
			return
		}
		t.unbatched--
	}
	t.push(l)
	t.published = t.now()
}

// hold leaves a frame for the next flush, and flushes if the oldest has waited long.
func (t *Transport) hold(l *link, now time.Duration) {
	t.list(l)
	t.account(l)
	if t.published = now; !t.holding {
		t.holding, t.heldSince = true, now
	} else if now-t.heldSince > longestHold {
		t.flush()
		t.published = t.now()
	}
}

// list has flush visit a link.
func (t *Transport) list(l *link) {
	if !l.isListed {
		l.isListed = true
		if t.listed = append(t.listed, l); len(t.listed) == 1 {
			t.config.Unsettled()
		}
	}
}

// flush writes the frames that are held, and the limits that are due.
func (t *Transport) flush() {
	if t.holding {
		t.holding = false
		if late := t.now() - t.published; late > longestHold && slices.ContainsFunc(t.listed, (*link).ready) {
			t.unbatched = int(min(late, 10*time.Millisecond) / time.Microsecond)
		}
	}
	flushing := t.listed
	t.listed, t.spare = t.spare[:0], nil
	for _, l := range flushing {
		l.isListed = false
		t.push(l)
	}
	t.spare = flushing
}

func (l *link) ready() bool { return l.writable() && len(l.queue) > 0 && l.sender.Room() > 0 }

// push writes as much of a link's queue as is granted, and whatever pacing has to say.
func (t *Transport) push(l *link) {
	if l.puller != nil {
		t.fetch(l)
	}
	if l.writable() {
		n := min(len(l.queue), l.sender.Room())
		if t.yieldsToGrants(l, n) {
			n = 0
			t.list(l)
		}
		if n > 0 || l.source.Due() || l.sender.Room() == 0 && len(l.queue)+l.bulkLeft > 0 && l.sender.MustAsk() {
			t.write(l, n, nil, 0)
		}
	}
	t.account(l)
}

// yieldsToGrants reports whether a write should wait for the host's own link. No event says when that is over,
// so it waits only while a caller polls, and keeps that awake.
func (t *Transport) yieldsToGrants(l *link, n int) bool {
	if n <= pace.ShortWrite || l.source.Unswitched || !t.config.Polling() || !t.uplink.Full(t.now()) {
		return false
	}
	// Ranks that do not poll never wait, and could keep the link full for ever.
	const longestYield = 500 * time.Millisecond
	if l.yieldingSince == 0 {
		l.yieldingSince = t.now()
	} else if t.now()-l.yieldingSince > longestYield {
		return false
	}
	t.wakeSleeper()
	return true
}

// write sends a segment of n queued bytes, and perhaps a bulk frame behind them. It asks for room for all that
// is left, and for extra bytes that the engine still holds.
func (t *Transport) write(l *link, n int, bulk []byte, extra int) {
	parts := append(t.parts[:0], t.header.bytes(), l.queue[:n])
	length, more := n, len(l.queue)-n+extra
	if bulk != nil {
		parts, length = append(parts, bytesOf(&t.bulk), bulk), n+frameHeaderSize+len(bulk)
	}
	if l.bulkLeft > 0 {
		more += frameHeaderSize + l.bulkLeft
	}
	t.header = segment{length: uint32(length), limit: l.source.Announce(), stamp: l.source.Stamp(t.now())}
	if l.tellsOfLoss {
		t.header.length, l.tellsOfLoss = t.header.length|resent, false
	}
	t.header.start, t.header.want = l.sender.Send(length, more)
	if written := t.streams.Write(l.peer, parts); written < segmentSize+length {
		parts = skip(parts, written)
		if bulk != nil {
			l.borrowed, parts = parts[len(parts)-1], parts[:len(parts)-1]
		}
		l.stuck = slices.Concat(parts...)
	}
	if t.parts[3] = nil; length > pace.ShortWrite && !l.source.Unswitched {
		t.uplink.Wrote(l.peer, length, t.now())
		l.yieldingSince = 0
	}
	l.wroteAtPoll, t.state.EmptyPolls = t.polls, 0
	if l.queue, l.nontrivial = l.queue[n:], max(0, l.nontrivial-n); len(l.queue) == 0 {
		if l.queue = l.small[:0]; l.buffer != nil {
			t.queues.put(l.buffer)
			l.buffer = nil
		}
	}
	if t.refused {
		t.refused = false
		t.wakeSleeper()
	}
}

// skip drops n bytes from the front of parts, and keeps their number.
func skip(parts [][]byte, n int) [][]byte {
	for i, part := range parts {
		dropped := min(n, len(part))
		parts[i], n = part[dropped:], n-dropped
	}
	return parts
}

// resume follows an event that says that a stream can be written.
func (t *Transport) resume(l *link) {
	if !l.writable() {
		parts := append(t.parts[:0], l.stuck, l.borrowed)
		skip(parts, t.streams.Write(l.peer, parts))
		l.stuck, l.borrowed, parts[0], parts[1] = parts[0], parts[1], nil, nil
		if l.writable() {
			l.stuck, l.borrowed = nil, nil
		}
	}
	t.push(l)
	t.wakeSleeper()
}

// account keeps State.Unsent at the number of links that have something to write.
func (t *Transport) account(l *link) {
	if unwritten := l.nontrivial|len(l.stuck)|len(l.borrowed) != 0; unwritten != l.isUnwritten {
		if l.isUnwritten = unwritten; unwritten {
			t.state.Unsent++
		} else {
			t.state.Unsent--
		}
	}
}

// Send implements transport.Network.
func (t *Transport) Send(to peer.ID, h transport.Header, bytes []byte, mode transport.Mode) (n int, borrowed bool) {
	l := t.linkTo(to)
	switch {
	case mode == transport.Early:
		n = t.sendEarly(l, h, bytes)
	case mode == transport.Whole:
		n = t.sendWhole(l, h, bytes)
	case len(bytes) > 0:
		n = t.sendBulk(l, h, bytes)
	}
	t.showWork()
	return n, len(l.borrowed) > 0
}

// sendBulk returns how many bytes it has put in a segment. What the stream refuses of them stays in l.borrowed.
func (t *Transport) sendBulk(l *link, h transport.Header, bytes []byte) int {
	l.bulkLeft = len(bytes)
	n := l.bulkRoom(bytes)
	if n == 0 || t.yieldsToGrants(l, n) {
		if t.push(l); l.writable() && len(l.queue) == 0 && l.sender.Room() > 0 && l.bulkRoom(bytes) == 0 {
			l.sender.Forgo()
			t.write(l, 0, nil, 0)
		}
		return 0
	}
	l.bulkLeft -= n
	t.writeBulk(l, h, bytes[:n])
	t.account(l)
	return n
}

// bulkRoom returns how many of the bytes can leave now, behind the whole queue.
func (l *link) bulkRoom(bytes []byte) int {
	n := min(len(bytes), longestBulk, l.sender.Room()-len(l.queue)-frameHeaderSize)
	if !l.writable() || n < min(len(bytes), shortestBulk) {
		return 0
	}
	return n
}

func (t *Transport) writeBulk(l *link, h transport.Header, bytes []byte) {
	t.bulk = h
	t.bulk.Source = -int32(len(bytes))
	t.write(l, len(l.queue), bytes, 0)
}

// sendEarly sends nothing rather than a short part, which would hide too little of the round trip.
func (t *Transport) sendEarly(l *link, h transport.Header, bytes []byte) int {
	n := min(l.bulkRoom(bytes), l.spareRoom())
	if n < min(len(bytes), longestQueued) {
		n = 0
	} else {
		t.writeBulk(l, h, bytes[:n])
		l.copyBorrowed()
	}
	t.push(l)
	return n
}

func (t *Transport) sendWhole(l *link, h transport.Header, bytes []byte) int {
	if len(l.queue) == 0 {
		l.sender.Lapse(t.now())
	}
	if !l.writable() || len(bytes) > min(longestPayload, l.spareRoom()) {
		return 0
	}
	t.bulk = h
	t.bulk.Source = int32(len(bytes))
	t.write(l, len(l.queue), bytes, 0)
	l.copyBorrowed()
	t.account(l)
	return len(bytes)
}

// spareRoom returns how many bytes could go unasked, and still leave room for the control frames that follow.
func (l *link) spareRoom() int {
	const controlFrames = 256
	return l.sender.Room() - len(l.queue) - frameHeaderSize - controlFrames
}

// copyBorrowed copies what the stream refused of the engine's bytes.
func (l *link) copyBorrowed() { l.stuck, l.borrowed = append(l.stuck, l.borrowed...), nil }
