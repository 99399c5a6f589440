package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/sluice-mpi/sluice/internal/launch/hosts"
)

// hostFileVariables name a host file, and the slots of its bare names. Kubeflow's MPI Operator sets one of the first three.
var hostFileVariables = []struct{ file, slots string }{
	{"OMPI_MCA_orte_default_hostfile", "OMPI_MCA_orte_set_default_slots"},
	{"I_MPI_HYDRA_HOST_FILE", "I_MPI_PERHOST"},
	{"HYDRA_HOST_FILE", ""},
	{"PRTE_MCA_prte_default_hostfile", "PRTE_MCA_prte_set_default_slots"},
}

// A site is what the host file and the environment say of the hosts that a job may use.
type site struct {
	hosts      []hosts.Host // none if they say nothing
	inOrder    bool         // as in hosts.Policy
	self       []hosts.Host // only this one, for a job that has no other
	allocation hosts.Allocation
}

func readSite(spec *Spec) (s site, err error) {
	// A launcher that is itself a rank, or a scheduler's task, must not take its siblings' hosts.
	nested := os.Getenv("MPI_LOCALRANKID") != "" || os.Getenv("OMPI_COMM_WORLD_RANK") != "" || hosts.IsTask(os.Getenv)

	name, _ := os.Hostname() // without one it is still this host
	s.self = []hosts.Host{{Name: cmp.Or(name, "localhost"), Slots: 1, Bare: true}}
	if spec.NoOversubscribe {
		s.self[0].Slots, s.self[0].Bare = len(ownTopology()), false
	}
	// The scheduler's file is on the allocation's first host, and outside any container. Not every job needs it.
	needed := !nested && spec.HostFile == "" && spec.Hosts == nil && spec.Apps[0].Hosts == nil
	if s.allocation, err = hosts.FindAllocation(os.Getenv); !needed && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	switch {
	case err != nil:
	case spec.HostFile != "":
		s.hosts, err = readHostFile(spec.HostFile)
	case nested:
	case s.allocation.Hosts != nil:
		s.hosts, s.inOrder = s.allocation.Hosts, s.allocation.InOrder
	default:
		s.hosts, err = defaultHosts(spec)
	}
	if err != nil {
		return s, Usagef("%w", err)
	}
	return s, nil
}

// key is the same for two names of one host. In an allocation, that holds with and without the domain.
func (s *site) key(h *hosts.Host) string {
	return cmp.Or(s.allocation.Find(h.Name), h).Key()
}

func readHostFile(name string) ([]hosts.Host, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the host file: %w", err)
	}
	defer file.Close()
	list, warnings, err := hosts.ParseFile(name, file)
	Warn(warnings...)
	return list, err
}

// defaultHosts reads the host file that another launcher would.
func defaultHosts(spec *Spec) ([]hosts.Host, error) {
	for _, names := range hostFileVariables {
		name := spec.getenv(names.file)
		if name == "" {
			continue
		}
		list, err := readHostFile(name)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", names.file, err)
		}
		slots, _ := strconv.Atoi(spec.getenv(names.slots)) // it may be a word, such as "cores"
		for i := range list {
			if list[i].Bare && slots > 0 && slots <= MaxRanks {
				list[i].Slots, list[i].Bare = slots, false
			}
		}
		return list, nil
	}
	return nil, nil
}

// complete returns named, with what the site knows of those hosts. If none is named, it returns the site's.
func (s *site) complete(named []hosts.Host) []hosts.Host {
	if named == nil {
		return slices.Clone(s.hosts)
	}
	known := map[string]hosts.Host{}
	for _, h := range s.hosts {
		known[s.key(&h)] = h
	}
	named = slices.Clone(named)
	for i := range named {
		h := &named[i]
		if k, found := known[s.key(h)]; found {
			h.User, h.Port, h.MaxSlots = cmp.Or(h.User, k.User), k.Port, k.MaxSlots
			if h.Bare {
				h.Slots, h.Bare = k.Slots, k.Bare
			}
		}
	}
	return named
}
