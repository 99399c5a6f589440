package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// maxProbes bounds the memory of a program that probes for ever new patterns behind a flood.
const maxProbes = 4096

// A Message describes a message that is still at its sender.
type Message struct {
	match.Key
	Rank int32 // the sender's number in the communicator
	Size int64
}

// A pendingProbe stands for a probe that found nothing while a sender was stuck. It stays between calls, so that
// a program which polls gets its result at a later call. They are in a Go map, which a direct call must not touch.
type pendingProbe struct {
	announcedAt uint64 // senders that became stuck up to this time of stuckList.clock know the pattern
	found       bool
	result      Message
}

// Probe asks the stuck senders for a pattern for which FindUnexpected found nothing. A message that it reports is
// the one that a receive for its source and tag would get if posted now, and cannot be cancelled after that.
func (f *Flow) Probe(pattern match.Key) (Message, bool) {
	if f.probeResults == 0 && (f.stuck.head == none || f.lastStuck(pattern.Source) == nil) {
		return Message{}, false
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
func (f *Flow) enterProbe(pattern match.Key) (message Message, found bool) {
	goruntime.Enter(func() { message, found = f.probe(pattern) })
	return message, found
}

func (f *Flow) probe(pattern match.Key) (Message, bool) {
	p, known := f.probes[pattern]
	if p.found {
		if receive, _ := f.posted.Find(p.result.Key); receive == 0 {
			return p.result, true
		}
		// A receive that was posted since will take that message.
		f.dropProbe(pattern)
		p, known = pendingProbe{}, false
	}
	a := f.lastStuck(pattern.Source)
	if a == nil || a.in.stuckAt <= p.announcedAt {
		return Message{}, false
	}
	for ; a != nil && a.in.stuckAt > p.announcedAt; a = f.accounts.Get(a.in.prev) {
		f.wire.Signal(a.peer, Signal{Kind: Want, Context: pattern.Context, Tag: pattern.Tag, Amount: f.unlent})
		if pattern.Source != match.Any {
			break
		}
	}
	if !known {
		f.makeRoomForProbe()
	}
	f.probes[pattern] = pendingProbe{announcedAt: f.stuck.clock}
	return Message{}, false
}

// HasProbeResult reports whether Probe has a result for the pattern, and sends nothing.
func (f *Flow) HasProbeResult(pattern match.Key) (found bool) {
	if f.probeResults > 0 {
		goruntime.Enter(func() { found = f.probes[pattern].found })
	}
	return found
}

// makeRoomForProbe evicts at random, so that a loop over more patterns than fit gets a result for each in the end.
func (f *Flow) makeRoomForProbe() {
	if f.probes == nil {
		f.probes = map[match.Key]pendingProbe{}
	}
	if len(f.probes) < maxProbes {
		return
	}
	for pattern := range f.probes {
		f.dropProbe(pattern)
		f.reprobe(pattern)
		return
	}
}

func (f *Flow) dropProbe(pattern match.Key) {
	if f.probes[pattern].found {
		f.probeResults--
	}
	delete(f.probes, pattern)
}

// showToProbes makes an offer that no receive matches the result of the pending probes that it fits, and reports
// whether there were any. A probe for any tag may have only the first message of its context.
//
//go:noinline
func (f *Flow) showToProbes(message Message, first bool) (kept bool) {
	goruntime.Enter(func() {
		for shape := range match.Shapes {
			pattern := message.As(shape)
			if p, ok := f.probes[pattern]; ok && !p.found && (first || shape&match.AnyTag == 0) {
				f.probes[pattern] = pendingProbe{found: true, result: message}
				f.probeResults++
				kept = true
				f.reprobe(message.Key)
			}
		}
	})
	return kept
}

// dropProbeResults forgets a message that has left its sender's backlog. The next Probe asks again.
//
//go:noinline
func (f *Flow) dropProbeResults(envelope match.Key) {
	goruntime.Enter(func() {
		for shape := range match.Shapes {
			pattern := envelope.As(shape)
			if p := f.probes[pattern]; p.found && p.result.Key == envelope {
				f.dropProbe(pattern)
				f.reprobe(envelope)
			}
		}
	})
}

func (f *Flow) trimProbes() {
	if f.stuck.head == none && f.probeResults == 0 {
		f.probes = nil
	}
}
