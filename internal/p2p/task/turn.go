package task

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// unraised is the word of every turn, which to diagnosis is a watch whose condition does not hold.
var unraised atomic.Uint64

// Turn returns a request that GiveTurn finishes. Unlike a watch it is never polled, so any number may be pending.
// blame lists every peer that could hold it up.
func (s *Scheduler) Turn(context uint32, blame []int32) request.Handle {
	c := request.Condition{Word: &unraised, AtLeast: 1, Blame: blame}
	q, r := s.requests.New(request.Watch, 0)
	s.requests.Start(r)
	s.requests.SetCondition(r, c)
	s.requests.PinCondition(q.Index(), r, c)
	r.OwnContext = context
	return q
}

// GiveTurn finishes a request from Turn, which must be pending. It reports whether a task that awaits it is sure to be advanced.
func (s *Scheduler) GiveTurn(q request.Handle) (attended bool) {
	s.requests.Conclude(q.Index(), s.requests.Lookup(q))
	return s.draining
}
