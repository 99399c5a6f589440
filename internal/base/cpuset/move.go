package cpuset

import (
	"runtime"
	"slices"
)

// Allows reports whether the calling thread may run on a CPU.
func Allows(cpu int) bool {
	allowed, _ := Allowed()
	return slices.Contains(allowed, cpu)
}

// Move takes the calling thread to a CPU if it may run there, and leaves it as free as it was to run on others.
func Move(cpu int) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if allowed, _ := Allowed(); slices.Contains(allowed, cpu) && Bind([]int{cpu}) == nil {
		_ = Bind(allowed) // it has just been granted a part of them
	}
}
