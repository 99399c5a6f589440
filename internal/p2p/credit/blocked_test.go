package credit

import (
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// The announcements stop at a receive, because the wire is full. That receive ends, and a probe gets its record.
func TestAnnouncingGoesOnAfterAProbeHasTakenTheRecordOfAReceive(t *testing.T) {
	const reused, other, tag = 1, 2, 7
	m := newModel(program{}, EnvelopeCost, 0)
	f := m.flows[1]
	f.Post(reused, f.node(reused))
	f.node(other).Key = match.Key{Tag: tag}
	f.Post(other, f.node(other))
	f.markStuck(f.Account(0))
	f.CancelReceive(f.node(reused))
	f.AddBlockedProbe(reused)
	m.room = 99
	f.Pump(0)
	if sent := m.channels[1][0]; !slices.ContainsFunc(sent, func(fr frame) bool { return fr.signal.Kind == Want && fr.signal.Tag == tag }) {
		t.Errorf("the other receive is not among %v", sent)
	}
}
