package job

import (
	"fmt"
	"os"
	"strings"
)

// peakResident reads /proc, because getrusage also counts the process that this one was forked from.
func peakResident() int {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nVmHWM:")
	kib := 0
	_, _ = fmt.Sscan(rest, &kib) // 0 stands for unknown
	return kib << 10
}
