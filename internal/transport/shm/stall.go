package shm

import (
	"math/bits"
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A writer may stop between Reserve and Publish for any time: on a signal, in a debugger, or for want of a core. In an
// inbox its slot would hold up every frame behind it, and its room could not be used again. So an inbox has spare
// buffers. A reader that finds a writer stalled moves the inbox to one of them. The frames that were reserved in the old
// buffer and are unread become late frames, and each is read from there when it is ready.
//
// Skipping the slot in place would free no room, because the writer may go on to fill its payload at any moment.
//
// Invariants:
//
//  1. The inbox's head word names its buffer, so one compare-and-swap gives a writer both its position and its buffer.
//     Only the reader changes the buffer. Positions run on across a move.
//  2. A writer has one frame reserved at most. So once one of its frames is known to be reserved, all of its earlier
//     ones are ready. Taking the oldest late frame that is ready, before any other, therefore keeps each writer's order.
//  3. A buffer is spare unless it is the current one or has a late frame.
//  4. Outside the current buffer, only a late frame has a ready word that is not zero.
//  5. Nothing here waits for the stalled writer, or needs to know which rank it is.
type stalls struct {
	looksToCheck int32 // calls of Ready until the next checkForStall
	thorough     bool  // a sleeper has armed, and the inbox has not been seen drained since
	inboxIsNext  bool  // no late frame comes before the one at the inbox's tail
	late         []lateFrame
	lateReader   reader // for one late frame, from when it is found until it is consumed
	held, used   uint64 // bits of buffers: those with late frames, and spare ones that still have their pages
}

type lateFrame struct {
	slot             *slot
	position, buffer uint32
}

const (
	// mostBuffers is one more than the number of separate stalls that an inbox can get past at once.
	mostBuffers = 16
	// Reading the head word takes its cache line from the writers, so a reader that polls does so rarely.
	looksBetweenChecks = 256
	// A writer that is running fills a frame, with its page faults, in much less time than this.
	stallTime = 100 * time.Microsecond
)

// checkThoroughly makes sure that looks report nothing only when no frame is behind a stalled writer.
func (s *stalls) checkThoroughly() { s.looksToCheck, s.thorough = 0, true }

// checkForStall reports whether it has found a frame, and made its ring the current one.
func (t *Transport) checkForStall() bool {
	if t.looksToCheck = 0; t.current.Get().ready() || t.inbox.ready() {
		return false // the check stays due
	}
	found := t.findLate()
	if !found {
		if uint32(t.own.head.Load()) == t.inbox.tail {
			t.thorough = false
		} else if t.spareBuffer() < t.layout.buffers {
			found = t.awaitWriter()
		}
	}
	if !t.thorough && len(t.late) == 0 {
		t.looksToCheck = looksBetweenChecks
	}
	return found
}

func (t *Transport) spareBuffer() int { return bits.TrailingZeros64(^(t.held | 1<<t.inbox.buffer)) }

// awaitWriter waits for the slot at the inbox's tail, and moves the inbox if that takes too long.
func (t *Transport) awaitWriter() (found bool) {
	for start := goruntime.Now(); !t.inbox.ready(); cacheline.Pause() {
		if goruntime.Now()-start > stallTime {
			goruntime.Enter(t.moveInbox)
			return t.findLate()
		}
	}
	t.current.Set(&t.inbox)
	return true
}

func (t *Transport) moveInbox() {
	r, spare := &t.inbox, uint32(t.spareBuffer())
	was := t.own.head.Load()
	head, data, _ := unpackHead(was)
	for !t.own.head.CompareAndSwap(was, pack(head, data|spare)) {
		was = t.own.head.Load()
		head, data, _ = unpackHead(was)
	}
	for i := range r.size() {
		if at := r.tail + i; i < head-r.tail {
			t.late = append(t.late, lateFrame{r.slot(at), at, r.buffer})
		} else {
			r.slot(at).Ready.Store(0)
		}
	}
	t.held |= 1 << r.buffer
	t.used &^= 1 << spare
	r.ring, r.passed[0] = t.inboxRing(t.index, spare), data
	r.seek(head)
	t.publish(r)
}

// preferLate follows a look that found a frame. If that is the inbox's, it puts a late frame that is ready before it.
func (t *Transport) preferLate() {
	if t.current.Get() == &t.inbox && !t.inboxIsNext {
		t.inboxIsNext = !t.findLate()
	}
}

// findLate makes the oldest late frame that is ready the current one, and reports whether there is any.
func (t *Transport) findLate() bool {
	for i := range t.late {
		if f := &t.late[i]; f.slot.Ready.Load() == stamp(f.position) {
			goruntime.Enter(func() {
				t.lateReader = newReader(t.inboxRing(t.index, f.buffer), f.position)
				t.lateReader.next = &t.inbox
			})
			t.current.Set(&t.lateReader)
			return true
		}
	}
	return false
}

//go:noinline
func (t *Transport) consumeLate() {
	goruntime.Enter(func() {
		r := &t.lateReader
		s := r.slot(r.tail - 1)
		s.Ready.Store(0)
		t.late = slices.DeleteFunc(t.late, func(f lateFrame) bool { return f.slot == s })
		if !slices.ContainsFunc(t.late, func(f lateFrame) bool { return f.buffer == r.buffer }) {
			t.held &^= 1 << r.buffer
			t.used |= 1 << r.buffer
			t.options.Grew()
		}
	})
	t.current.Set(&t.inbox)
}

// trimBuffers gives back the pages of spare buffers.
func (t *Transport) trimBuffers() {
	for ; t.used != 0; t.used &= t.used - 1 {
		t.discard(t.inboxRegion(t.index, uint32(bits.TrailingZeros64(t.used))))
	}
}

// follow turns the writer of a peer's inbox to the buffer in which it has just reserved a frame.
//
//go:noinline
func (t *Transport) follow(p *neighbour, buffer uint32) {
	w := &p.inbox
	goruntime.Enter(func() { w.ring = t.inboxRing(p.index, buffer) })
	p.touched = 0
	// The writer loses sight of its frames in the old buffer. They are read before the new frame, which stands in for them.
	for i := range w.unread {
		w.unread[i].position = w.head
	}
}
