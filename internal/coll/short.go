package coll

import (
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll/short"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Short calls on one host are package short's. This file runs those that nothing has to come before, with no schedule
// and in a direct call. Any other is a schedule of one step (short_step.go). Peers cannot tell which way a rank took.

// The kinds up to the neighbourhood collectives have the same numbers in both packages.
var _ = [1]struct{}{}[neighborAllgather-kind(short.Kinds)]

// shortLayout returns that of the rings, which lie at the end of an arena's common area.
func shortLayout(ranks int) short.Layout { return short.Plan(ranks, commonUnits(ranks)*unitBytes/4) }

// shortCalls is a team's state for them. Team.mu covers it, but for what the call in the background uses.
type shortCalls struct {
	*short.Ring
	team *Team

	// One nonblocking call at a time goes on in the background, as a continuation in the engine. Each adds 2 to started, and
	// then to finished. The low bit of finished says that the team was freed, and that the call must leave the arena.
	background   short.Call
	continuation engine.Continuation
	started      uint64
	finished     atomic.Uint64
	arena        *arena

	// retried says that the next blocking call is one that has just proved too long.
	retried bool
	// After a blocking Alltoallv that was too long, ever more of the next are taken to be so too.
	skips, backoff int
}

const mostSkips = 64

func (t *Team) newShortCalls(a *arena) *shortCalls {
	var l short.Layout
	var memory []byte
	if a != nil {
		if l = shortLayout(t.size); l.Bytes() == 0 {
			return nil
		}
		memory = a.commonArea[len(a.commonArea)-l.Bytes():]
	}
	s := &shortCalls{Ring: short.New(t.engine, t.local.Peers, t.rank, l, memory), team: t, arena: a}
	s.continuation = s
	return s
}

// takes gives every rank the same answer.
func (s *shortCalls) takes(k kind, bytes int, blocking bool) bool {
	return s != nil && s.Takes(short.Kind(k), bytes) && s.team.runtime.forced[k] == nil && (k != alltoallv || !blocking || s.skips == 0)
}

// noteAlltoallv follows a blocking one that was tried.
func (s *shortCalls) noteAlltoallv(outcome short.Outcome) {
	if outcome != short.TooLong {
		s.backoff = 0
		return
	}
	s.skips, s.backoff = s.backoff, min(2*s.backoff+1, mostSkips)
}

func (s *shortCalls) busy() bool { return s.finished.Load() < s.started }

// abandon follows a blocking call that the engine's failure has left half done. Later calls wait for it, and so get that error.
func (s *shortCalls) abandon() { s.started += 2 }

// ready returns the team's state for a call that can run at once, or else nil.
func (t *Team) ready(c *short.Call, blocking bool) (s *shortCalls) {
	goruntime.Inline(func() {
		s = t.short
		if !s.takes(kind(c.Kind), c.Bytes, blocking) || s.busy() || t.last.Load() != nil || t.freed.Load() || t.runtime.check || t.engine.Observed() {
			s = nil
		}
	})
	return s
}

// RunShort is Run for a call whose arguments are right. If it has not run the call, pass that to Run next.
// It works in a direct call.
func (t *Team) RunShort(c *short.Call) (ran bool, err error) {
	t.mu.Lock()
	if s := t.ready(c, true); s != nil {
		wait, outcome := s.Advance(c)
		if wait.Word != nil {
			outcome, err = s.await(c, wait)
		}
		if ran = outcome != short.TooLong; ran {
			t.calls++
		}
		if outcome != short.Done || c.Kind == short.Alltoallv {
			err = s.conclude(kind(c.Kind), outcome, err)
		}
	}
	t.unlock()
	return ran, err
}

func (s *shortCalls) await(c *short.Call, wait short.Wait) (outcome short.Outcome, err error) {
	for e := s.team.engine; wait.Word != nil; wait, outcome = s.Advance(c) {
		if !e.SpinFor(wait.Word, wait.AtLeast) {
			if err = e.BlockFor(s.team.local.ID, s.Announce(wait)); err != nil {
				s.abandon()
				break
			}
			s.Withdraw()
		}
	}
	return outcome, err
}

func (s *shortCalls) conclude(k kind, outcome short.Outcome, err error) error {
	if s.retried = outcome == short.TooLong; k == alltoallv && !s.retried {
		s.noteAlltoallv(outcome)
	}
	if outcome == short.Disagreed {
		return s.disagreement(k)
	}
	return err
}

// StartShort is to Start as RunShort is to Run, for a call that is no v form, has a Loop if it reduces, and names no
// memory of Go's. The request is null if the call has ended already.
func (t *Team) StartShort(c *short.Call) (q engine.Request, started bool, err error) {
	t.mu.Lock()
	if s := t.ready(c, false); s != nil {
		t.calls, started = t.calls+1, true
		if wait, outcome := s.Advance(c); wait.Word != nil {
			goruntime.CopyUnowned(&s.background, c)
			s.started += 2
			q, err = t.engine.Continue(t.local.ID, s.Announce(wait), &s.continuation)
		} else if outcome == short.Disagreed {
			err = s.disagreement(kind(c.Kind))
		}
	}
	t.unlock()
	return q, started, err
}

// Continue implements engine.Continuation.
func (s *shortCalls) Continue() (next engine.Condition, err error) {
	wait, outcome := s.Advance(&s.background)
	if wait.Word != nil {
		return s.Announce(wait), nil
	}
	if outcome == short.Disagreed {
		err = s.disagreement(kind(s.background.Kind))
	}
	if s.finished.Add(2)&1 != 0 {
		goruntime.Enter(s.leave)
	}
	return next, err
}

// outlive keeps the arena of a team that is freed, and s itself, for as long as the call in the background needs them.
func (s *shortCalls) outlive() {
	if !s.busy() {
		return
	}
	s.arena.holds.Add(1)
	s.team.runtime.outliving.Store(s, nil)
	if s.finished.Or(1) >= s.started {
		s.leave()
	}
}

func (s *shortCalls) leave() {
	s.team.runtime.outliving.Delete(s)
	s.team.leave(s.arena)
}

func (s *shortCalls) disagreement(k kind) error {
	return goruntime.NewError(func() error {
		d := s.Disagreement
		switch {
		case kind(d.Kind) != k:
			return fault.New(fault.Mismatch, "%v: rank %d has called %v in its place", k, d.Rank, kind(d.Kind))
		case d.Sent < 0:
			return fault.New(fault.Truncate, "%v: rank %d sent more than the %d bytes that this rank expects", k, d.Rank, d.Expected)
		}
		return fault.New(classOf(d.Sent, d.Expected), "%v: rank %d sent %d bytes where this rank expects %d", k, d.Rank, d.Sent, d.Expected)
	})
}

// Barrier is Run for Barrier(), with less to pass.
func (t *Team) Barrier() error {
	if ran, err := t.RunShort(&short.Call{Kind: short.Barrier}); ran {
		return err
	}
	return t.Run(&Call{kind: barrier})
}

// Allreduce is Run for Allreduce(in, out, op), with less to pass.
func (t *Team) Allreduce(in, out datatype.Buffer, op Op) error {
	if in.Len == out.Len && op.Shape == nil && op.Func != nil {
		var c short.Call
		c.Kind, c.Bytes, c.In.Buffer, c.Out.Buffer, c.Combiner, c.ElementSize = short.Allreduce, in.Len, in, out, op.Func, op.Size
		if ran, err := t.RunShort(&c); ran {
			return err
		}
	}
	call := Allreduce(in, out, op)
	return t.Run(&call)
}
