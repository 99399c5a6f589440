// Package runqueue keeps, in shared memory, what the ranks of a crowded host know about each core's run queue.
//
// To the kernel a rank that polls is as busy as one that computes. So it cannot tell whether a yield is of any use, and
// it is slow to even out ranks that all ran a moment ago. The ranks therefore count, for each core, how many of them are
// there and how many have something to do.
//
// All of this is a hint. The kernel may move a rank at any time, and a wrong count costs time but never a wake-up.
// The package makes no system call, is handed the time, and works in a direct call.
package runqueue

import (
	"sync/atomic"
	"time"
)

// A Queue is one core's. Any rank may use it at any time, but those on other cores only change the counts.
type Queue struct {
	awake   atomic.Int32 // ranks that do not sleep on their doorbells
	ready   atomic.Int32 // ranks whose Mark is clear
	yielded atomic.Int32 // threads that are inside a yield that is timed
	toTime  atomic.Int32 // how many more must be timed, because one took a slice or more

	left atomic.Int64 // when a rank last gave up the core, in such a yield or to sleep

	contested, avoided backoff
	leftToKernelUntil  atomic.Int64

	joined atomic.Int32 // in the first queue only: the ranks of all

	_ [60]byte // processors fetch lines in pairs
}

// A Mark is set while a rank has nothing to do. The rank sets it, and whoever clears it counts the rank as ready again.
// It holds the rank's core, so that the right count is raised even if the rank is just moving.
type Mark struct{ word atomic.Uint32 }

// marked is added to the core. It is above every wake level, so that a doorbell can compare a Mark as it does those.
const marked = 1 << 8

// Level returns zero if the mark is clear, and otherwise more than any wake level.
func (m *Mark) Level() uint32 { return m.word.Load() }

// Clear follows anything that may give the mark's rank work. Any rank may call it.
func (m *Mark) Clear(queues []Queue) {
	if m.word.Load() == 0 {
		return
	}
	if was := m.word.Swap(0); was != 0 {
		queues[was-marked].ready.Add(1)
	}
}

// A Member is one rank's place in the queues. Its methods are called under the rank's lock.
type Member struct {
	queues   []Queue
	mark     *Mark
	core     int
	compared int   // the core that Better last looked at
	ranks    int32 // of the host, until all are seen to have joined
	asleep   bool
}

// Join counts one of a host's ranks as ready on a core. There is a queue for each core.
func Join(queues []Queue, mark *Mark, core, ranks int) Member {
	queues[0].joined.Add(1)
	queues[core].awake.Add(1)
	queues[core].ready.Add(1)
	return Member{queues: queues, mark: mark, core: core, compared: core, ranks: int32(ranks)}
}

// AllJoined reports whether the host's ranks have. Until then the counts say nothing of balance, and ranks look like other work.
func (m *Member) AllJoined() bool {
	if m.ranks != 0 && m.queues[0].joined.Load() == m.ranks {
		m.ranks = 0
	}
	return m.ranks == 0
}

// Queue returns that of the rank's core.
func (m *Member) Queue() *Queue { return &m.queues[m.core] }

// Idle reports whether nothing has come for the rank since SetIdle.
func (m *Member) Idle() bool { return m.mark.Level() != 0 }

// SetIdle comes before a last look for work. It must not be called while the rank is Idle.
func (m *Member) SetIdle() {
	m.Queue().ready.Add(-1)
	m.mark.word.Store(marked + uint32(m.core))
}

// SetReady takes SetIdle back.
func (m *Member) SetReady() { m.mark.Clear(m.queues) }

// FallAsleep comes before a sleep.
func (m *Member) FallAsleep(now time.Duration) {
	m.asleep = true
	m.Queue().awake.Add(-1)
	m.Queue().left.Store(int64(now))
}

// WakeUp follows it.
func (m *Member) WakeUp() {
	m.asleep = false
	m.Queue().awake.Add(1)
}

// SetCore counts the rank on another core, as ready. It does nothing while a thread of the rank sleeps.
func (m *Member) SetCore(core int) {
	if core == m.core || m.asleep {
		return
	}
	m.SetReady()
	from, to := m.Queue(), &m.queues[core]
	from.awake.Add(-1)
	from.ready.Add(-1)
	to.awake.Add(1)
	to.ready.Add(1)
	m.core = core
}

// Better returns a core to which the rank should move, if it sees one. Each call looks at only one other, since that
// takes the line away from the ranks there.
func (m *Member) Better(now time.Duration) (core int, found bool) {
	if m.compared = (m.compared + 1) % len(m.queues); m.compared == m.core {
		m.compared = (m.compared + 1) % len(m.queues)
	}
	other := &m.queues[m.compared]
	return m.compared, other.awake.Load() <= m.Queue().awake.Load()-2 && other.welcomes(now)
}

// Uncontested returns the core with the fewest ranks of those that are not contested, if there is any.
func (m *Member) Uncontested(now time.Duration) (core int, found bool) {
	for i := range m.queues {
		if q := &m.queues[i]; !q.Contested(now) && (!found || q.awake.Load() < m.queues[core].awake.Load()) {
			core, found = i, true
		}
	}
	return core, found
}

// AnyReady reports whether a rank on the core has something to do.
func (q *Queue) AnyReady() bool { return q.ready.Load() > 0 }
