package tcp

import (
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission puts off the kernel's verdict as far as it goes, 24 days, since outlast gives one.
// This also overrides the number of keep-alive probes, and a host's own limit on retransmissions.
func limitRetransmission(fd int, _ time.Duration) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, math.MaxInt32)
}

func healthOf(fd int) health {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return health{}
	}
	return health{
		closed:     info.State != unix.BPF_TCP_ESTABLISHED,
		unanswered: int(info.Retransmits) + int(info.Probes),
		silence:    time.Duration(info.Last_ack_recv) * time.Millisecond,
	}
}

// gotICMP reports whether it was an ICMP message that ended an attempt to connect, and not a reset.
func gotICMP(fd int) bool {
	_, _, _, _, err := unix.Recvmsg(fd, make([]byte, 1), nil, unix.MSG_ERRQUEUE) //nolint:dogsled // only whether there is one
	return err == nil
}
