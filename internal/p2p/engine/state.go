package engine

import (
	"slices"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/deadlock"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// What a rank waits for is worked out when somebody asks. Until then a long wait costs one timer.

type vigil struct {
	vigilAlarm alarm
	vigilDue   bool
	longWait   time.Duration
	naming     int    // while it is positive, each waiter captures its stack
	poller     uint32 // the slot of the waiter that polls
	chatter    uint64 // those of output.frames that belong to searches
	nameComm   func(id uint32) deadlock.Comm
}

// NameContexts tells the engine how to name the context on which this rank receives. name is called with no lock held.
func (e *Engine) NameContexts(name func(id uint32) deadlock.Comm) {
	e.lock()
	defer e.unlock()
	e.nameComm = name
}

// OnLongWait has act called, with no lock held, once a call has been blocked for a time and the engine has
// nothing to do. While that goes on it is called again, after the pause that it returns.
func (e *Engine) OnLongWait(long time.Duration, act func() (pause time.Duration)) {
	e.lock()
	defer e.unlock()
	e.longWait = long
	e.vigilAlarm.ring = func() {
		if e.enter() != nil {
			return
		}
		waited := e.longestWait()
		pause := long - waited
		if pause <= 0 && e.hasWork() {
			pause = long / 2
		} else if pause <= 0 {
			e.unlock()
			pause = act()
			e.lock()
			waited = e.longestWait()
		}
		if e.vigilDue = waited > 0 && e.err == nil; e.vigilDue {
			e.vigilAlarm.set(pause)
		}
		e.unlock()
	}
}

func (e *Engine) hasWork() bool { return len(e.blocked) > 0 || !e.quiet() }

func (e *Engine) longestWait() (longest time.Duration) {
	now := e.now()
	for _, w := range e.waiters {
		if w.active {
			longest = max(longest, now-w.since, 1)
		}
	}
	return longest
}

func (e *Engine) keepVigil() {
	if !e.vigilDue && e.longWait > 0 && e.err == nil {
		e.vigilDue = true
		e.vigilAlarm.set(e.longWait)
	}
}

// lockNamed takes the lock once the blocked calls have captured their stacks, which only they can do, or have had long to.
func (e *Engine) lockNamed() error {
	unnamed := func(w *waiter) bool { return w.active && !w.named }
	if err := e.enter(); err != nil {
		return err
	}
	e.naming++
	for pause := 100 * time.Microsecond; pause < time.Second/4 && e.err == nil && slices.ContainsFunc(e.waiters, unnamed); pause *= 2 {
		e.stir()
		e.leaveBackground()
		time.Sleep(pause)
		e.lock()
	}
	e.naming--
	return nil
}

// State returns what the rank is doing, without its host, its process and who is free.
func (e *Engine) State() (deadlock.Rank, error) {
	if err := e.lockNamed(); err != nil {
		return deadlock.Rank{}, err
	}
	now := e.now()
	s := deadlock.Rank{Rank: int32(e.config.Rank), Held: e.heldKinds(), Polling: now < e.pollingUntil}
	s.Mark = deadlock.Mark{Events: e.events, Frames: e.frames - e.chatter}
	needs, stuck := e.tasksNeed()
	stuck = stuck && e.poller != 0 && !e.hasWork()
	var stacks []callers.Stack
	for _, w := range e.waiters {
		if w.active {
			call, ranks, blocked := e.describeCall(w, now)
			s.Calls, needs, stuck = append(s.Calls, call), compacted(needs, ranks, e.config.Size), stuck && blocked && w.named
			s.Mark.Calls += 1<<32 + uint64(w.generation)
			stacks = append(stacks, w.stack)
		}
	}
	if s.Polling && e.needsMatch(e.polled.send) {
		s.Tested = new(e.describeOperation(e.innermost(e.polled.send)))
	}
	name := e.contextNamer()
	e.unlock()

	if s.Tested != nil {
		s.Tested.Comm = name(s.Tested.Comm.ID)
	}
	for i := range s.Calls {
		call := &s.Calls[i]
		call.Site = stacks[i].Site()
		s.Stuck = s.Stuck || stuck && !call.Background
		for j := range call.Operations {
			call.Operations[j].Comm = name(call.Operations[j].Comm.ID)
		}
	}
	for i := range s.Held {
		s.Held[i].Comm = name(s.Held[i].Comm.ID)
	}
	s.Needs = deadlock.SetOf(needs)
	return s, nil
}

func (e *Engine) contextNamer() func(uint32) deadlock.Comm {
	name := e.nameComm
	return func(id uint32) deadlock.Comm {
		if name == nil || id == OwnContextID {
			return deadlock.Comm{ID: id}
		}
		return name(id)
	}
}

// compacted appends to a list of ranks, and keeps it from outgrowing the job.
func compacted(ranks, more []int32, size int) []int32 {
	if ranks = append(ranks, more...); len(ranks) > 2*size {
		slices.Sort(ranks)
		return slices.Compact(ranks)
	}
	return ranks
}

// describeCall also returns the ranks that the call needs, and whether it cannot end without them.
func (e *Engine) describeCall(w *waiter, now time.Duration) (call deadlock.Call, needs []int32, stuck bool) {
	const shown = 4
	stuck = !w.stoppable
	if w.probing {
		call.Operations = []deadlock.Operation{{Kind: deadlock.Probe, Envelope: envelopeOf(w.pattern)}}
		needs, stuck = e.sourcesOf(w.pattern, w.sources), e.flow.FindUnexpected(w.pattern) == 0 && !e.flow.Sighted(w.pattern)
	}
	var onGuess, onProof []int32
	for _, q := range w.requests {
		ranks, pending := e.needs(q)
		if e.needsMatch(q) {
			_, r, _ := e.resolve(q)
			switch send := e.toCopy(r, 0); {
			case e.allowance.Covers(send):
				pending = false
			case e.allowance.Guessable(send):
				onGuess = append(onGuess, ranks...)
			case e.allowance.Fits(send):
				onProof = append(onProof, ranks...)
			default:
				// A little more credit would not save a program that needs more than the cap.
				_, pending = e.blame(q, e.generation)
				call.Cap = params.FormatSize(e.config.Settings.BudgetMax)
			}
		}
		needs, stuck = compacted(needs, ranks, e.config.Size), stuck && pending
		if id, r := e.innermost(q); r != nil && len(call.Operations) < shown {
			call.Operations = append(call.Operations, e.describeOperation(id, r))
		} else if r != nil {
			call.More++
		}
	}
	call.Seconds, call.Needs = (now - w.since).Seconds(), deadlock.SetOf(needs)
	call.BufferedOnGuess, call.BufferedOnProof = deadlock.SetOf(onGuess), deadlock.SetOf(onProof)
	return call, needs, stuck && len(needs) > 0
}

// innermost returns the pending record that a request waits for, through any tasks, or nil.
func (e *Engine) innermost(q Request) (slab.ID, *record) {
	id, r, state := e.resolve(q)
	if state != Pending {
		return 0, nil
	}
	if r.kind == kindTask {
		if childID, child := e.innermost(e.operationOf(id).child); child != nil {
			return childID, child
		}
	}
	return id, r
}

// needs is blame for a verdict that ends the job. It leaves out a send that credit alone could end, since any
// third rank may give some back.
func (e *Engine) needs(q Request) ([]int32, bool) {
	ranks, stuck := e.blame(q, e.generation)
	if _, r := e.innermost(q); r != nil {
		onCredit := r.kind == kindSend && r.flags&synchronous == 0 && r.stage == stageQueued && r.size <= int64(e.eagerLimit)
		stuck = stuck && !onCredit && len(ranks) > 0
	}
	return ranks, stuck
}

// tasksNeed returns the ranks that could advance a task, and false if one may go on without them.
func (e *Engine) tasksNeed() (needs []int32, stuck bool) {
	for child := range e.awaitedByTasks {
		ranks, pending := e.needs(child)
		if !pending || len(ranks) == 0 {
			return nil, false
		}
		needs = compacted(needs, ranks, e.config.Size)
	}
	return needs, true
}

func (e *Engine) describeOperation(id slab.ID, r *record) deadlock.Operation {
	o := deadlock.Operation{Kind: deadlock.Local, Envelope: deadlock.Envelope{Comm: deadlock.Comm{ID: OwnContextID}}}
	switch r.kind {
	case kindSend:
		if o.Kind = deadlock.Send; r.flags&synchronous != 0 {
			o.Kind = deadlock.SynchronousSend
		}
		o.Envelope, o.Bytes, o.Moving = envelopeOf(r.Key), r.size, r.stage > stageSent
		if o.Comm.ID = *r.ownContext(); r.flags&shared != 0 {
			o.Comm.ID = OwnContextID
		}
	case kindReceive, kindMatched:
		o.Kind, o.Envelope, o.Moving = deadlock.Receive, envelopeOf(r.Key), r.stage != stageQueued
	case kindWatch:
		o.Kind, o.Comm.ID = deadlock.Meeting, e.operationOf(id).context
	default:
	}
	return o
}

// ownContext is where a send, whose key has the receiver's ID of its context, keeps the sender's until its copying is shared.
func (r *record) ownContext() *uint32 { return &r.serial }

func envelopeOf(key match.Key) deadlock.Envelope {
	return deadlock.Envelope{Peer: max(key.Source, deadlock.Any), Tag: max(key.Tag, deadlock.Any), Comm: deadlock.Comm{ID: key.Context}}
}

// heldKinds sums up the oldest held messages by envelope.
func (e *Engine) heldKinds() (kinds []deadlock.Message) {
	const mostKinds, mostRead = 16, 1 << 16
	for id, read := e.flow.OldestUnexpected(), 0; id != 0 && read < mostRead; id, read = e.at(id).Next(match.Order), read+1 {
		envelope := envelopeOf(e.at(id).Key)
		if i := slices.IndexFunc(kinds, func(m deadlock.Message) bool { return m.Envelope == envelope }); i >= 0 {
			kinds[i].Count++
		} else if len(kinds) < mostKinds {
			kinds = append(kinds, deadlock.Message{Envelope: envelope, Bytes: e.at(id).size, Count: 1})
		}
	}
	return kinds
}

// Contacts returns those of the ranks for which this one has ever had a frame that could end a call.
func (e *Engine) Contacts(ranks deadlock.Set) (contacts []int32) {
	e.lock()
	defer e.unlock()
	for rank := range ranks.All() {
		if e.flow.Contacted(rank) || e.peers[rank].contacted {
			contacts = append(contacts, rank)
		}
	}
	return contacts
}
