package job

import "golang.org/x/sys/unix"

func peakResident() int {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // it fails only for a bad pointer
	return int(usage.Maxrss)
}
