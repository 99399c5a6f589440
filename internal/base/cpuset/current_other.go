//go:build !linux

package cpuset

// Current returns 0 here.
func Current() int { return 0 }
