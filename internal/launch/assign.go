package launch

import (
	"cmp"
	"slices"

	"github.com/sluice-mpi/sluice/internal/launch/hosts"
	"github.com/sluice-mpi/sluice/internal/launch/topology"
)

// assign fills in the apps' ranks, and returns the host of each rank.
// Apps with hosts of their own get those first. The others then share the job's, as if they were one.
func (s *Spec) assign(where *site) ([]*hosts.Host, error) {
	if s.Binding.PerPart > 0 && s.PerHost == 0 { // other hosts are taken to be like this one
		s.PerHost = s.Binding.PerPart * ownTopology().Count(s.Binding.MapBy)
	}
	s.Dealing.InOrder = s.Dealing.InOrder || s.Hosts == nil && where.inOrder
	common := s.withSlots(where.complete(s.Hosts))
	lists := make([][]hosts.Host, len(s.Apps))
	for i := range s.Apps {
		if app := &s.Apps[i]; app.Hosts != nil {
			lists[i], app.Hosts = s.withSlots(where.complete(app.Hosts)), nil
		}
	}
	if common == nil && s.PoolAppHosts {
		common = pooled(lists)
	}
	commonRanks := 0
	for i := range s.Apps {
		if lists[i] == nil && s.perHostOfEachApp() {
			lists[i] = common
		}
		if err := s.count(&s.Apps[i], lists[i], common); err != nil {
			return nil, err
		}
		if lists[i] == nil {
			commonRanks += s.Apps[i].Ranks
		}
	}
	if s.size() > hosts.MaxRanks {
		return nil, Usagef("the job has %d ranks in all; it can have at most %d", s.size(), hosts.MaxRanks)
	}
	if common == nil {
		common = where.self
	}
	d := slotAssigner{Spec: s, where: where, taken: map[string]int{}}
	return d.dealApps(lists, common, commonRanks)
}

func (s *Spec) perHostOfEachApp() bool { return s.EachAppAlone && s.PerHost > 0 }

// withSlots gives the hosts the slots that PerHost asks for, or else the order that Dealing does.
func (s *Spec) withSlots(list []hosts.Host) []hosts.Host {
	if list != nil && s.PerHost == 0 && s.Dealing.InOrder && !s.Dealing.ByNode {
		return hosts.Unmerged(list)
	}
	for i := range list {
		if h := &list[i]; s.PerHost > 0 && h.Slots > 0 {
			h.Slots, h.Bare = min(s.PerHost, cmp.Or(h.MaxSlots, s.PerHost)), false
		}
	}
	return list
}

// pooled returns the hosts of all lists. The first list that names a host gives its slots.
func pooled(lists [][]hosts.Host) (all []hosts.Host) {
	first := map[string]int{}
	for i, list := range lists {
		for _, h := range list {
			if from, seen := first[h.Key()]; !seen || from == i {
				first[h.Key()], all = i, append(all, h)
			}
		}
	}
	return all
}

// count gives an app its number of ranks if it has none, and checks that.
func (s *Spec) count(app *App, own, common []hosts.Host) error {
	most := hosts.MaxRanks
	if own == nil && common == nil {
		most = MaxRanks
	}
	switch {
	case app.Ranks != 0:
	case own != nil:
		app.Ranks = hosts.Slots(own)
	case len(s.Apps) > 1 && !s.perHostOfEachApp():
		app.Ranks = 1
	case common != nil:
		app.Ranks = hosts.Slots(common)
	case s.PerHost > 0:
		app.Ranks = s.PerHost
	case s.Binding.MapBy == topology.Thread:
		app.Ranks = max(1, len(ownTopology())/max(1, s.Binding.CPUs))
	default:
		app.Ranks = max(1, ownTopology().Count(topology.Core)/max(1, s.Binding.CPUs))
	}
	if app.Ranks == 0 {
		return Usagef("the job's hosts have no slots")
	}
	if app.Ranks < 1 || app.Ranks > most {
		return Usagef("-n is %d; it must be from 1 to %d", app.Ranks, most)
	}
	return nil
}

// A slotAssigner gives ranks their hosts, and keeps count of the slots that they take.
type slotAssigner struct {
	*Spec
	where *site
	taken map[string]int // by the site's key
}

// dealApps takes each app's own hosts, which may be nil, and the hosts and the number of ranks of those with none.
func (d *slotAssigner) dealApps(lists [][]hosts.Host, common []hosts.Host, commonRanks int) (_ []*hosts.Host, err error) {
	if d.EachAppAlone && d.Dealing.ByNode {
		if _, err := d.Dealing.Assign(common, commonRanks); err != nil { // together they must fit too
			return nil, Usagef("%w", err)
		}
		for i := range lists {
			if lists[i] == nil {
				lists[i] = common
			}
		}
		commonRanks = 0
	}
	hostOf := make([][]*hosts.Host, len(d.Apps))
	for i, app := range d.Apps {
		if lists[i] != nil {
			if hostOf[i], err = d.deal(lists[i], app.Ranks); err != nil {
				return nil, err
			}
		}
	}
	shared, err := d.deal(common, commonRanks)
	if err != nil {
		return nil, err
	}
	for i, app := range d.Apps {
		if lists[i] == nil {
			hostOf[i], shared = shared[:app.Ranks], shared[app.Ranks:]
		}
	}
	return slices.Concat(hostOf...), nil
}

// deal uses the slots that other apps have left, if those are enough. Otherwise the list counts as it stands:
// in "--host a ./manager : --host a ./worker", each mention brings its own slot.
func (d *slotAssigner) deal(list []hosts.Host, ranks int) ([]*hosts.Host, error) {
	offered := list
	if free := d.free(list); hosts.Slots(free) >= ranks && !d.perHostOfEachApp() {
		offered = free
	}
	indices, err := d.Dealing.Assign(offered, ranks)
	if err != nil {
		return nil, Usagef("%w", err)
	}
	hostOf, counts := make([]*hosts.Host, ranks), make([]int, len(list))
	for rank, i := range indices {
		hostOf[rank] = &list[i]
		counts[i]++
	}
	for i, count := range counts {
		d.taken[d.where.key(&list[i])] += count
	}
	return hostOf, nil
}

// free returns a copy of list without the slots that are taken.
func (d *slotAssigner) free(list []hosts.Host) []hosts.Host {
	list, subtracted := slices.Clone(list), map[string]int{}
	for i := range list {
		key := d.where.key(&list[i])
		n := min(list[i].Slots, d.taken[key]-subtracted[key])
		list[i].Slots, subtracted[key] = list[i].Slots-n, subtracted[key]+n
	}
	return list
}
