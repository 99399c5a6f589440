package waits

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/waitfor"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/progress"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// lockNamed takes the lock once the blocked calls have captured their stacks, which only they can do, or have had long to.
func (t *Tracker) lockNamed() error {
	unnamed := func(w *progress.Waiter) bool { return !w.Named }
	if err := t.core.Enter(); err != nil {
		return err
	}
	t.core.Naming++
	for pause := 100 * time.Microsecond; pause < time.Second/4 && t.core.Err == nil && slices.ContainsFunc(slices.Collect(t.core.Waiters), unnamed); pause *= 2 {
		t.core.WakeAll()
		t.core.LeaveInBackground()
		time.Sleep(pause)
		t.core.Lock()
	}
	t.core.Naming--
	return nil
}

// State returns what the rank is doing, without its host, its process and who is free.
func (t *Tracker) State() (waitfor.State, error) {
	if err := t.lockNamed(); err != nil {
		return waitfor.State{}, err
	}
	c, now := t.core, goruntime.Now()
	s := waitfor.State{Rank: t.rank, Node: t.node(t.readClock()), Unexpected: t.unexpectedKinds(), Polling: now < t.pollingUntil}
	// The outbox does not count the frames of the shortest messages.
	s.Mark = waitfor.Mark{Events: t.requests.Events, Frames: c.Outbox.Frames - c.Active.DiagnosisFrames + uint64(c.Eager.Sent.Messages)}
	// A wrong cycle costs a copy, but a wrong deadlock ends the job. So here any doubt frees the rank.
	certain := c.PollerListed() && c.Idle()
	for awaited := range c.Tasks.Awaited {
		certain = certain && !t.isManual(awaited) && !t.needsOnlyCredit(awaited)
	}
	var stacks []callers.Stack
	for w := range c.Waiters {
		for _, q := range w.Requests {
			certain = t.noteSend(&s, q) && certain
		}
		certain = certain && w.Named && !w.Stoppable
		s.Calls, stacks = append(s.Calls, t.describeCall(w, now)), append(stacks, t.Stack(w))
		s.Mark.Calls += 1<<32 + uint64(w.Generation)
	}
	if s.Polling && t.requests.NeedsMatch(t.tested.send) {
		s.Tested = new(t.describeOperation(t.recordOf(t.tested.send)))
	}
	c.Unlock()

	for i := range s.Calls {
		s.Calls[i].Site = stacks[i].Site()
	}
	if !certain || !slices.ContainsFunc(s.Calls, func(call waitfor.Call) bool { return !call.Background }) {
		s.Node.Needs = nil
	}
	return s, nil
}

// noteSend records on what terms a blocked request would be buffered, if it is a standard send.
// It returns false for a request that is about to be, or that credit alone could end.
func (t *Tracker) noteSend(s *waitfor.State, q request.Handle) (stuck bool) {
	if t.requests.NeedsMatch(q) {
		send := t.toCopy(t.recordOf(q), 0)
		switch to := waitfor.SetOf(send.To); {
		case t.allowance.Covers(send):
			return false
		case t.allowance.Guessable(send):
			s.BufferedOnGuess = waitfor.Union(s.BufferedOnGuess, to)
		case t.allowance.Fits(send):
			s.BufferedOnProof = waitfor.Union(s.BufferedOnProof, to)
		default:
			s.Capped, s.BudgetMax = waitfor.Union(s.Capped, to), params.FormatSize(t.core.Config.Settings.BudgetMax)
			return true // a little more credit would not save a program that needs more than the cap
		}
	}
	return !t.needsOnlyCredit(q)
}

// needsOnlyCredit reports whether a request waits for a send that credit could end. Any third rank may give some back.
func (t *Tracker) needsOnlyCredit(q request.Handle) bool {
	_, r := t.requests.Innermost(q)
	return r != nil && r.Kind == request.Send && r.Flags&request.Synchronous == 0 && r.Stage == request.Queued && r.Size <= int64(t.core.Eager.Limit)
}

func (t *Tracker) describeCall(w *progress.Waiter, now time.Duration) waitfor.Call {
	const shown = 4
	call := waitfor.Call{Seconds: (now - w.Since).Seconds()}
	if w.Probing {
		call.Operations = []waitfor.Operation{{Kind: waitfor.Probe, Envelope: t.envelopeOf(w.Pattern)}}
	}
	for _, q := range w.Requests {
		if _, r := t.requests.Innermost(q); r != nil && len(call.Operations) < shown {
			call.Operations = append(call.Operations, t.describeOperation(r))
		} else if r != nil {
			call.More++
		}
	}
	return call
}

func (t *Tracker) describeOperation(r *request.Record) waitfor.Operation {
	o := waitfor.Operation{Kind: waitfor.Local, Envelope: waitfor.Envelope{Comm: t.comm(engine.OwnContextID)}}
	switch r.Kind {
	case request.Send:
		if o.Kind = waitfor.Send; r.Flags&request.Synchronous != 0 {
			o.Kind = waitfor.SynchronousSend
		}
		o.Envelope, o.Bytes, o.Moving = t.envelopeOf(match.Key{Context: r.OwnContext, Source: r.Source, Tag: r.Tag}), r.Size, r.Stage > request.Sent
	case request.Receive, request.Matched:
		o.Kind, o.Envelope, o.Moving = waitfor.Receive, t.envelopeOf(r.Key), r.Stage != request.Queued
	case request.Watch:
		if peers, _ := r.Blame(); len(peers) > 0 || r.OwnContext != engine.OwnContextID { // else it is a window's flush
			o.Kind, o.Comm = waitfor.Meeting, t.comm(r.OwnContext)
		}
	default:
	}
	return o
}

func (t *Tracker) comm(id uint32) waitfor.Comm {
	info := t.config.Engine.ContextInfo(id)
	return waitfor.Comm{ID: id, Name: info.Name, Tagged: info.Tagged}
}

func (t *Tracker) envelopeOf(key match.Key) waitfor.Envelope {
	return waitfor.Envelope{Peer: max(key.Source, waitfor.Any), Tag: max(key.Tag, waitfor.Any), Comm: t.comm(key.Context)}
}

// unexpectedKinds sums up the oldest unexpected messages by envelope.
func (t *Tracker) unexpectedKinds() (kinds []waitfor.Message) {
	const mostKinds, mostRead = 16, 1 << 16
	var keys []match.Key
	read := 0
	for key, size := range t.core.Eager.Unexpected {
		if i := slices.Index(keys, key); i >= 0 {
			kinds[i].Count++
		} else if len(kinds) < mostKinds {
			keys, kinds = append(keys, key), append(kinds, waitfor.Message{Envelope: t.envelopeOf(key), Bytes: size, Count: 1})
		}
		if read++; read == mostRead {
			break
		}
	}
	return kinds
}

// Contacts returns those of the ranks for which this one has ever had a frame that could end a call.
func (t *Tracker) Contacts(ranks waitfor.Set) (contacts []int32) {
	t.core.Lock()
	defer t.core.Unlock()
	for rank := range ranks.All() {
		if t.core.Eager.Flow.Contacted(rank) || t.core.Active.Contacted(rank) {
			contacts = append(contacts, rank)
		}
	}
	return contacts
}
