// Package model runs threads one at a time, and explores the orders in which their steps can come.
//
// A step begins at an access to a Word, and lasts until the thread's next. By default a thread runs until it blocks,
// then the oldest that can run does, and time passes only when none can. Any other choice is a deviation: a preemption,
// another thread's turn, or a timer that rings early. Explore tries every schedule that has up to a number of those.
//
// No state is saved, so each schedule is run from the start. One is cut short when it reaches a state that an earlier
// one has seen. A state is known by a hash of what each thread has read, and of who last wrote each Word.
package model

import (
	"fmt"
	"iter"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"
	"unsafe"
)

// Options say how far to explore.
type Options struct {
	Deviations int
	// Prompt forbids the programs to need a timer. That shows the lost wake-ups which a later tick would make good.
	Prompt bool
	// Reorder keeps each Release from other threads for as long as amd64 may: until its thread's next fence.
	Reorder bool
}

// Delays come in three classes. Within one, timers ring in the order in which they were set.
const (
	Long    = 100 * time.Millisecond // rings by default only when no shorter one is left
	tooLate = 2 * Long               // rings only once the programs have returned, so they cannot depend on it
)

const mostSteps = 20_000

type thread struct {
	name    string
	program bool // it must return
	body    func()
	resume  func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool

	delay   time.Duration // until it can run
	ready   func() bool   // unless nil, it can run only while this holds
	chosen  bool          // and has taken no step since
	history uint64
	clock   time.Duration
	futex   unsafe.Pointer // on which it sleeps
	stores  []func()       // from Release, which others do not see yet
}

// A choice is one of the ways on from a state. The first is the default.
type choice struct{ taken, of int }

// An execution is the run of one schedule.
type execution struct {
	Options
	threads, enabled []*thread
	running          *thread // nil before and after the run
	programs, steps  int
	writers          map[unsafe.Pointer]uint64 // for each Word, the history of its last writer
	memory           uint64                    // their sum

	schedule []choice
	replayed int
	seen     map[uint64]int // for each state, the most deviations that were left there
	failure  string
	trace    *strings.Builder
}

var x *execution

// Explore calls start before each schedule, to make the threads. It returns how many it ran, and the first failure.
func Explore(o Options, start func()) (schedules int, err error) {
	seen, writers := map[uint64]int{}, map[unsafe.Pointer]uint64{}
	for schedule := []choice{}; ; schedule[len(schedule)-1].taken++ {
		clear(writers)
		x = &execution{Options: o, writers: writers, schedule: schedule, seen: seen}
		schedules++
		if x.run(start); x.failure != "" {
			x = &execution{Options: o, writers: map[unsafe.Pointer]uint64{}, schedule: x.schedule, trace: &strings.Builder{}}
			x.run(start)
			return schedules, fmt.Errorf("%s\n%.8000s", x.failure, x.trace)
		}
		for schedule = x.schedule; len(schedule) > 0 && schedule[len(schedule)-1].taken+1 == schedule[len(schedule)-1].of; {
			schedule = schedule[:len(schedule)-1]
		}
		if len(schedule) == 0 {
			return schedules, nil
		}
	}
}

func (x *execution) run(start func()) {
	start()
	for x.running = x.choose(); x.running != nil; {
		t := x.running
		if t.resume == nil {
			t.resume, t.stop = iter.Pull(t.live)
		}
		if t.delay = 0; x.trace != nil {
			fmt.Fprintf(x.trace, "\n%s runs", t.name)
		}
		if _, alive := t.resume(); !alive {
			x.remove(t)
			x.running = x.choose()
		}
	}
	for _, t := range x.threads {
		if t.stop != nil {
			t.stop()
		}
	}
}

// ended unwinds the threads that are left when a run is over.
type ended struct{}

func (t *thread) live(yield func(struct{}) bool) {
	defer func() {
		if cause := recover(); cause != nil && x.running != nil {
			x.failure = fmt.Sprintf("%s panics: %v\n%s", t.name, cause, debug.Stack())
		}
	}()
	t.yield, t.chosen = yield, true
	t.body()
	if t.fence(); t.program {
		x.programs--
	}
}

func (x *execution) remove(t *thread) {
	x.threads = slices.DeleteFunc(x.threads, func(other *thread) bool { return other == t })
}

// choose returns the thread that takes the next step, or nil to end the run.
func (x *execution) choose() *thread {
	if x.steps++; x.steps > mostSteps {
		x.failure = "the ranks never come to rest"
	}
	x.listEnabled()
	if x.programs > 0 && (len(x.enabled) == 0 || x.Prompt && x.enabled[0].delay > 0) && x.failure == "" {
		x.failure = "a program waits, and no thread can run"
	}
	switch {
	case x.failure != "" || len(x.enabled) == 0:
		return nil
	case x.programs == 0 || len(x.enabled) == 1:
		return x.enabled[0]
	case x.replayed == len(x.schedule):
		if x.seenBefore() {
			return nil
		}
		x.schedule = append(x.schedule, choice{of: 1 + min(x.Deviations, 1)*(len(x.enabled)-1)})
	}
	c := x.schedule[x.replayed]
	if x.replayed++; c.of > 1 && c.of != len(x.enabled) {
		panic("a schedule does not repeat: the code depends on something outside the model")
	}
	x.Deviations -= min(c.taken, 1)
	return x.enabled[c.taken]
}

// listEnabled finds the threads that can take a step, and puts the default first.
func (x *execution) listEnabled() {
	x.enabled = x.enabled[:0]
	for _, t := range x.threads {
		if t.ready != nil && !t.ready() || t.delay >= tooLate && x.programs > 0 {
			continue
		}
		x.enabled = append(x.enabled, t)
		if first := x.enabled[0]; t.lateness() < first.lateness() {
			x.enabled[0], x.enabled[len(x.enabled)-1] = t, first
		}
	}
}

func (t *thread) lateness() time.Duration {
	switch {
	case t.delay > 0:
		return 2 + t.delay/Long
	case t != x.running:
		return 1
	}
	return 0
}

func (x *execution) seenBefore() bool {
	state := mix(x.memory, x.enabled[0].history)
	for _, t := range x.threads {
		state = mix(state, t.history)
	}
	if left, seen := x.seen[state]; seen && left >= x.Deviations {
		return true
	}
	// With no deviation left there is one way on. Noting a few of its states is enough to cut others short.
	if x.seen != nil && (x.Deviations > 0 || state%8 == 0) {
		x.seen[state] = x.Deviations
	}
	return false
}

func mix(a, b uint64) uint64 {
	h := (a*0x9e3779b97f4a7c15 + b + 1) * 0xbf58476d1ce4e5b9
	return h ^ h>>31
}

// step lets other threads run, and returns when this one is chosen again. That needs ready to be nil or to hold.
func step(ready func() bool) {
	t := x.running
	if t == nil {
		return
	}
	if t.history = mix(t.history, 0); t.delay > 0 || ready != nil && !ready() {
		t.fence()
	} else if t.chosen {
		t.chosen = false
		return
	}
	t.ready, t.chosen = ready, false
	if x.running = x.choose(); x.running != t {
		if x.trace != nil {
			fmt.Fprint(x.trace, " until", callers())
		}
		if !t.yield(struct{}{}) {
			panic(ended{})
		}
	}
	t.ready, t.delay = nil, 0
}

func callers() (names string) {
	pcs := make([]uintptr, 8)
	for frames, more := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs)]), true; more; {
		var f runtime.Frame
		if f, more = frames.Next(); !strings.Contains(f.Function, "/model.") && strings.Contains(f.Function, "/") {
			names += fmt.Sprintf(" %s:%d", path.Base(f.File), f.Line)
		}
	}
	return names
}
