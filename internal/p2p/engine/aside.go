package engine

import (
	"context"
	"time"

	"github.com/sluice-mpi/sluice/internal/transport"
)

// An aside is a message between two ranks' monitors. It is never matched, needs no credit, is read even by a rank
// that computes, and changes nothing that a deadlock.Mark counts. It stays behind the frames that left before it.

type asides struct {
	onAside  func(from int32, message []byte)
	arriving map[origin][]byte
	// unheard holds the asides that came before onAside.
	unheard   []func()
	lastAside uint32
	nodding   bool // the caller that polls was woken for one, and need not spin afterwards
}

const lastPart = 1

// Ended returns a channel that is closed soon after the engine fails or is closed.
func (e *Engine) Ended() <-chan struct{} { return e.helperDone }

// OnAside has receive called with each aside. It runs under the engine's lock, and must not block.
func (e *Engine) OnAside(receive func(from int32, message []byte)) {
	e.lock()
	defer e.unlock()
	e.onAside = receive
	for _, deliver := range e.unheard {
		deliver()
	}
	e.unheard = nil
}

// SendAside returns when a message has left, or the context or the engine has ended.
func (e *Engine) SendAside(ctx context.Context, rank int32, message []byte) error {
	const shortestPause, longestPause = 50 * time.Microsecond, 10 * time.Millisecond
	var id uint32
	for pause := shortestPause; ctx.Err() == nil; {
		if err := e.enter(); err != nil {
			return err
		}
		if id == 0 {
			e.lastAside++
			id = e.lastAside
		}
		const longestPart = 8 << 10
		n := min(len(message), e.transport.MaxPayload()/2, longestPart)
		h, payload := e.transport.Reserve(rank, n, false)
		if h != nil {
			if h.Kind, h.Flags, h.ID = frameAside, 0, id; n == len(message) {
				h.Flags = lastPart
			}
			message = message[copy(payload, message[:n]):]
			e.transport.Publish(transport.Urgent | transport.Trivial)
		}
		e.unsettled = true
		e.transport.Nudge()
		e.leaveBackground()
		switch {
		case h == nil:
			time.Sleep(pause)
			pause = min(2*pause, longestPause)
		case len(message) == 0:
			return nil
		default:
			pause = shortestPause
		}
	}
	return ctx.Err()
}

func (e *Engine) takeAside(h *transport.Header, payload []byte) {
	e.nodding = e.poller != 0
	key := origin{h.Source, h.ID}
	message := append(e.arriving[key], payload...)
	delete(e.arriving, key)
	switch {
	case h.Flags != lastPart:
		if e.arriving == nil {
			e.arriving = map[origin][]byte{}
		}
		e.arriving[key] = message
	case e.onAside == nil:
		e.unheard = append(e.unheard, func() { e.onAside(key.peer, message) })
	default:
		e.onAside(key.peer, message)
	}
}
