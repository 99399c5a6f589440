package cpuset

import (
	"os"

	"golang.org/x/sys/unix"
)

// Allowed returns the CPUs on which the calling thread may run.
func Allowed() ([]int, error) {
	mask := unix.NewCPUSet(Limit)
	if err := unix.SchedGetaffinityDynamic(0, mask); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	var cpus []int
	for cpu, count := 0, mask.Count(); len(cpus) < count; cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus, nil
}

// Bind moves the calling thread to the CPUs.
func Bind(cpus []int) error {
	mask := unix.NewCPUSet(Limit)
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinityDynamic(0, mask))
}
