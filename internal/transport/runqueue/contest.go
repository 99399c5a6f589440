package runqueue

import (
	"sync/atomic"
	"time"
)

// Threads that are no ranks may keep a core busy, and then even counts are no longer the best. That shows in two ways:
//
//  1. If the kernel schedules them in one group with the ranks, each yield gives them a whole time slice, which is as long
//     as a thousand turns. The core is then contested: its ranks must stop yielding, and do best to leave.
//  2. Otherwise the kernel itself takes ranks away. The core is then avoided: no rank goes there of its own accord.

const (
	// ShortestSlice is less than the kernel gives a thread that never yields.
	ShortestSlice = 500 * time.Microsecond
	// The kernel does not pick the other work at every yield.
	timedAfterSlow = 32
	// A passing thread can make the kernel move a rank too, so a core is not avoided for long at first.
	shortestBackoff = 16 * time.Millisecond
	// Finding out that the other work is still there costs some slices, and this makes that rare.
	longestBackoff = time.Second
)

// A backoff is a period that grows each time that its cause soon comes back.
type backoff struct{ until, length atomic.Int64 }

func (b *backoff) lasts(now time.Duration) bool { return int64(now) < b.until.Load() }

// renew starts a period, unless one lasts. That has the first length, unless the last one ended recently.
func (b *backoff) renew(now, first, recently time.Duration) {
	if b.lasts(now) {
		return
	}
	length := first
	if last := time.Duration(b.length.Load()); now-time.Duration(b.until.Load()) < recently+last {
		length = min(max(4*last, shortestBackoff), longestBackoff)
	}
	b.length.Store(int64(length))
	b.until.Store(int64(now + length))
}

// Slow reports whether every yield should be timed. Otherwise a few are enough, which spares the clock.
func (q *Queue) Slow() bool { return q.toTime.Load() > 0 }

// BeginYield comes before a yield that is timed.
func (q *Queue) BeginYield(now time.Duration) {
	q.yielded.Add(1)
	q.left.Store(int64(now))
}

// EndYield follows it. If the core was gone for a whole slice while all of its ranks were yielding, other work had it.
// Once may be chance. Each time that it soon happens again, the core counts as contested for longer.
func (q *Queue) EndYield(began, now time.Duration) {
	if now-began >= ShortestSlice {
		q.toTime.Store(timedAfterSlow)
	} else if q.Slow() && !q.Contested(now) {
		q.toTime.Add(-1)
	}
	left := time.Duration(q.left.Load())
	if allYielded := q.yielded.Add(-1)+1 >= q.awake.Load(); allYielded && now-left >= ShortestSlice {
		q.left.Store(int64(now))
		q.contested.renew(now, 0, 2*(now-left))
	}
}

// Contested reports whether a yield is likely to give the core to other work for a whole slice.
func (q *Queue) Contested(now time.Duration) bool { return q.contested.lasts(now) }

func (q *Queue) welcomes(now time.Duration) bool {
	return !q.contested.lasts(now) && !q.avoided.lasts(now) && int64(now) >= q.leftToKernelUntil.Load()
}

// FindOn is SetCore for a rank that has been awake. If the kernel has moved it against the counts, there may be other work.
// But it also moves one to a core whose ranks all slept for a moment. So the ranks first wait to see whether it goes on,
// and avoid the core only if it is left with half as many ranks as the other.
func (m *Member) FindOn(core int, now time.Duration) {
	from := m.Queue()
	m.SetCore(core)
	switch there, here := from.awake.Load(), m.Queue().awake.Load(); {
	case here-there < 2:
	case 2*there <= here:
		from.avoided.renew(now, shortestBackoff, longestBackoff/4)
	default:
		from.leftToKernelUntil.Store(int64(now + shortestBackoff))
	}
}
