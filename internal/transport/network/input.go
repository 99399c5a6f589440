package network

import (
	"errors"
	"fmt"

	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

const (
	readSize = longestPayload + 1<<10
	// A frame that arrives in parts is gathered in a buffer. This many are shared.
	mostPartials = 8
	// Long frames may share more, since a buffer made for one frame is garbage afterwards.
	mostLongPartials, longPartial = 64, 4 << 10
	// A longer rest of a bulk frame is read straight into its place.
	worthPlacing = 4 << 10
)

type input struct {
	frame   transport.Header
	payload []byte
	arrived bool   // Receive is to return the frame
	partial []byte // the buffer that it lies in, if it arrived in parts

	// All links are read into one buffer, which is used up before the next read.
	buffer, unread []byte
	reading        *link
	lastArrival    pace.Interval // of the last byte in unread, if the stream had no more; otherwise zero
	body           int           // how much of unread belongs to the current segment
	events         []Event
	partials       buffers
	silence
	polls uint64 // counts the calls of look
}

type inbound struct {
	segment segment // the current one, with length and start moving on as its body arrives
	// The part of a segment's header, a frame's header or a payload that has arrived so far.
	segmentBytes, headerBytes int
	gathered                  []byte
	header                    transport.Header
}

// Receive implements transport.Network.
func (t *Transport) Receive() (*transport.Header, []byte) {
	t.arrived, t.payload = false, nil
	if t.partial != nil {
		if cap(t.partial) == t.partials.size {
			t.partials.put(t.partial)
		}
		t.partial = nil
	}
	if len(t.unread) > 0 {
		t.parse()
	} else {
		t.look()
	}
	if t.showWork(); !t.arrived {
		return nil, nil
	}
	return &t.frame, t.payload
}

// look handles events until a frame has arrived. It polls the streams at most once, and first sends what was held.
func (t *Transport) look() {
	t.polls++
	t.resumePacing()
	for polled := false; ; polled = true {
		for len(t.events) > 0 {
			event := t.events[0]
			t.events = t.events[1:]
			if t.handle(event) {
				return
			}
		}
		if t.flush(); polled {
			return
		}
		t.events = t.poll(t.state.Due.Load() && t.state.Due.Swap(false))
	}
}

func (t *Transport) handle(event Event) bool {
	l := t.links.Get(event.Peer)
	if l == nil {
		l = t.newLink(event.Peer)
	}
	if !l.open {
		l.open, event.Writable = true, true
		t.measure(l)
	}
	if event.Writable {
		t.resume(l)
	}
	return event.Readable && t.read(l) || event.Fetched && t.fetched(l)
}

// read takes what one stream has, and reports whether that completes a frame.
func (t *Transport) read(l *link) bool {
	var place []byte
	if n := min(int(l.segment.length), int(-l.header.Source)); l.inBulk() && l.segmentBytes == 0 && n >= worthPlacing {
		t.frame = l.header
		t.frame.Source = l.peer
		place = t.config.Place(&t.frame, n)
	}
	rest := t.buffer
	if place != nil {
		// Just the next headers, so that the next payload can be placed too.
		rest = rest[:segmentSize+frameHeaderSize]
	}
	n := t.streams.Read(l.peer, place, rest)
	if n == 0 {
		return false
	}
	t.state.EmptyPolls = 0
	t.wakeSleeper()
	placed := min(n, len(place))
	t.reading, t.unread = l, rest[:n-placed]
	if t.lastArrival = (pace.Interval{}); n < len(place)+len(rest) && !l.source.Unswitched {
		t.lastArrival = t.arrival()
	}
	if placed == 0 {
		return t.parse()
	}
	t.count(l, placed)
	t.deliverBulk(l, place[:placed])
	return true
}

func (l *link) inBulk() bool { return l.headerBytes == frameHeaderSize && l.header.Source < 0 }

// count tells the pacer of n bytes of a segment's body.
func (t *Transport) count(l *link, n int) {
	s := &l.segment
	s.length, s.start = s.length-uint32(n), s.start+pace.Position(n)
	now := t.now()
	t.pacer.Arrive(l.source, n, s.start, s.want, now)
	if t.lastArrival.Most != 0 && len(t.unread) == t.body {
		t.timeRoundTrip(l, now)
	}
	t.keepFlushing()
}

// parse goes through what was read until it has a frame, and reports whether it has.
func (t *Transport) parse() bool {
	for l := t.reading; len(t.unread) > 0 && !t.arrived; {
		var err error
		switch {
		case t.body > 0:
			err = t.parseFrame(l)
		case l.segmentBytes == 0 && l.segment.length > 0:
			t.body = min(int(l.segment.length), len(t.unread))
			t.count(l, t.body)
		default:
			err = t.parseSegment(l)
		}
		if err != nil {
			t.unread, t.body = nil, 0
			t.streams.Drop(l.peer, err)
		}
	}
	return t.arrived
}

func (t *Transport) parseSegment(l *link) error {
	s := &l.segment
	n := copy(s.bytes()[l.segmentBytes:], t.unread)
	t.unread = t.unread[n:]
	if l.segmentBytes += n; l.segmentBytes < segmentSize {
		return nil
	}
	l.segmentBytes = 0
	if s.length&resent != 0 {
		s.length &^= resent
		t.pacer.Lost(t.now())
	}
	l.segmentLength = s.length
	if !l.source.Allows(s.start, int(s.length)) {
		return errors.New("it sent more than it was granted")
	}
	l.sender.Raise(s.limit, t.now())
	if s.length == 0 {
		t.count(l, 0)
	}
	if len(l.queue) > 0 {
		t.list(l)
	}
	return nil
}

// take returns up to n bytes of the current segment's body.
func (t *Transport) take(n int) []byte {
	n = min(n, t.body)
	taken := t.unread[:n]
	t.unread, t.body = t.unread[n:], t.body-n
	return taken
}

func (t *Transport) parseFrame(l *link) error {
	if l.headerBytes < frameHeaderSize {
		l.headerBytes += copy(bytesOf(&l.header)[l.headerBytes:], t.take(frameHeaderSize-l.headerBytes))
		if l.headerBytes < frameHeaderSize {
			return nil
		}
		if n := l.header.Source; n > longestPayload || n < -longestBulk {
			return fmt.Errorf("it sent a frame of %d bytes", max(int(n), -int(n)))
		}
	}
	switch n := int(l.header.Source); {
	case n < 0:
		if t.body > 0 {
			t.deliverBulk(l, t.take(-n))
		}
	case l.gathered == nil && n <= t.body:
		t.deliver(l, t.take(n))
	case t.body > 0:
		if l.gathered == nil {
			l.gathered = t.roomToGather(n)
		}
		if l.gathered = append(l.gathered, t.take(n-len(l.gathered))...); len(l.gathered) == n {
			t.partial, l.gathered = l.gathered, nil
			t.deliver(l, t.partial)
		}
	}
	return nil
}

// roomToGather returns a buffer for a frame that arrives in parts. Every peer may be amid one, however short.
func (t *Transport) roomToGather(n int) []byte {
	if t.partials.taken >= mostPartials && n < longPartial || t.partials.taken == mostLongPartials {
		return make([]byte, 0, n)
	}
	return t.borrow(&t.partials)
}

func (t *Transport) deliver(l *link, payload []byte) {
	t.frame, t.payload, t.arrived = l.header, payload, true
	t.frame.Source, l.headerBytes = l.peer, 0
}

// deliverBulk passes on as much of a bulk frame as has arrived, and leaves the rest as a frame of its own.
func (t *Transport) deliverBulk(l *link, payload []byte) {
	t.deliver(l, payload)
	if l.header.Source += int32(len(payload)); l.header.Source < 0 {
		l.header.SetOffset(l.header.Offset() + int64(len(payload)))
		l.headerBytes = frameHeaderSize
	}
}
