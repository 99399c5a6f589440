package hosts

import (
	"net/netip"
	"strings"
)

// A Scheduler is a batch system, under the name that Hydra's -launcher has for it.
type Scheduler string

// The schedulers whose allocations are found.
const (
	Slurm      Scheduler = "slurm"
	PBS        Scheduler = "pbs" // PBS Professional, OpenPBS and Torque
	LSF        Scheduler = "lsf"
	GridEngine Scheduler = "sge"
)

// An Allocation is the hosts that a scheduler has given a job. Their slots are its tasks.
type Allocation struct {
	Scheduler Scheduler // empty outside an allocation
	Hosts     []Host
	InOrder   bool // the scheduler has given each rank its host; see Policy

	CPUs        map[string]int // of each host, by Key; empty if the scheduler does not say
	CPUsPerTask int            // 0 unless it was asked for

	byName map[string]int // for Find
}

// FindAllocation reads what a scheduler has put in the environment, and the files that are named there.
func FindAllocation(getenv func(string) string) (Allocation, error) {
	// Slurm is first, because it can also set the variables of PBS.
	for _, from := range []func(func(string) string) (Allocation, error){fromSlurm, fromPBS, fromLSF, fromGridEngine} {
		if a, err := from(getenv); err != nil || a.Hosts != nil {
			return a, err
		}
	}
	return Allocation{}, nil
}

// IsTask reports whether a scheduler has started this process as one task of a job, and not as its script or its user's shell.
func IsTask(getenv func(string) string) bool {
	return isSlurmTask(getenv) || isPBSTask(getenv) || isLSFTask(getenv) || isGridEngineTask(getenv)
}

// Find returns the allocation's host of that name, or nil. One of the two names may lack the other's domain,
// unless that leaves a choice.
func (a *Allocation) Find(name string) *Host {
	const several = -1
	if a.Hosts == nil {
		return nil
	}
	if a.byName == nil {
		a.byName = make(map[string]int, len(a.Hosts))
		for i, h := range a.Hosts {
			short := withoutDomain(h.Key())
			if _, taken := a.byName[short]; taken {
				i = several
			}
			a.byName[short] = i
		}
		for i, h := range a.Hosts {
			a.byName[h.Key()] = i
		}
	}
	key := Host{Name: name}.Key()
	if i, found := a.byName[key]; found && i != several {
		return &a.Hosts[i]
	}
	short := withoutDomain(key)
	if i, found := a.byName[short]; found && i != several && a.Hosts[i].Key() == short {
		return &a.Hosts[i]
	}
	return nil
}

func withoutDomain(name string) string {
	if _, err := netip.ParseAddr(name); err == nil {
		return name
	}
	short, _, _ := strings.Cut(name, ".")
	return short
}
