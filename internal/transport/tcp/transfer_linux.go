package tcp

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/network"
)

// These calls never sleep, so they skip the scheduler.

// An arrival is the control message of SO_TIMESTAMPNS.
type arrival struct {
	unix.Cmsghdr
	at unix.Timespec
}

func (s *Streams) receive(p *remote, first, second []byte) (int, error) {
	var n uintptr
	var errno unix.Errno
	var stamp arrival
	if fd := p.descriptor(); p.loopback && len(first) == 0 {
		n, _, errno = unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&second[0])), uintptr(len(second)), 0, 0, 0)
	} else {
		message := unix.Msghdr{Control: (*byte)(unsafe.Pointer(&stamp)), Controllen: uint64(unsafe.Sizeof(stamp))}
		n, errno = s.transfer(unix.SYS_RECVMSG, fd, &message, [][]byte{first, second}, 0)
	}
	if errno != 0 {
		return 0, errno
	}
	afterRead()
	s.arrived = stamp.at.Nano()
	return int(n), nil
}

// send raises no SIGPIPE, which would end a C program without a word.
func (s *Streams) send(fd int, parts [][]byte) (int, error) {
	beforeWrite()
	n, errno := s.transfer(unix.SYS_SENDMSG, fd, &unix.Msghdr{}, parts, unix.MSG_NOSIGNAL)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (s *Streams) transfer(call uintptr, fd int, message *unix.Msghdr, parts [][]byte, flags uintptr) (uintptr, unix.Errno) {
	message.Iov = &s.buffers[0]
	for _, part := range parts {
		if len(part) > 0 {
			s.buffers[message.Iovlen] = unix.Iovec{Base: &part[0], Len: uint64(len(part))}
			message.Iovlen++
		}
	}
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(message)), flags)
	clear(s.buffers[:])
	return n, errno
}

func switchedPath(fd int) network.Path {
	path := network.Path{Switched: true}
	if info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
		path.Resent, path.Duplicates = int(info.Total_retrans), int(info.Dsack_dups)
		if info.Min_rtt != ^uint32(0) {
			path.LeastRoundTrip = time.Duration(info.Min_rtt) * time.Microsecond
		}
	}
	return path
}

// hasPacketsQueued reports whether a socket is still charged for packets, which lasts until the device has sent them.
func hasPacketsQueued(fd int) bool {
	const acknowledgements = 256 // each is charged 2 bytes
	var memory [unix.SK_MEMINFO_WMEM_ALLOC + 1]uint32
	size := uint32(unsafe.Sizeof(memory))
	_, _, errno := unix.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
		uintptr(unsafe.Pointer(&memory)), uintptr(unsafe.Pointer(&size)), 0)
	return errno == 0 && memory[unix.SK_MEMINFO_WMEM_ALLOC] > acknowledgements
}
