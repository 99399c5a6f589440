package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// blockedProbes are those whose threads sleep. They are filed like posted receives, so that a message wakes only the
// probes that it matches.
type blockedProbes struct {
	asleep match.Receives
	due    match.List // to be repeated
}

// AddBlockedProbe files an entry whose node holds the pattern of a Probe that has found nothing.
func (f *Flow) AddBlockedProbe(id slab.ID) { f.blocked.asleep.Add(id, f.node(id)) }

// RemoveBlockedProbe takes it out, whether or not it is due.
func (f *Flow) RemoveBlockedProbe(id slab.ID) {
	if n := f.node(id); n.Seq != 0 {
		f.blocked.asleep.Remove(n)
	} else {
		f.blocked.due.Remove(f.pool, match.Order, n)
	}
}

// DueProbe returns a blocked probe that should be repeated, or zero. AddUnexpected may make some so, and whatever
// calls Wire.Reprobe.
func (f *Flow) DueProbe() slab.ID { return f.blocked.due.Head }

// makeDue is for the blocked probes that match an envelope. For a pattern with a wildcard it is for all.
func (f *Flow) makeDue(key match.Key) {
	for b := &f.blocked; b.asleep.Head != 0; {
		id := b.asleep.Head
		if key.Shape() == 0 {
			if id, _ = b.asleep.Find(key); id == 0 {
				return
			}
		}
		b.asleep.Remove(f.node(id))
		b.due.Push(f.pool, match.Order, id, f.node(id))
	}
}

func (f *Flow) reprobe(key match.Key) {
	f.makeDue(key)
	f.wire.Reprobe()
}
