package tcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

func sockaddrOf(endpoint netip.AddrPort) unix.Sockaddr {
	if ip := endpoint.Addr(); ip.Is4() {
		return &unix.SockaddrInet4{Addr: ip.As4(), Port: int(endpoint.Port())}
	}
	return &unix.SockaddrInet6{Addr: endpoint.Addr().As16(), Port: int(endpoint.Port())}
}

func endpointOf(name unix.Sockaddr) netip.AddrPort {
	switch name := name.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(name.Addr), uint16(name.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(name.Addr), uint16(name.Port))
	}
	return netip.AddrPort{}
}

// newSocket returns one for an address's family, in Go's poller.
func newSocket(ip netip.Addr) (*os.File, error) {
	family := unix.AF_INET6
	if ip.Is4() {
		family = unix.AF_INET
	}
	fd, err := openSocket(family)
	if err != nil {
		return nil, explain(err)
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

func control(conn *os.File, f func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var result error
	return cmp.Or(raw.Control(func(fd uintptr) { result = f(int(fd)) }), result)
}

// explain adds the fix to an error that has one.
func explain(err error) error {
	if errors.Is(err, unix.EMFILE) {
		return fmt.Errorf(`%w; a rank needs a descriptor for each peer that it talks to, so raise "ulimit -n"`, err)
	}
	return err
}

// tune sets a connection's options.
func (s *Streams) tune(conn *os.File) error {
	return control(conn, func(fd int) error {
		if err := unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1); err != nil {
			return err
		}
		tuneForSystem(fd)
		return s.keepAlive(fd)
	})
}
