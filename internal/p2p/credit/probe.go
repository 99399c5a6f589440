package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// maxLookouts bounds the memory of a program that probes for ever new patterns behind a flood.
const maxLookouts = 4096

// A Sighting describes a message that is still at its sender.
type Sighting struct {
	match.Key
	Rank int32 // the sender's number in the communicator
	Size int64
}

// A lookout stands for a probe that found nothing while a sender was stuck. It stays between calls, so
// that a program which polls gets its answer at a later call.
type lookout struct {
	askedAt uint64 // senders that became stuck up to this time know the pattern
	sighted bool
	Sighting
}

type probes struct {
	lookouts  map[match.Key]lookout
	sightings int
}

// Probe looks past the windows for a pattern for which FindUnexpected found nothing. A message that it reports is the
// one that a receive for its source and tag would get if posted now, and cannot be cancelled after that.
func (f *Flow) Probe(pattern match.Key) (Sighting, bool) {
	if f.sightings == 0 && (f.stuck.head == none || f.lastStuck(pattern.Source) == nil) {
		return Sighting{}, false
	}
	return f.enterProbe(pattern)
}

// lastStuck returns the sender that became stuck last among those that a pattern's source stands for, or nil.
func (f *Flow) lastStuck(source peer.ID) *Account {
	if source == match.Any {
		source = f.stuck.tail
	}
	if a := f.accounts.Get(source); a != nil && a.in.stuck {
		return a
	}
	return nil
}

//go:noinline
func (f *Flow) enterProbe(pattern match.Key) (message Sighting, found bool) {
	goruntime.Enter(func() { message, found = f.probe(pattern) })
	return message, found
}

func (f *Flow) probe(pattern match.Key) (Sighting, bool) {
	l, known := f.lookouts[pattern]
	if l.sighted {
		if claimant, _ := f.posted.Find(l.Key); claimant == 0 {
			return l.Sighting, true
		}
		f.drop(pattern)
		l, known = lookout{}, false
	}
	a := f.lastStuck(pattern.Source)
	if a == nil || a.in.stuckAt <= l.askedAt {
		return Sighting{}, false
	}
	for ; a != nil && a.in.stuckAt > l.askedAt; a = f.accounts.Get(a.in.prev) {
		f.wire.Signal(a.peer, Signal{Kind: Want, Context: pattern.Context, Tag: pattern.Tag})
		if pattern.Source != match.Any {
			break
		}
	}
	if !known {
		f.makeRoom()
	}
	f.lookouts[pattern] = lookout{askedAt: f.stuck.clock}
	return Sighting{}, false
}

// Sighted reports whether Probe has an answer for the pattern, and sends nothing.
func (f *Flow) Sighted(pattern match.Key) (sighted bool) {
	if f.sightings > 0 {
		goruntime.Enter(func() { sighted = f.lookouts[pattern].sighted })
	}
	return sighted
}

// makeRoom evicts at random, so that a loop over more patterns than fit starves none of them.
func (f *Flow) makeRoom() {
	if f.lookouts == nil {
		f.lookouts = map[match.Key]lookout{}
	}
	if len(f.lookouts) < maxLookouts {
		return
	}
	for pattern := range f.lookouts {
		f.drop(pattern)
		f.wire.Reprobe()
		return
	}
}

func (f *Flow) drop(pattern match.Key) {
	if f.lookouts[pattern].sighted {
		f.sightings--
	}
	delete(f.lookouts, pattern)
}

// sight shows an offer that no receive matches to the lookouts, and reports whether one of them took note.
//
//go:noinline
func (f *Flow) sight(message Sighting, first bool) (noted bool) {
	goruntime.Enter(func() {
		for shape := range match.Shapes {
			pattern := message.As(shape)
			if l, ok := f.lookouts[pattern]; ok && !l.sighted && (first || shape&match.AnyTag == 0) {
				f.lookouts[pattern] = lookout{sighted: true, Sighting: message}
				f.sightings++
				noted = true
				f.wire.Reprobe()
			}
		}
	})
	return noted
}

// unsight forgets a message that has left its sender's backlog. The next Probe asks again.
//
//go:noinline
func (f *Flow) unsight(envelope match.Key) {
	goruntime.Enter(func() {
		for shape := range match.Shapes {
			pattern := envelope.As(shape)
			if l := f.lookouts[pattern]; l.sighted && l.Key == envelope {
				f.drop(pattern)
				f.wire.Reprobe()
			}
		}
	})
}

func (f *Flow) forgetProbes() {
	if f.stuck.head == none && f.sightings == 0 {
		f.lookouts = nil
	}
}
