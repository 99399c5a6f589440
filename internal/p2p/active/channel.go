package active

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A Channel is a handler for whole messages of any length. It cuts them into frames, and queues what lacks room.
type Channel struct {
	port     Port
	receive  func(from peer.ID, message []byte)
	leaving  map[peer.ID][]*Message
	arriving map[peer.ID][]byte
}

// A Message waits in a channel until it has left.
type Message struct {
	Bytes  []byte // what has yet to leave
	Urgent bool
	Left   func() // if set, it is called when the last frame has left

	begun bool
}

// The flags of a frame.
const (
	first = 1 << iota
	last
)

// Open makes a channel the handler of an ID. receive may keep its message, and must not block.
func (t *Table) Open(id ID, c *Channel, receive func(from peer.ID, message []byte)) {
	*c = Channel{port: t.Port(id), receive: receive, leaving: map[peer.ID][]*Message{}, arriving: map[peer.ID][]byte{}}
	t.Register(id, c)
}

// Send writes as much of a message as has room, and queues the rest.
func (c *Channel) Send(to peer.ID, m *Message) {
	if c.leaving[to] = append(c.leaving[to], m); len(c.leaving[to]) == 1 {
		c.Resume(to)
	}
}

// Withdraw drops a message, unless it has left. Its receiver gets none of it.
func (c *Channel) Withdraw(to peer.ID, m *Message) {
	c.keep(to, slices.DeleteFunc(c.leaving[to], func(other *Message) bool { return other == m }))
}

func (c *Channel) keep(to peer.ID, queue []*Message) {
	if c.leaving[to] = queue; len(queue) == 0 {
		delete(c.leaving, to)
	}
}

// Resume implements Handler.
func (c *Channel) Resume(to peer.ID) {
	const longestPart = 8 << 10
	for len(c.leaving[to]) > 0 {
		m := c.leaving[to][0]
		h, payload := c.port.Reserve(to, min(len(m.Bytes), c.port.MaxPayload()/2, longestPart))
		if h == nil {
			return
		}
		if h.Flags = 0; !m.begun {
			h.Flags, m.begun = first, true
		}
		if m.Bytes = m.Bytes[copy(payload, m.Bytes):]; len(m.Bytes) > 0 {
			c.port.Publish(m.Urgent)
			continue
		}
		h.Flags |= last
		c.port.Publish(m.Urgent)
		if c.keep(to, c.leaving[to][1:]); m.Left != nil {
			m.Left()
		}
	}
}

// Receive implements Handler.
func (c *Channel) Receive(h *transport.Header, payload []byte) {
	message := c.arriving[h.Source]
	if h.Flags&first != 0 {
		message = nil
	}
	if message = append(message, payload...); h.Flags&last == 0 {
		c.arriving[h.Source] = message
		return
	}
	delete(c.arriving, h.Source)
	c.receive(h.Source, message)
}
