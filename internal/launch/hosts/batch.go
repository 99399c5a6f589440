package hosts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// fromPBS reads the node file, which has a line for each rank that was asked for. A host with one line
// stays bare, since "select=2:ncpus=8" gives each host one, whatever its CPUs.
func fromPBS(getenv func(string) string) (Allocation, error) {
	named, err := fileNamedBy(getenv, "PBS_NODEFILE", parseLine)
	return Allocation{Scheduler: PBS, Hosts: named}, err
}

// isPBSTask knows Torque by PBS_VNODENUM, and there the script is task 1. The tasks of other kinds of PBS get no node file.
func isPBSTask(getenv func(string) string) bool {
	return strings.Trim(getenv("PBS_NODENUM"), "0") != "" ||
		getenv("PBS_VNODENUM") != "" && getenv("PBS_TASKNUM") != "" && getenv("PBS_TASKNUM") != "1"
}

// fromLSF prefers the rank file, which also has the order that "bsub -hostfile" asked for.
// It passes over one that this host lacks, or that a script has outdated by narrowing LSB_MCPU_HOSTS.
func fromLSF(getenv func(string) string) (a Allocation, err error) {
	a.Scheduler = LSF
	switch counted := getenv("LSB_MCPU_HOSTS"); {
	case counted != "":
		if a.Hosts, err = parseCounted(counted); err != nil {
			err = fmt.Errorf("LSB_MCPU_HOSTS: %w", err)
		}
	case getenv("LSB_DJOB_HOSTFILE") != "":
		a.Hosts, err = fileNamedBy(getenv, "LSB_DJOB_HOSTFILE", parseLine)
	case getenv("LSB_HOSTS") != "":
		if a.Hosts, err = ParseList(getenv("LSB_HOSTS")); err != nil {
			err = fmt.Errorf("LSB_HOSTS: %w", err)
		}
	}
	if err != nil {
		return Allocation{}, err
	}
	ranked, err := fileNamedBy(getenv, "LSB_DJOB_RANKFILE", parseLine)
	switch {
	case err != nil && (a.Hosts == nil || !errors.Is(err, fs.ErrNotExist)):
		return Allocation{}, err
	case ranked != nil && (a.Hosts == nil || !slices.ContainsFunc(ranked, func(h Host) bool { return a.Find(h.Name) == nil })):
		a = Allocation{Scheduler: LSF, Hosts: ranked, InOrder: true}
	}
	for i := range a.Hosts {
		a.Hosts[i].Bare = false
	}
	return a, nil
}

func isLSFTask(getenv func(string) string) bool { return getenv("LSF_PM_TASKID") != "" }

// parseCounted reads "a 4 b 2".
func parseCounted(text string) ([]Host, error) {
	var all list
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		h, err := hostWithSlots(pair)
		if err == nil {
			err = all.add(h)
		}
		if err != nil {
			return nil, err
		}
	}
	return all.hosts, nil
}

// hostWithSlots reads a name and a count from the first two words.
func hostWithSlots(words []string) (h Host, err error) {
	if h.Name = words[0]; len(h.Name) > longestName || !validName.MatchString(h.Name) && !isAddress(h.Name) {
		return h, fmt.Errorf("%.80q is not the name of a host", h.Name)
	}
	if len(words) < 2 {
		return h, fmt.Errorf("no number of slots follows %s", h.Name)
	}
	h.Slots, err = parseCount("the number of slots", words[1], MaxRanks)
	return h, err
}

func fromGridEngine(getenv func(string) string) (Allocation, error) {
	named, err := fileNamedBy(getenv, "PE_HOSTFILE", parseQueueLine)
	return Allocation{Scheduler: GridEngine, Hosts: named}, err
}

// parseQueueLine reads "HOST SLOTS QUEUE CORES". A host has a line for each of its queues.
func parseQueueLine(line string) (named []Host, ignored []string, err error) {
	h, err := hostWithSlots(strings.Fields(line))
	return []Host{h}, nil, err
}

// isGridEngineTask looks at the spool folder, which is active_jobs/JOB for the script, and one level below for a task.
func isGridEngineTask(getenv func(string) string) bool {
	return path.Base(path.Dir(path.Dir(getenv("SGE_JOB_SPOOL_DIR")))) == "active_jobs"
}

// fileNamedBy reads the hosts in the file that a variable names. It returns none if that is unset.
func fileNamedBy(getenv func(string) string, variable string, parse lineParser) ([]Host, error) {
	name := getenv(variable)
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the allocation's hosts from %s: %w; name them with --host, or unset that to run on this host", variable, err)
	}
	defer file.Close()
	named, _, err := parseLines(name, file, parse)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return named, nil
}
