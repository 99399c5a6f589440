package progress

import (
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// These serve the calls that take a list of requests. They return what the table's Survey does.

// A sweep reads an entry more for each sweepPace since the last, and sweptPerRequest more for each request or message
// since. That bounds its share of a program's time, and one that computes between its calls has all of its list read.
const sweepPace, sweptPerRequest = 32 * time.Nanosecond, 8

// Blocking on a long list costs several passes over it. So a call first sweeps it this many times, while it polls.
const sweepsBeforeBlocking = 4

// handlesOnStack is the most that a blocked call keeps there.
const handlesOnStack = 64

// StepForList takes a step and sweeps.
func (c *Core) StepForList(l *request.List) {
	c.Step()
	c.sweep(l)
}

// sweep reads a further part of a long list, and shows the diagnoser that part, or all of a short list. It returns its length.
func (c *Core) sweep(l *request.List) int {
	if l.Len <= request.ShortList {
		c.showEntries(l, 0, l.Len)
		return l.Len
	}
	began, started := goruntime.Now(), uint64(c.Requests.Clock)+uint64(c.Eager.Sent.Messages)
	from, n := c.Requests.Sweep(l, uint64((began-c.sweeping)/sweepPace)+sweptPerRequest*started)
	c.showEntries(l, from, n)
	c.sweeping += goruntime.Now() - began
	return n
}

func (c *Core) showEntries(l *request.List, from, n int) {
	for i := from; i < from+n && c.showsTests(); i++ {
		c.showTests([]request.Handle{c.Requests.HandleAt(l, i%l.Len)})
	}
}

// TestList follows a Survey that has found the list pending. It also returns how many entries it has swept.
func (c *Core) TestList(l *request.List) (index int, state request.State, swept int) {
	seen := c.Requests.Events
	if c.Step(); c.Requests.Events != seen {
		if index, state = c.Requests.Survey(l); state != request.Pending {
			return index, state, 0
		}
		seen = c.Requests.Events
	}
	if swept = c.sweep(l); c.Requests.Events == seen && l.Len <= request.ShortList {
		return -1, request.Pending, swept
	}
	index, state = c.Requests.Survey(l)
	return index, state, swept
}

// TestAllOfList takes a step, and reports whether no entry is pending.
func (c *Core) TestAllOfList(l *request.List) bool {
	if c.Step(); c.showsTests() {
		c.sweep(l)
	}
	return !c.Requests.AnyPending(l)
}

// AwaitList is TestList that blocks. The list is still pending only if the rank has failed, or stop has closed.
func (c *Core) AwaitList(l *request.List, stop <-chan struct{}, expires bool) (index int, state request.State) {
	g := Goal{Stop: stop, Expires: expires}
	if state = request.Pending; l.Len > request.ShortList && !c.polling {
		index, state = c.pollList(l)
	}
	for state == request.Pending {
		listed := c.blockOnList(l, g)
		if index, state = c.Requests.Survey(l); listed || state == request.Pending {
			c.Requests.Distrust(l) // a call that parks takes the Notify of its requests
			index, state = c.Requests.Survey(l)
		}
		if state == request.Pending && (c.Err != nil || stop != nil && stopped(&g)) {
			break
		}
	}
	return index, state
}

func (c *Core) pollList(l *request.List) (index int, state request.State) {
	observed, observation := c.Requests.Observer != nil, 0
	if observed {
		observation = c.beginObserving(&Goal{})
	}
	for left, swept := sweepsBeforeBlocking*l.Len, 0; left > 0; left -= swept {
		if index, state, swept = c.TestList(l); state != request.Pending || c.Err != nil {
			break
		}
		if c.Outbox.Unsettled && !c.crowded {
			c.nudgeSometimes()
		}
		if c.spins {
			c.LetOthersIn()
		} else {
			c.yield()
		}
	}
	if observed {
		var ender [1]request.Handle
		if index >= 0 {
			ender[0] = c.Requests.HandleAt(l, index)
		}
		c.endObserving(&Goal{Requests: ender[:]}, observation)
	}
	return index, state
}

// blockOnList reports whether the call came to be listed as blocked.
func (c *Core) blockOnList(l *request.List, g Goal) (listed bool) {
	var onStack [handlesOnStack]request.Handle
	var scratch []byte
	room := onStack[:]
	if l.Len > len(room) {
		goruntime.Enter(func() { scratch = c.Scratch(l.Len * int(unsafe.Sizeof(room[0]))) })
		room = unsafe.Slice((*request.Handle)(unsafe.Pointer(&scratch[0])), l.Len)
	}
	n := 0
	for i := range l.Len {
		if room[n] = c.Requests.HandleAt(l, i); room[n] != 0 {
			n++
		}
	}
	// The lock has been held since a Survey, and that of a short list misses nothing. But it has not looked at Stop.
	g.Requests, g.More, g.Pending = room[:n], n-1, l.Len <= request.ShortList && g.Stop == nil
	_ = c.Block(&g) // the caller reads the rank's error
	if scratch != nil {
		goruntime.Enter(func() { c.ReleaseScratch(scratch) })
	}
	return g.waiter != 0
}
