package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission leaves the verdict to the kernel, with time for the first retransmission after an outage.
func limitRetransmission(fd int, timeout time.Duration) error {
	if timeout == 0 {
		return nil
	}
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int((2*timeout + answerLimit).Seconds()))
}

// healthOf knows nothing: the system does not tell what is unanswered.
func healthOf(int) health { return health{} }

func gotICMP(int) bool { return false }
