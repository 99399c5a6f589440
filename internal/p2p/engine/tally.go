package engine

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-mpi/sluice/internal/diagnose/callers"
	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

// Tally returns the counters of an observed rank, without its host and memory. They include the waits under way.
func (e *Engine) Tally() (report.Rank, error) {
	if err := e.enter(); err != nil {
		return report.Rank{}, err
	}
	now := e.integrate()
	o := *e.observer
	o.peers = slices.Clone(o.peers)
	var sites []site
	for _, s := range o.sites {
		if sites = append(sites, *s); s == o.lastSite {
			sites[len(sites)-1].waited += o.uncharged
		}
	}
	for _, w := range e.waiters {
		if w.active {
			c := e.causeOf(&goal{requests: w.requests, probing: w.probing, pattern: w.pattern})
			c.blocked = nil
			o.charge(c, now-w.since, now-w.since)
			sites = append(sites, site{stack: w.stack, waited: now - w.since})
		}
	}
	traffic := map[uint32]report.Traffic{}
	for id, t := range o.comms {
		traffic[id] = *t
	}
	_, peakHeld := e.flow.Held()
	r := report.Rank{
		Rank: e.config.Rank, Seconds: now.Seconds(), Crowding: e.config.Crowding, EagerLimit: e.eagerLimit,
		Starved: o.starved, Naps: o.naps, Transfer: o.transfer.Seconds(), Hidden: o.hidden.Seconds(),
		Waited: o.waited.Seconds(), WaitedLong: o.waitedLong.Seconds(),
		WaitedForAll: o.waitedForAll.Seconds(), WaitedForCredit: o.waitedForCredit.Seconds(),
		PeakHeld: peakHeld, PeakStretched: e.stats.PeakStretched, Guessed: e.stats.PeakStretched > 0 && e.stats.Cycles == 0,
	}
	name := e.contextNamer()
	e.unlock()

	for rank, p := range o.peers {
		if p != (report.Peer{}) {
			p.Rank = rank
			r.Peers = append(r.Peers, p)
		}
	}
	for i, size := range o.sizes {
		if size.Messages > 0 {
			size.UpTo = 1 << i
			r.Sizes = append(r.Sizes, size)
		}
	}
	for i, sends := range o.outstanding {
		if sends > 0 {
			r.Outstanding = o.outstanding[:i+1]
		}
	}
	for _, id := range slices.Sorted(maps.Keys(traffic)) {
		comm := cmp.Or(name(id).Name, "other communicators")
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
