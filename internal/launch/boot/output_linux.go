package boot

import (
	"time"

	"golang.org/x/sys/unix"
)

// awaitOutput gives the launcher that long to read what is in those descriptors that are pipes.
func awaitOutput(limit time.Duration, descriptors ...int) {
	deadline := time.Now().Add(limit)
	for _, fd := range descriptors {
		for holdsOutput(fd) && time.Now().Before(deadline) {
			time.Sleep(time.Millisecond)
		}
	}
}

func holdsOutput(fd int) bool {
	var file unix.Stat_t
	if unix.Fstat(fd, &file) != nil || file.Mode&unix.S_IFMT != unix.S_IFIFO {
		return false
	}
	count, err := unix.IoctlGetInt(fd, unix.TIOCINQ)
	return err == nil && count > 0
}
