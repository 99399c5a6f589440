package hosts

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// fromSlurm reads the variables that sbatch and salloc set. Outside an allocation it has no hosts.
func fromSlurm(getenv func(string) string) (a Allocation, err error) {
	nodes := cmp.Or(getenv("SLURM_JOB_NODELIST"), getenv("SLURM_NODELIST"))
	if nodes == "" || cmp.Or(getenv("SLURM_JOB_ID"), getenv("SLURM_JOBID")) == "" {
		return Allocation{}, nil
	}
	if a.Hosts, err = ParseList(nodes); err != nil {
		return Allocation{}, fmt.Errorf("SLURM_JOB_NODELIST: %w", err)
	}
	if text := getenv("SLURM_CPUS_PER_TASK"); text != "" {
		if a.CPUsPerTask, err = parseCount("SLURM_CPUS_PER_TASK", text, MaxRanks); err != nil {
			return Allocation{}, err
		}
	}
	cpus, err := forEachNode(getenv, "SLURM_JOB_CPUS_PER_NODE", len(a.Hosts))
	if err != nil {
		return Allocation{}, err
	}
	// In a step, such as the shell of "srun --pty", the tasks are the step's, which may lie on fewer nodes.
	tasks, err := forEachNode(getenv, "SLURM_TASKS_PER_NODE", len(a.Hosts))
	if err != nil && getenv("SLURM_STEP_ID") == "" {
		return Allocation{}, err
	}
	a.Scheduler, a.CPUs = Slurm, map[string]int{}
	for i := range a.Hosts {
		h := &a.Hosts[i]
		if cpus != nil {
			a.CPUs[h.Key()] = cpus[i]
			h.Slots, h.Bare = cpus[i]/max(a.CPUsPerTask, 1), false
		}
		if tasks != nil {
			h.Slots, h.Bare = tasks[i], false
		}
	}
	return a, nil
}

func isSlurmTask(getenv func(string) string) bool {
	return getenv("SLURM_STEP_ID") != "" && getenv("SLURM_PTY_PORT") == ""
}

// forEachNode reads a variable such as "2(x3),1", which means 2, 2, 2, 1. It returns nil if that is unset.
func forEachNode(getenv func(string) string, name string, nodes int) (counts []int, err error) {
	text := getenv(name)
	if text == "" {
		return nil, nil
	}
	malformed := fmt.Errorf("%s is %.80q, which is not a count for each of %d nodes, such as 2(x3),1", name, text, nodes)
	for run := range strings.SplitSeq(text, ",") {
		each, times, repeated := strings.Cut(run, "(x")
		if !repeated {
			times = "1)"
		}
		count, errCount := parseCount(name, each, MaxRanks)
		n, errTimes := strconv.Atoi(strings.TrimSuffix(times, ")"))
		if errCount != nil || errTimes != nil || n < 1 || n > nodes-len(counts) {
			return nil, malformed
		}
		for range n {
			counts = append(counts, count)
		}
	}
	if len(counts) != nodes {
		return nil, malformed
	}
	return counts, nil
}
