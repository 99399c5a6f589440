package launch

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sluice-mpi/sluice/internal/launch/hosts"
	"github.com/sluice-mpi/sluice/internal/launch/topology"
	"github.com/sluice-mpi/sluice/internal/pmi"
)

// A plan is a job whose ranks have their hosts.
type plan struct {
	Spec    Spec // every app has its number of ranks
	Nodes   []node
	Mapping map[string]string // PMI's keys that give each rank's node
	SSH     sshCommand

	named []string // each rank's host, as the user wrote it
}

// A node is a host that has ranks.
type node struct {
	hosts.Host
	Route   route
	Ranks   []int
	Granted int // how many CPUs Slurm has given the job there; 0 if unknown
}

func newPlan(spec Spec, ssh string) (*plan, error) {
	where, err := readSite(&spec)
	if err != nil {
		return nil, err
	}
	hostOf, err := spec.assign(&where)
	if err != nil {
		return nil, err
	}
	p := &plan{SSH: chooseSSH(ssh, spec.getenv)}
	routes := newRouter(&where, spec.NoSrun, !spec.DryRun)
	nodeOf, index := make([]int, len(hostOf)), map[string]int{}
	for rank, h := range hostOf {
		way, key := routes.to(h), h.Key()
		if way == direct {
			key = "" // all names of this host are one node
		}
		i, known := index[key]
		if !known {
			i, p.Nodes = len(p.Nodes), append(p.Nodes, node{Host: *h, Route: way, Granted: where.slurm.CPUs[h.Key()]})
			index[key] = i
		}
		nodeOf[rank], p.Nodes[i].Ranks, p.named = i, append(p.Nodes[i].Ranks, rank), append(p.named, h.Name)
	}
	// With other nodes the batch script's is a step too, or the signals that Slurm sends to steps would miss its ranks.
	if only := &p.Nodes[0]; len(p.Nodes) == 1 && only.Route == overSrun && isBatchNode(only.Name) {
		only.Route = direct
	}
	if len(p.Nodes) > hosts.MaxHosts { // each app may have a list of its own
		return nil, Usagef("the job has %d hosts in all; it can have at most %d", len(p.Nodes), hosts.MaxHosts)
	}
	for _, n := range p.Nodes {
		if len(n.Ranks) > MaxRanks {
			return nil, Usagef("%s would have %d ranks; one host runs at most %d", n.Name, len(n.Ranks), MaxRanks)
		}
	}
	spec.Binding.Granted, spec.Hosts = where.slurm.CPUsPerTask, nil
	p.Spec, p.Mapping = spec, pmi.MappingValues(nodeOf)
	return p, nil
}

// assign fills in the apps' ranks, and returns the host of each rank.
// Apps without hosts of their own share the job's, as if they were one.
func (s *Spec) assign(where *site) ([]*hosts.Host, error) {
	if s.Binding.PerPart > 0 && s.PerHost == 0 { // other hosts are taken to be like this one
		s.PerHost = s.Binding.PerPart * ownTopology().Count(s.Binding.MapBy)
	}
	common := s.withSlots(where.complete(s.Hosts))
	lists, commonRanks := make([][]hosts.Host, len(s.Apps)), 0
	for i := range s.Apps {
		app := &s.Apps[i]
		if app.Hosts != nil {
			lists[i], app.Hosts = s.withSlots(where.complete(app.Hosts)), nil
		}
		if err := s.count(app, lists[i], common); err != nil {
			return nil, err
		}
		if lists[i] == nil {
			commonRanks += app.Ranks
		}
	}
	if s.size() > hosts.MaxRanks {
		return nil, Usagef("the job has %d ranks in all; it can have at most %d", s.size(), hosts.MaxRanks)
	}
	if common == nil {
		common = where.self
	}
	shared, err := s.deal(common, commonRanks)
	if err != nil {
		return nil, err
	}
	var hostOf []*hosts.Host
	for i, app := range s.Apps {
		if lists[i] == nil {
			hostOf, shared = append(hostOf, shared[:app.Ranks]...), shared[app.Ranks:]
			continue
		}
		own, err := s.deal(lists[i], app.Ranks)
		if err != nil {
			return nil, err
		}
		hostOf = append(hostOf, own...)
	}
	return hostOf, nil
}

func (s *Spec) withSlots(list []hosts.Host) []hosts.Host {
	for i := range list {
		if h := &list[i]; s.PerHost > 0 && h.Slots > 0 {
			h.Slots, h.Bare = min(s.PerHost, cmp.Or(h.MaxSlots, s.PerHost)), false
		}
	}
	return list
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
	case len(s.Apps) > 1:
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

func (s *Spec) deal(list []hosts.Host, ranks int) ([]*hosts.Host, error) {
	indices, err := s.Dealing.Assign(list, ranks)
	if err != nil {
		return nil, Usagef("%w", err)
	}
	hostOf := make([]*hosts.Host, ranks)
	for rank, i := range indices {
		hostOf[rank] = &list[i]
	}
	return hostOf, nil
}

// getenv returns a variable as the first app has it, so that the command line can set those that the launcher reads.
func (s *Spec) getenv(name string) string {
	for _, entry := range slices.Backward(s.Apps[0].Env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return os.Getenv(name)
}

func (p *plan) isLocal() bool { return len(p.Nodes) == 1 && p.Nodes[0].Route == direct }

// descriptorsFor returns how many of what the launcher's supervisor holds open files for.
func (p *plan) descriptorsFor() (count int, what string) {
	if p.isLocal() {
		return p.Spec.size(), "ranks"
	}
	return len(p.Nodes), "hosts"
}

func (p *plan) print(to io.Writer) error {
	buffered := bufio.NewWriter(to)
	for rank, name := range p.named {
		fmt.Fprintln(buffered, rank, name)
	}
	return buffered.Flush()
}
