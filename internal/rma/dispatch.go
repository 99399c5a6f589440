package rma

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A dispatcher receives the active messages of all of a rank's windows, and hands each to its channel.
// Apart from ids, its fields change only under the engine's lock.
type dispatcher struct {
	port       *engine.Port
	maxPayload int
	ids        atomic.Uint32 // the last that was given to a window
	windows    map[uint32]*Window
	latest     *Window              // that the last frame was for, to save a look-up
	stalled    map[int32][]*channel // by job rank: those that have a frame for which there was no room

	// What resolve found for the current command, and room to pack its elements.
	spans     []span
	operation *Operation
	packed    []byte

	peakDeferredBytes int // the most that one channel has held at once
}

func dispatcherOf(e *engine.Engine) *dispatcher {
	return e.Handler(active.Window, func(port *engine.Port) active.Handler {
		return &dispatcher{port: port, maxPayload: port.MaxPayload(), windows: map[uint32]*Window{}, stalled: map[int32][]*channel{}}
	}).(*dispatcher)
}

func (d *dispatcher) add(w *Window) error {
	if err := d.port.Enter(); err != nil {
		return err
	}
	defer d.port.Leave(false)
	d.windows[w.own().id] = w
	return nil
}

// remove stops accepting frames for a window. It reports whether the segment may be unmapped, which it may not
// while a grant still waits on a word in it.
func (d *dispatcher) remove(w *Window) bool {
	if d.port.Enter() != nil {
		return false
	}
	defer d.port.Leave(false)
	delete(d.windows, w.own().id)
	d.latest = nil
	idle := true
	for ch := w.channels.Load(); ch != nil; ch = ch.next {
		ch.closed, idle = true, idle && !ch.queued
	}
	return idle
}

// Receive implements active.Handler. It drops a frame that is not from a member of a window.
func (d *dispatcher) Receive(h *transport.Header, payload []byte) {
	w := d.latest
	if w == nil || w.own().id != h.Context {
		if w = d.windows[h.Context]; w == nil {
			return
		}
		d.latest = w
	}
	if uint(h.Rank) >= uint(len(w.targets)) || w.jobRank(int(h.Rank)) != h.Source {
		return
	}
	ch := w.channelTo(int(h.Rank))
	if k := kind(h.Flags & 15); k == replyFrame || k == refusalFrame {
		ch.takeReply(k, h.Tag, payload)
	} else {
		ch.serve(h, payload)
	}
}

// Resume implements active.Handler.
func (d *dispatcher) Resume(peer int32) {
	channels := d.stalled[peer]
	d.stalled[peer] = channels[:0] // each is put back, if at all, at or before its old place
	for _, ch := range channels {
		if ch.stalled = false; !ch.closed {
			ch.replyToDeferred()
			ch.sendQueued()
		}
	}
	if kept := len(d.stalled[peer]); kept < len(channels) {
		clear(channels[kept:])
	}
}
