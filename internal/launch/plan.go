package launch

import (
	"bufio"
	"fmt"
	"io"

	"github.com/sluice-mpi/sluice/internal/launch/hosts"
	"github.com/sluice-mpi/sluice/internal/launch/pmi"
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
	Route      route
	Shell      *remoteShell    // on that route
	Interfaces string          // the launcher's, to which the agent connects on that route
	Scheduler  hosts.Scheduler // if it is of an allocation
	Ranks      []int
	Granted    int // how many CPUs Slurm has given the job there; 0 if unknown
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
	p := &plan{SSH: chooseSSH(ssh, spec.Launcher, spec.getenv)}
	routes := newRouter(&where, spec.Launcher, p.SSH, !spec.DryRun)
	nodeOf, index := make([]int, len(hostOf)), map[string]int{}
	for rank, h := range hostOf {
		way, key := routes.to(h), where.key(h)
		if way == direct {
			key = "" // all names of this host are one node
		}
		i, known := index[key]
		if !known {
			n, err := routes.node(h)
			if err != nil {
				return nil, err
			}
			n.Interfaces = spec.getenv("SLUICE_INTERFACES")
			i, p.Nodes = len(p.Nodes), append(p.Nodes, n)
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
	spec.Binding.Granted, spec.Hosts = where.allocation.CPUsPerTask, nil
	p.Spec, p.Mapping = spec, pmi.MappingValues(nodeOf)
	return p, nil
}

// getenv returns a variable as the first app has it, so that the command line can set those that the launcher reads.
func (s *Spec) getenv(name string) string { return s.Apps[0].getenv(name) }

func (p *plan) isLocal() bool { return len(p.Nodes) == 1 && p.Nodes[0].Route == direct }

// descriptorsFor returns how many ranks, or hosts, the launcher's supervisor holds open files for, and which of the two.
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
