package task

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Watch returns a request that finishes once a condition holds, and any continuation has ended. The caller keeps both alive.
func (s *Scheduler) Watch(context uint32, c request.Condition, then *request.Continuation) (request.Handle, *request.Record) {
	q, r := s.requests.New(request.Watch, 0)
	s.requests.Start(r)
	s.requests.SetCondition(r, c)
	r.SetContinuation(then)
	r.OwnContext = context
	s.watches.Push(&s.requests.Pool, match.Order, q.Index(), &r.Node)
	return q, r
}

// Begin runs a continuation at once, and returns the watch that stands for it. The caller keeps it alive.
func (s *Scheduler) Begin(context uint32, then *request.Continuation) request.Handle {
	q, r := s.requests.New(request.Watch, 0)
	s.requests.Start(r)
	r.SetContinuation(then)
	if r.OwnContext = context; s.resume(q.Index(), r) {
		s.requests.Conclude(q.Index(), r)
	} else {
		s.watches.Push(&s.requests.Pool, match.Order, q.Index(), &r.Node)
	}
	return q
}

// Watches returns how many conditions Work looks at.
func (s *Scheduler) Watches() (n int) {
	for id := s.watches.Head; id != 0; id = s.requests.At(id).Next(match.Order) {
		n++
	}
	return n
}

// checkWatches reports whether the condition of any held.
func (s *Scheduler) checkWatches() (did bool) {
	for next := s.watches.Head; next != 0; {
		id, r := next, s.requests.At(next)
		if next = r.Next(match.Order); !r.Holds() {
			continue
		}
		if did = true; r.Continuation() == nil || s.resume(id, r) {
			s.watches.Remove(&s.requests.Pool, match.Order, &r.Node)
			s.requests.Conclude(id, r)
		}
	}
	return did
}

// resume runs a watch's continuation, and reports whether that has ended.
func (s *Scheduler) resume(id slab.ID, r *request.Record) bool {
	next, err := (*r.Continuation()).Continue()
	if next.Word != nil {
		s.requests.SetCondition(r, next)
		s.requests.Events++ // the step may have released a peer, so a proof of deadlock must not span it
	} else if err != nil {
		goruntime.Enter(func() { s.requests.SetError(id, r, err) })
	}
	return next.Word == nil
}
