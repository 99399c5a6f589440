package waits

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/deadlock"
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
func (t *Tracker) State() (deadlock.Rank, error) {
	if err := t.lockNamed(); err != nil {
		return deadlock.Rank{}, err
	}
	now := goruntime.Now()
	s := deadlock.Rank{Rank: t.rank, Held: t.unexpectedKinds(), Polling: now < t.pollingUntil}
	s.Mark = deadlock.Mark{Events: t.requests.Events, Frames: t.core.Outbox.Frames - t.core.Active.DiagnosisFrames}
	needs, stuck := t.tasksNeed()
	stuck = stuck && t.core.PollerListed() && t.core.Idle()
	var stacks []callers.Stack
	for w := range t.core.Waiters {
		call, ranks, blocked := t.describeCall(w, now)
		s.Calls, needs, stuck = append(s.Calls, call), t.union(needs, ranks), stuck && blocked && w.Named
		s.Mark.Calls += 1<<32 + uint64(w.Generation)
		stacks = append(stacks, t.Stack(w))
	}
	if _, r := t.requests.Innermost(t.tested.send); s.Polling && t.requests.NeedsMatch(t.tested.send) {
		s.Tested = new(t.describeOperation(r))
	}
	t.core.Unlock()

	for i := range s.Calls {
		s.Calls[i].Site = stacks[i].Site()
		s.Stuck = s.Stuck || stuck && !s.Calls[i].Background
	}
	s.Needs = deadlock.SetOf(needs)
	return s, nil
}

// describeCall also returns the ranks that the call needs, and whether it cannot end without them.
func (t *Tracker) describeCall(w *progress.Waiter, now time.Duration) (call deadlock.Call, needs []int32, stuck bool) {
	const shown = 4
	stuck = !w.Stoppable
	if w.Probing {
		call.Operations = []deadlock.Operation{{Kind: deadlock.Probe, Envelope: t.envelopeOf(w.Pattern)}}
		needs, stuck = t.probeBlame(w.Pattern)
	}
	var onGuess, onProof []int32
	for _, q := range w.Requests {
		ranks, pending := t.needs(q)
		if t.requests.NeedsMatch(q) {
			switch send := t.toCopy(t.recordOf(q), 0); {
			case t.allowance.Covers(send):
				pending = false
			case t.allowance.Guessable(send):
				onGuess = append(onGuess, ranks...)
			case t.allowance.Fits(send):
				onProof = append(onProof, ranks...)
			default:
				// A little more credit would not save a program that needs more than the cap.
				_, pending = t.blame(q, t.requests.Clock)
				call.Cap = params.FormatSize(t.core.Config.Settings.BudgetMax)
			}
		}
		needs, stuck = t.union(needs, ranks), stuck && pending
		if _, r := t.requests.Innermost(q); r != nil && len(call.Operations) < shown {
			call.Operations = append(call.Operations, t.describeOperation(r))
		} else if r != nil {
			call.More++
		}
	}
	call.Seconds, call.Needs = (now - w.Since).Seconds(), deadlock.SetOf(needs)
	call.BufferedOnGuess, call.BufferedOnProof = deadlock.SetOf(onGuess), deadlock.SetOf(onProof)
	return call, needs, stuck && len(needs) > 0
}

// needs is blame for a verdict that ends the job. It leaves out a send that credit alone could end, since any
// third rank may give some back.
func (t *Tracker) needs(q request.Handle) ([]int32, bool) {
	ranks, stuck := t.blame(q, t.requests.Clock)
	if _, r := t.requests.Innermost(q); r != nil {
		onCredit := r.Kind == request.Send && r.Flags&request.Synchronous == 0 && r.Stage == request.Queued && r.Size <= int64(t.core.Eager.Limit)
		stuck = stuck && !onCredit && len(ranks) > 0
	}
	return ranks, stuck
}

// tasksNeed returns the ranks that could advance a task, and false if one may go on without them.
func (t *Tracker) tasksNeed() (needs []int32, stuck bool) {
	for awaited := range t.core.Tasks.Awaited {
		ranks, pending := t.needs(awaited)
		if !pending || len(ranks) == 0 {
			return nil, false
		}
		needs = t.union(needs, ranks)
	}
	return needs, true
}

func (t *Tracker) describeOperation(r *request.Record) deadlock.Operation {
	o := deadlock.Operation{Kind: deadlock.Local, Envelope: deadlock.Envelope{Comm: t.comm(engine.OwnContextID)}}
	switch r.Kind {
	case request.Send:
		if o.Kind = deadlock.Send; r.Flags&request.Synchronous != 0 {
			o.Kind = deadlock.SynchronousSend
		}
		o.Envelope, o.Bytes, o.Moving = t.envelopeOf(match.Key{Context: r.OwnContext, Source: r.Source, Tag: r.Tag}), r.Size, r.Stage > request.Sent
	case request.Receive, request.Matched:
		o.Kind, o.Envelope, o.Moving = deadlock.Receive, t.envelopeOf(r.Key), r.Stage != request.Queued
	case request.Watch:
		o.Kind, o.Comm = deadlock.Meeting, t.comm(r.OwnContext)
	default:
	}
	return o
}

func (t *Tracker) comm(id uint32) deadlock.Comm {
	info := t.config.Engine.ContextInfo(id)
	return deadlock.Comm{ID: id, Name: info.Name, Tagged: info.Tagged}
}

func (t *Tracker) envelopeOf(key match.Key) deadlock.Envelope {
	return deadlock.Envelope{Peer: max(key.Source, deadlock.Any), Tag: max(key.Tag, deadlock.Any), Comm: t.comm(key.Context)}
}

// unexpectedKinds sums up the oldest unexpected messages by envelope.
func (t *Tracker) unexpectedKinds() (kinds []deadlock.Message) {
	const mostKinds, mostRead = 16, 1 << 16
	var keys []match.Key
	read := 0
	for key, size := range t.core.Eager.Unexpected {
		if i := slices.Index(keys, key); i >= 0 {
			kinds[i].Count++
		} else if len(kinds) < mostKinds {
			keys, kinds = append(keys, key), append(kinds, deadlock.Message{Envelope: t.envelopeOf(key), Bytes: size, Count: 1})
		}
		if read++; read == mostRead {
			break
		}
	}
	return kinds
}

// Contacts returns those of the ranks for which this one has ever had a frame that could end a call.
func (t *Tracker) Contacts(ranks deadlock.Set) (contacts []int32) {
	t.core.Lock()
	defer t.core.Unlock()
	for rank := range ranks.All() {
		if t.core.Eager.Flow.Contacted(rank) || t.core.Active.Contacted(rank) {
			contacts = append(contacts, rank)
		}
	}
	return contacts
}
