package launch

import (
	"fmt"
	"os"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
	"github.com/sluice-mpi/sluice/internal/launch/topology"
)

// A share is the part of a plan that one host runs.
type share struct {
	Spec    Spec
	Host    string
	Ranks   []int
	Mapping map[string]string
	Granted int // as in node
}

func (p *plan) share(node int) share {
	n := &p.Nodes[node]
	return share{Spec: p.Spec, Host: n.Name, Ranks: n.Ranks, Mapping: p.Mapping, Granted: n.Granted}
}

// apps reports which of the job's apps have ranks here.
func (s *share) apps() []bool {
	here := make([]bool, len(s.Spec.Apps))
	for _, rank := range s.Ranks {
		here[s.Spec.appOf(rank)] = true
	}
	return here
}

// place divides cpus among the ranks, as topology.Place does. The report is empty unless it was asked for.
func (s *share) place(cpus []int) (bound [][]int, spare []int, report string, err error) {
	policy := s.Spec.Binding
	if len(cpus) > s.Granted {
		policy.Granted = 0 // Slurm does not confine jobs here, and each would crowd onto the same first CPUs
	}
	host := readTopology(cpus)
	if bound, spare, err = host.Place(len(s.Ranks), policy); err != nil {
		return nil, nil, "", Usagef("%w", err)
	}
	var lines strings.Builder
	for local, rank := range s.Ranks {
		if s.Spec.ReportBindings {
			fmt.Fprintf(&lines, "sluice: rank %d on %s %s\n", rank, s.Host, host.Describe(bound[local]))
		}
	}
	return bound, spare, lines.String(), nil
}

func readTopology(cpus []int) topology.Topology {
	return topology.Read(os.DirFS("/sys/devices/system"), cpus)
}

func ownTopology() topology.Topology {
	cpus, err := cpuset.Allowed()
	if err != nil {
		cpus = []int{0} // the job meets the same error, and reports it
	}
	return readTopology(cpus)
}
