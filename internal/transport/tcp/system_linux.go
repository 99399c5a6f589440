package tcp

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const keepIdle = unix.TCP_KEEPIDLE

func openSocket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

func acceptSocket(listener int) (int, error) {
	fd, _, err := unix.Accept4(listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	return fd, err
}

// bindSource leaves the port to connect, which can use one for many peers.
func bindSource(fd int, source unix.Sockaddr) error {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_BIND_ADDRESS_NO_PORT, 1)
	return unix.Bind(fd, source)
}

// tuneForSystem picks a congestion control that sends what is granted at once. BBR would space it out by its own
// idea of the rate, which a stream that is mostly waiting for grants misleads. Any user may choose Reno.
func tuneForSystem(fd int) {
	_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	// Without times of arrival, pacing is merely slower to widen the window of a busy rank.
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1)
}

// stackID names the running kernel and the network namespace. Where it cannot, no other process gets the same.
func stackID() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	if err != nil || namespace == "" {
		return fmt.Sprintf("%x", nonce())
	}
	return fmt.Sprintf("%.36s %s", boot, namespace)
}
