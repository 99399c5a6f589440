// Package waits looks into the calls of one rank that do not end. It tells whom they wait for (node.go), searches with
// other ranks for cycles of blocked sends (search.go), has such sends buffered (buffer.go), and describes the rank to
// the monitor (state.go). All of its state is under the engine's lock.
package waits

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/p2p/active"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Config connects a tracker with its rank.
type Config struct {
	Engine *engine.Engine
	// Warn shows a line to the user.
	Warn func(text string)
	// MayCall tells whether the program could make a new call while some are blocked. It runs under the engine's lock,
	// so that no call begins or ends meanwhile.
	MayCall func(blocked int) bool
	// OnLongWait, if set, is called with no lock held once a call has been blocked for LongWait and the rank has
	// nothing to do. While that goes on it is called again, after the pause that it returns.
	OnLongWait func() (pause time.Duration)
	LongWait   time.Duration
}

// A Tracker is one rank's progress.Diagnoser.
type Tracker struct {
	config   Config
	core     *progress.Core
	requests *request.Table
	rank     int32
	stacks   []callers.Stack // of the waiters, by number

	longWaitAlarm progress.Alarm

	searcher
	buffering
	polling
}

// Start comes before the rank's first request.
func Start(config Config) *Tracker {
	c := config.Engine.Core()
	t := &Tracker{config: config, core: c, requests: &c.Requests, rank: int32(c.Config.Rank)}
	t.searchAlarm.Ring = t.search
	if config.OnLongWait != nil {
		t.longWaitAlarm.Ring = t.checkLongWait
	}
	c.Lock()
	defer c.Leave()
	c.Diagnoser = t
	t.startBuffering()
	t.startPolling()
	c.Active.Open(active.Search, &t.searches, t.onSearchMessage)
	return t
}

// Close follows the engine's.
func (t *Tracker) Close() {
	t.core.Lock()
	defer t.core.Unlock()
	for _, alarm := range []*progress.Alarm{&t.searchAlarm, &t.longWaitAlarm, &t.samplingAlarm} {
		alarm.Stop()
	}
}

// Blocked implements progress.Diagnoser.
func (t *Tracker) Blocked(w *progress.Waiter, first bool) {
	if w.Named = t.core.Naming > 0; w.Named {
		for len(t.stacks) <= int(w.Number) {
			t.stacks = append(t.stacks, callers.Stack{})
		}
		t.stacks[w.Number].Capture()
	}
	if !first {
		return
	}
	if slices.ContainsFunc(w.Requests, t.requests.NeedsMatch) {
		t.searchSoon(w.Since)
	}
	if !t.core.TimingWaits {
		t.core.TimingWaits = true
		t.longWaitAlarm.Set(t.config.LongWait)
	}
}

// Stack returns that of a blocked call, which is empty unless it is Named. It needs the engine's lock.
func (t *Tracker) Stack(w *progress.Waiter) callers.Stack {
	if !w.Named {
		return callers.Stack{}
	}
	return t.stacks[w.Number]
}

func (t *Tracker) checkLongWait() {
	if t.core.Enter() != nil {
		return
	}
	defer t.core.Unlock()
	waited := t.longestWait()
	pause := t.config.LongWait - waited
	if pause <= 0 && !t.core.Idle() {
		pause = t.config.LongWait / 2
	} else if pause <= 0 {
		t.core.Unlock()
		pause = t.config.OnLongWait()
		t.core.Lock()
		waited = t.longestWait()
	}
	if t.core.TimingWaits = waited > 0; t.core.TimingWaits {
		t.longWaitAlarm.Set(pause)
	}
}

func (t *Tracker) longestWait() (longest time.Duration) {
	now := goruntime.Now()
	for w := range t.core.Waiters {
		longest = max(longest, now-w.Since, 1)
	}
	return longest
}
