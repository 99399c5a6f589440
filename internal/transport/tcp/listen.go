package tcp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/auth"
)

// listen opens a port on each allowed address, or with no restriction one for each family.
func (s *Streams) listen() error {
	ports := map[netip.Addr]uint16{}
	var kept []address
	var failure error
	for _, a := range s.own.addresses {
		ip := a.prefix.Addr()
		if len(s.config.Interfaces) == 0 {
			if ip = netip.IPv6Unspecified(); a.prefix.Addr().Is4() {
				ip = netip.IPv4Unspecified()
			}
		}
		if ports[ip] == 0 {
			ports[ip], failure = s.listenOn(ip) // an IPv6 address cannot be bound while it is being checked
		}
		if a.port = ports[ip]; a.port != 0 {
			kept = append(kept, a)
		}
	}
	if s.own.addresses = kept; len(kept) == 0 {
		return failure
	}
	return nil
}

func (s *Streams) listenOn(ip netip.Addr) (port uint16, err error) {
	listener, port, err := bind(ip, true)
	if err != nil {
		return 0, err
	}
	if err := control(listener, func(fd int) error {
		tuneForSystem(fd)
		return unix.Listen(fd, math.MaxInt32) // which the system cuts to its limit
	}); err != nil {
		return 0, errors.Join(fmt.Errorf("%v: %w", ip, err), listener.Close())
	}
	s.listeners = append(s.listeners, listener)
	return port, nil
}

// bind returns a socket with a port that the kernel picks. Unless oneFamily is set, one of IPv6 takes IPv4 too.
func bind(ip netip.Addr, oneFamily bool) (socket *os.File, port uint16, err error) {
	if socket, err = newSocket(ip); err != nil {
		return nil, 0, err
	}
	if err := control(socket, func(fd int) error {
		if only := 0; ip.Is6() {
			if oneFamily {
				only = 1
			}
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_V6ONLY, only) // either way, the port is bound
		}
		if err := unix.Bind(fd, sockaddrOf(netip.AddrPortFrom(ip, 0))); err != nil {
			return err
		}
		name, err := unix.Getsockname(fd)
		port = endpointOf(name).Port()
		return err
	}); err != nil {
		return nil, 0, errors.Join(fmt.Errorf("%v: %w", ip, err), socket.Close())
	}
	return socket, port, nil
}

func (s *Streams) accept(listener *os.File) {
	raw, err := listener.SyscallConn()
	for err == nil {
		var fd int
		if raw.Read(func(listening uintptr) bool {
			fd, err = acceptSocket(int(listening))
			return !errors.Is(err, unix.EAGAIN)
		}) != nil {
			return
		}
		switch {
		case err == nil:
			conn := os.NewFile(uintptr(fd), "socket")
			ctx, cancel := context.WithCancel(s.closing) // with no deadline, since the caller may be stopped
			caller := &auth.Caller{HangUp: cancel}
			s.silent.Admit(caller, mostSilent)
			s.goroutines.Go(func() { s.answer(ctx, conn, caller) })
		case !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE):
			err = nil // it is that connection's own
		case s.silent.Evict():
			err = nil
			time.Sleep(time.Millisecond) // for its descriptor to be closed
		}
	}
	s.config.Lost(fmt.Errorf("cannot accept a connection: %w", explain(err)), s.closing.Done())
}

// answer takes a caller through the handshake. A failure is the caller's to report, unless it lies here.
func (s *Streams) answer(ctx context.Context, conn *os.File, caller *auth.Caller) {
	defer conn.Close()
	defer caller.HangUp()
	defer interrupt(ctx, conn)()
	hello, p, c, err := s.readHello(conn)
	if !s.silent.Remove(caller) || err != nil {
		return
	}
	// Every peer may be calling at every address.
	s.greeted.Admit(caller, mostSilent+s.config.Directory.Size()*len(s.own.addresses))
	proved := s.tune(conn) == nil && challenge(conn, hello, c) == nil
	if s.greeted.Remove(caller); !proved {
		return
	}
	if err := s.settle(conn, p); errors.Is(err, unix.EMFILE) {
		s.lose(p, errors.New("cannot keep the connection from"), explain(err))
	}
}

// mostSilent is how many callers may have yet to say hello. Each costs a descriptor and a goroutine.
const mostSilent = 64
