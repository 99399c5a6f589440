package tcp

import (
	"net"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/network"
)

const keepIdle = unix.TCP_KEEPALIVE

// prepared runs a call that makes a socket, and gives that the flags which Linux takes in the call.
func prepared(open func() (int, error)) (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := open()
	if err != nil {
		return -1, err
	}
	unix.CloseOnExec(fd)
	return fd, unix.SetNonblock(fd, true)
}

func openSocket(family int) (int, error) {
	return prepared(func() (int, error) { return unix.Socket(family, unix.SOCK_STREAM, 0) })
}

func acceptSocket(listener int) (int, error) {
	return prepared(func() (int, error) {
		fd, _, err := unix.Accept(listener)
		return fd, err
	})
}

func bindSource(fd int, source unix.Sockaddr) error { return unix.Bind(fd, source) }

func tuneForSystem(fd int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NOSIGPIPE, 1) }

// switchedPath knows no round trip: the system keeps only a smoothed one, in milliseconds.
func switchedPath(int) network.Path { return network.Path{Switched: true} }

func hasPacketsQueued(int) bool { return false }

func stackID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid")
	return id
}

func (*Streams) receive(p *remote, first, second []byte) (int, error) {
	return unix.Readv(p.descriptor(), [][]byte{first, second})
}

func (*Streams) send(fd int, parts [][]byte) (int, error) { return unix.Writev(fd, parts) }

// hostAddresses can use package net, since every program here is dynamically linked.
func hostAddresses() (all []address, err error) {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		addresses, _ := i.Addrs()
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && i.Flags&net.FlagRunning != 0 {
				all = append(all, address{prefix: prefix, name: i.Name})
			}
		}
	}
	return all, err
}
