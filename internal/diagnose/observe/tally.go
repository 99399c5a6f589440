package observe

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

// Tally returns the counters of a rank, without its host and memory. They include the waits under way.
func (o *Observer) Tally() (report.Rank, error) {
	c := o.core
	if err := c.Enter(); err != nil {
		return report.Rank{}, err
	}
	now, t, sizes, outstanding := o.integrate(), o.totals, o.sizes, o.outstanding
	t.peers = peer.Map[report.Peer]{}
	for _, p := range o.peers.All() {
		*t.peer(peer.ID(p.Rank)) = *p
	}
	var sites []site
	for _, s := range o.sites {
		if sites = append(sites, *s); s == o.lastSite {
			sites[len(sites)-1].waited += o.uncharged
		}
	}
	for w := range c.Waiters {
		cause, waited := o.causeOf(w.Requests, w.Probing, w.Pattern), o.started+now-w.Since
		cause.blocked = nil
		t.charge(cause, waited, waited)
		sites = append(sites, site{stack: o.tracker.Stack(w), waited: waited})
	}
	traffic := map[uint32]report.Traffic{}
	for id, sent := range o.comms {
		traffic[id] = *sent
	}
	_, peakHeld := c.Eager.Flow.Held()
	r := report.Rank{
		Rank: c.Config.Rank, Seconds: now.Seconds(), Crowding: c.Config.Crowding, EagerLimit: c.Eager.Limit,
		Starved: o.starved, Naps: o.naps, Transfer: o.transfer.Seconds(), Hidden: o.hidden.Seconds(),
		Waited: t.waited.Seconds(), WaitedLong: t.waitedLong.Seconds(),
		WaitedForAll: t.waitedForAll.Seconds(), WaitedForCredit: t.waitedForCredit.Seconds(),
		PeakHeld: peakHeld, PeakStretched: c.Requests.PeakCopiedBytes, Guessed: c.Requests.PeakCopiedBytes > 0 && c.Cycles == 0,
	}
	c.Unlock()

	for _, p := range t.peers.All() {
		if p.Messages > 0 || p.Waited != 0 {
			r.Peers = append(r.Peers, *p)
		}
	}
	slices.SortFunc(r.Peers, func(a, b report.Peer) int { return a.Rank - b.Rank })
	for i, size := range sizes {
		if size.Messages > 0 {
			size.UpTo = 1 << i
			r.Sizes = append(r.Sizes, size)
		}
	}
	for i, sends := range outstanding {
		if sends > 0 {
			r.Outstanding = outstanding[:i+1]
		}
	}
	for _, id := range slices.Sorted(maps.Keys(traffic)) {
		comm := cmp.Or(o.engine.ContextInfo(id).Name, "other communicators")
		if last := len(r.Comms) - 1; last < 0 || r.Comms[last].Name != comm {
			r.Comms = append(r.Comms, report.Comm{Name: comm})
		}
		r.Comms[len(r.Comms)-1].Add(traffic[id])
	}
	r.Calls = callsOf(sites)
	return r, nil
}

func callsOf(sites []site) (calls []report.Call) {
	seconds := map[callers.Site]float64{}
	for _, s := range sites {
		seconds[s.stack.Site()] += s.waited.Seconds()
	}
	for site, total := range seconds {
		calls = append(calls, report.Call{Site: site, Seconds: total})
	}
	slices.SortFunc(calls, func(a, b report.Call) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return calls
}
