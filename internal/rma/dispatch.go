package rma

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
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
	recent     [64]*Window               // by the low bits of the ID, since a direct call cannot look in a map
	stalled    map[int32]*fifo[*channel] // by job rank: those that have a frame for which there was no room

	// What resolve found for the current command, and room to pack its elements.
	spans     []span // the first spanCount are in use
	spanCount int
	operation goruntime.Unowned[Operation] // its window keeps it
	packed    []byte

	lastError         error // see newError
	peakDeferredBytes int   // the most that one channel has held at once
}

func dispatcherOf(e *engine.Engine) *dispatcher {
	return e.Handler(active.Window, func(port *engine.Port) active.Handler {
		return &dispatcher{port: port, maxPayload: port.MaxPayload(), windows: map[uint32]*Window{}, stalled: map[int32]*fifo[*channel]{}}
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
	d.recent[w.own().id%uint32(len(d.recent))] = nil
	idle := true
	for ch := w.channels.Load(); ch != nil; ch = ch.next {
		ch.closed, idle = true, idle && !ch.queued
	}
	return idle
}

// Receive implements active.Handler. It drops a frame that is not from a member of a window. It works in a direct call.
func (d *dispatcher) Receive(h *transport.Header, payload []byte) {
	recent := &d.recent[h.Context%uint32(len(d.recent))]
	if *recent == nil || (*recent).own().id != h.Context {
		goruntime.Enter(func() { *recent = d.windows[h.Context] })
	}
	w := *recent
	if w == nil {
		return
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

// newError makes an error about a frame, and keeps it from the collector until the next. The direct call that reads
// the frame may have an error of its own by then, which goruntime.NewError would cease to keep.
//
//go:noinline
func (d *dispatcher) newError(f func() error) error {
	goruntime.Enter(func() { d.lastError = f() })
	return d.lastError
}

// enlist puts a channel at the end of its peer's stalled ones. It needs the runtime.
func (d *dispatcher) enlist(ch *channel) {
	if d.stalled[ch.peer] == nil {
		d.stalled[ch.peer] = new(fifo[*channel])
	}
	d.stalled[ch.peer].push(&ch)
}

// Resume implements active.Handler. It stops at the first channel that stalls again, since those of the other windows
// would find no room either. That channel has asked for another call.
func (d *dispatcher) Resume(peer int32) {
	for queue, stalled := d.stalled[peer], false; queue != nil && queue.len > 0 && !stalled; {
		ch := *queue.front()
		queue.pop()
		if ch.stalled = false; !ch.closed {
			ch.replyToDeferred()
			ch.sendQueued()
		}
		stalled = ch.stalled
	}
}
