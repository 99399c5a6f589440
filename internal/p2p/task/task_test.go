package task

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// A rank holds its lock, as the scheduler's caller does.
type rank struct {
	Scheduler
	mutex   spinlock.Mutex
	table   request.Table
	err     error
	wakeUps int
}

func newRank() *rank {
	r := new(rank)
	r.table.Init(&slab.Memory{Heap: true}, func(_ slab.ID, whom request.Notify) { r.Ready(slab.ID(whom &^ request.NotifyTask)) })
	r.Init(&r.mutex, &r.table, &r.err, func() { r.wakeUps++ })
	r.mutex.Lock()
	return r
}

func (r *rank) gate() request.Handle {
	q, _, _ := r.table.NewOperation(request.Manual)
	return q
}

func (r *rank) done(q request.Handle) bool {
	_, _, state := r.table.Resolve(q)
	return state == request.Done
}

// A script awaits its requests in turn, and then calls last.
type script struct {
	awaits []request.Handle
	last   func()
}

func (s *script) Advance() (next request.Handle, result request.Result) {
	if len(s.awaits) > 0 {
		next, s.awaits = s.awaits[0], s.awaits[1:]
	} else if s.last != nil {
		s.last()
	}
	return next, result
}

func TestStepsRunOneAtATimeWithoutTheLockInTheOrderInWhichTheyBecameDue(t *testing.T) {
	r, want := newRank(), []int{2, 0, 1}
	var gates []request.Handle
	var order []int
	for i := range want {
		gates = append(gates, r.gate())
		r.StartLater(&script{awaits: gates[i:], last: func() {
			if !r.mutex.TryLock() || r.Work() || !r.Busy() {
				t.Fatal("a step must run without the lock, keep other callers from the next, and count as busy")
			}
			order = append(order, i)
			r.mutex.Unlock()
		}})
	}
	if r.Work(); r.Busy() || !slices.Equal(slices.Collect(r.Awaited), gates) {
		t.Fatal("the tasks do not await their gates")
	}
	for _, i := range want {
		r.table.Complete(gates[i], request.Result{})
	}
	if r.Work(); !slices.Equal(order, want) || r.Running() || r.table.Pool.Live() != len(gates) {
		t.Errorf("the order is %v, and %d records stay", order, r.table.Pool.Live())
	}
}

func TestATaskEndsWithTheFailureOfItsRank(t *testing.T) {
	r := newRank()
	first := r.gate()
	q, record := r.Start(&script{awaits: []request.Handle{first, r.gate()}})
	r.err = errors.New("lost")
	r.table.Complete(first, request.Result{})
	r.Work()
	if _, err := r.table.Result(q.Index(), record); !r.done(q) || !errors.Is(err, r.err) {
		t.Errorf("the task's result is %v", err)
	}
}

type confined struct {
	script
	allowed bool
}

func (c *confined) MayRunHere() bool { return c.allowed }

func TestAConfinedTaskWaitsForAThreadThatMayRunIt(t *testing.T) {
	r := newRank()
	gate := r.gate()
	steps := &confined{script: script{awaits: []request.Handle{gate}}}
	q, _ := r.Start(steps)
	r.table.Complete(gate, request.Result{})
	if r.Work(); r.AdvanceSetAside() || r.done(q) || r.HasWork() || !r.Busy() || r.wakeUps != 1 {
		t.Fatal("the task must be set aside, and the blocked calls woken")
	}
	if steps.allowed = true; !r.AdvanceSetAside() || !r.done(q) || r.Busy() {
		t.Error("the task did not go on")
	}
}

func TestAWatchEndsOnceItsWordIsThere(t *testing.T) {
	r := newRank()
	var word atomic.Uint64
	high, _ := r.Watch(0, request.Condition{Word: &word, AtLeast: 5}, nil)
	low, _ := r.Watch(0, request.Condition{Word: &word, AtLeast: 2}, nil)
	q, _ := r.Start(&script{awaits: []request.Handle{low, high}})
	for _, value := range []uint64{1, 2, 4, 9} {
		word.Store(value)
		if r.Work(); r.done(low) != (value >= 2) || r.done(high) != (value >= 5) || r.done(q) != (value >= 5) || r.HasWork() != (value < 5) {
			t.Errorf("at %d, the watches and the task that awaits them have ended: %t, %t, %t", value, r.done(low), r.done(high), r.done(q))
		}
	}
}

// A counting continuation waits for each value of a word up to 3, and then ends with err.
type counting struct {
	word  atomic.Uint64
	steps uint64
	err   error
	self  request.Continuation
}

func (c *counting) Continue() (request.Condition, error) {
	if c.steps++; c.steps == 3 {
		return request.Condition{}, c.err
	}
	return request.Condition{Word: &c.word, AtLeast: c.steps + 1}, nil
}

func TestAContinuationRunsOnceForEachCondition(t *testing.T) {
	for _, want := range []error{nil, request.ErrStale} {
		r, c := newRank(), &counting{err: want}
		c.self = c
		q, record := r.Watch(0, request.Condition{Word: &c.word, AtLeast: 1}, &c.self)
		for value := range uint64(4) {
			c.word.Store(value)
			events := r.table.Events
			if r.Work(); (r.table.Events != events) != (value > 0) {
				t.Errorf("at %d the events went from %d to %d", value, events, r.table.Events)
			}
			if r.Work(); c.steps != value || r.done(q) != (value == 3) || slices.Equal(slices.Collect(r.Awaited), []request.Handle{q}) == r.done(q) {
				t.Errorf("at %d it has taken %d steps, and has ended: %t", value, c.steps, r.done(q))
			}
		}
		if _, err := r.table.Result(q.Index(), record); !errors.Is(err, want) {
			t.Errorf("it ended with %v, want %v", err, want)
		}
	}
}
