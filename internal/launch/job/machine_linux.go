package job

import (
	"fmt"
	"iter"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// usableMemory returns the host's memory, or the lowest limit of this process's control groups.
func usableMemory() int {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return ownGroups().memory(int(info.Totalram) * int(info.Unit))
}

// cpuQuota returns how many cores' worth of time this process's control groups allow. It may be infinite.
func cpuQuota() float64 { return ownGroups().quota() }

// shortenSleeps has the calling thread's sleeps end on time. By default the kernel adds up to 50 µs to each, to save power.
// A rank that backs off with a short sleep would hold up all its peers for that long, and its core has nothing else to do.
func shortenSleeps() {
	const nanoseconds = 1000
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, nanoseconds, 0, 0, 0) // only speed depends on it
}

// controlGroups are those of a process, in either version.
type controlGroups struct{ mount, list string }

func ownGroups() controlGroups {
	list, _ := os.ReadFile("/proc/self/cgroup")
	return controlGroups{"/sys/fs/cgroup", string(list)}
}

func (g controlGroups) memory(limit int) int {
	for text := range g.limits("memory", "memory.max", "memory.limit_in_bytes") {
		if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil {
			limit = min(limit, n)
		}
	}
	return limit
}

func (g controlGroups) quota() float64 {
	cores := math.Inf(1)
	for text := range g.limits("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") {
		var quota, period float64
		if _, err := fmt.Sscan(text, &quota, &period); err == nil && quota > 0 {
			cores = min(cores, quota/period)
		}
	}
	return cores
}

// limits yields, for each group of a controller and each above it, the text of one file of version 2 or of some of version 1.
func (g controlGroups) limits(controller, version2 string, version1 ...string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for line := range strings.Lines(g.list) {
			_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
			controllers, group, _ := strings.Cut(rest, ":")
			files := []string{version2}
			if slices.Contains(strings.Split(controllers, ","), controller) {
				controllers, files = controller, version1
			} else if controllers != "" {
				continue
			}
			for more := true; more; group, more = path.Dir(group), len(group) > 1 {
				var text []byte
				for _, file := range files {
					part, _ := os.ReadFile(path.Join(g.mount, controllers, group, file))
					text = append(text, part...)
				}
				if !yield(string(text)) {
					return
				}
			}
		}
	}
}
