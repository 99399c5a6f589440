package job

import (
	"math"

	"golang.org/x/sys/unix"
)

func usableMemory() int {
	n, _ := unix.SysctlUint64("hw.memsize")
	return int(n)
}

func cpuQuota() float64 { return math.Inf(1) }

func shortenSleeps() {}
