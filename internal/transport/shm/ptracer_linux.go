package shm

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Yama lets a process be attached to by its ancestors, and by one process that it names and all that descend from
// that. Without Yama the call fails, and is not needed.
func allowAttach(ptracer int32) {
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(ptracer), 0, 0, 0)
}

// ownAncestry stops below a process from which the user's other work descends too: init, or what starts logins.
func ownAncestry() (found ancestry) {
	pid := os.Getppid()
	for i := 0; i < len(found) && pid > 1; i++ {
		name, parent := describeProcess(pid)
		if name == "systemd" || name == "sshd" {
			break
		}
		found[i], pid = int32(pid), parent
	}
	return found
}

// describeProcess returns nothing for a process that /proc hides, as it may hide root's slurmstepd.
func describeProcess(pid int) (name string, parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	start, end := bytes.IndexByte(stat, '(')+1, bytes.LastIndexByte(stat, ')')
	var state string
	if _, err := fmt.Sscan(string(stat[end+1:]), &state, &parent); err != nil {
		return "", 0
	}
	return string(stat[start:end]), parent
}
