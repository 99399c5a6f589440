// Package task runs the requests that are neither sends nor receives and that the library finishes by itself: tasks,
// which take several steps, and watches on words of shared memory.
//
// Invariants:
//
//  1. A running task is being advanced, or is ready, or is set aside, or awaits a pending request that will notify it.
//  2. One goroutine at a time advances the tasks that are ready, so their steps run in the order in which they became due.
//
// The caller holds the engine's lock, which is given up during each step. HasWork, Work and Watch work in a direct call,
// and the rest needs the runtime.
package task

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Confined steps are those that some threads must not take, because they call code of a program that expects no other
// threads. When the helper or a worker finds such a task ready, it is set aside for the next caller that waits or tests.
type Confined interface {
	request.Steps
	// MayRunHere reports whether the calling thread may advance the task. It is called under the engine's lock.
	MayRunHere() bool
}

// A Scheduler is one rank's.
type Scheduler struct {
	running  match.List // by the chain match.Extra
	ready    match.List
	setAside match.List
	watches  match.List
	draining bool // a goroutine is advancing the tasks that are ready
	confined int  // steps under way of tasks that were set aside

	lock     *spinlock.Mutex
	requests *request.Table
	failure  *error
	wakeAll  func()
}

// Init prepares a scheduler. Once failure is set, each task ends with it. wakeAll has every blocked call look again.
func (s *Scheduler) Init(lock *spinlock.Mutex, requests *request.Table, failure *error, wakeAll func()) {
	s.lock, s.requests, s.failure, s.wakeAll = lock, requests, failure, wakeAll
}

// Running reports whether any task is.
func (s *Scheduler) Running() bool { return s.running.Head != 0 }

// Busy reports whether any task has a step under way or due.
func (s *Scheduler) Busy() bool {
	return s.ready.Head|s.setAside.Head != 0 || s.draining || s.confined > 0
}

// HasSetAside reports whether AdvanceSetAside may do anything.
func (s *Scheduler) HasSetAside() bool { return s.setAside.Head != 0 }

// HasWork reports whether Work may do anything.
func (s *Scheduler) HasWork() bool { return s.ready.Head|s.watches.Head != 0 }

// Work finishes the watches whose words are there, advances the tasks that are ready, and reports whether there was any.
func (s *Scheduler) Work() (did bool) {
	did = s.watches.Head != 0 && s.checkWatches()
	if s.ready.Head == 0 || s.draining {
		return did
	}
	goruntime.Enter(s.advanceReady)
	return true
}

func (s *Scheduler) add(steps request.Steps) (request.Handle, *request.Record) {
	q, r, o := s.requests.NewOperation(request.Task)
	s.requests.Start(r)
	o.Steps = steps
	s.running.Push(&s.requests.Pool, match.Extra, q.Index(), &r.Node)
	return q, r
}

// Start takes a task's first step, and returns the request that stands for it.
func (s *Scheduler) Start(steps request.Steps) (request.Handle, *request.Record) {
	q, r := s.add(steps)
	s.advance(q.Index(), r)
	return q, r
}

// StartLater starts a task that no request stands for, and keeps the lock.
func (s *Scheduler) StartLater(steps request.Steps) {
	q, r := s.add(steps)
	s.requests.Release(q.Index(), r)
	s.Ready(q.Index())
}

// Ready follows the end of the request that a task awaits.
func (s *Scheduler) Ready(id slab.ID) {
	s.ready.Push(&s.requests.Pool, match.Order, id, &s.requests.At(id).Node)
}

// advance runs a task until it ends or has to wait.
func (s *Scheduler) advance(id slab.ID, r *request.Record) {
	o := s.requests.Operation(id)
	for {
		o.Awaited = 0
		s.lock.Unlock()
		next, result := o.Steps.Advance()
		s.lock.Lock()
		if *s.failure != nil {
			next, result = 0, request.Result{Status: request.NoStatus(), Err: *s.failure}
		}
		if next == 0 {
			o.Result = result
			s.running.Remove(&s.requests.Pool, match.Extra, &r.Node)
			s.requests.Conclude(id, r)
			return
		}
		if _, awaited, state := s.requests.Resolve(next); state == request.Pending {
			o.Awaited, awaited.Notify = next, request.NotifyTask|request.Notify(id)
			return
		}
	}
}

func (s *Scheduler) advanceReady() {
	s.draining = true
	for id := s.ready.Head; id != 0; id = s.ready.Head {
		r := s.requests.At(id)
		if s.ready.Remove(&s.requests.Pool, match.Order, &r.Node); s.mayRunHere(id) {
			s.advance(id, r)
		} else {
			s.setAside.Push(&s.requests.Pool, match.Order, id, &r.Node)
			s.wakeAll() // a caller may be blocked already
		}
	}
	s.draining = false
}

func (s *Scheduler) mayRunHere(id slab.ID) bool {
	confined, ok := s.requests.Operation(id).Steps.(Confined)
	return !ok || confined.MayRunHere()
}

// AdvanceSetAside runs the confined tasks that this thread may. It reports whether it ran any, and so gave up the lock. It works in a direct call.
func (s *Scheduler) AdvanceSetAside() (did bool) {
	goruntime.Enter(func() {
		for id := s.setAside.Head; id != 0 && s.mayRunHere(id); id = s.setAside.Head {
			r := s.requests.At(id)
			s.setAside.Remove(&s.requests.Pool, match.Order, &r.Node)
			s.confined++
			s.advance(id, r)
			s.confined--
			did = true
		}
	})
	return did
}

// Awaited yields the request that each running task waits for, which is null during a step, and each watch with a continuation.
func (s *Scheduler) Awaited(yield func(request.Handle) bool) {
	for id := s.running.Head; id != 0; id = s.requests.At(id).Next(match.Extra) {
		if !yield(s.requests.Operation(id).Awaited) {
			return
		}
	}
	for id := s.watches.Head; id != 0; id = s.requests.At(id).Next(match.Order) {
		if r := s.requests.At(id); r.Continuation() != nil && !yield(r.Handle(id)) {
			return
		}
	}
}
