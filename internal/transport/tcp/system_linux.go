package tcp

import (
	"fmt"
	"os"
	"time"
	"unsafe"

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
}

func leastRoundTrip(fd int) time.Duration {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || info.Min_rtt == ^uint32(0) {
		return 0
	}
	return time.Duration(info.Min_rtt) * time.Microsecond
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

// These calls never sleep, so they skip the scheduler.

func (s *Streams) receive(fd int, first, second []byte) (int, error) {
	var n uintptr
	var errno unix.Errno
	if len(first) == 0 {
		n, _, errno = unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&second[0])), uintptr(len(second)), 0, 0, 0)
	} else {
		n, errno = s.transfer(unix.SYS_RECVMSG, fd, [][]byte{first, second}, 0)
	}
	if errno != 0 {
		return 0, errno
	}
	afterRead()
	return int(n), nil
}

// send raises no SIGPIPE, which would end a C program without a word.
func (s *Streams) send(fd int, parts [][]byte) (int, error) {
	beforeWrite()
	n, errno := s.transfer(unix.SYS_SENDMSG, fd, parts, unix.MSG_NOSIGNAL)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (s *Streams) transfer(call uintptr, fd int, parts [][]byte, flags uintptr) (uintptr, unix.Errno) {
	message := unix.Msghdr{Iov: &s.buffers[0]}
	for _, part := range parts {
		if len(part) > 0 {
			s.buffers[message.Iovlen] = unix.Iovec{Base: &part[0], Len: uint64(len(part))}
			message.Iovlen++
		}
	}
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	clear(s.buffers[:])
	return n, errno
}
