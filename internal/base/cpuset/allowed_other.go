//go:build !linux

package cpuset

import "runtime"

// Allowed returns all CPUs.
func Allowed() ([]int, error) {
	cpus := make([]int, runtime.NumCPU())
	for i := range cpus {
		cpus[i] = i
	}
	return cpus, nil
}

// Bind does nothing here.
func Bind([]int) error { return nil }
