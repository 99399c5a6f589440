package tcp

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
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
		return unix.Listen(fd, max(unix.SOMAXCONN, s.config.Size))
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
			caller := s.strangers.enter(cancel, s.config.Size*len(s.own.addresses))
			s.goroutines.Go(func() { s.answer(ctx, conn, caller) })
		case !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE):
			err = nil // it is that connection's own
		case s.strangers.evict():
			err = nil
			time.Sleep(time.Millisecond) // for its descriptor to be closed
		}
	}
	s.config.Lost(fmt.Errorf("cannot accept a connection: %w", explain(err)), s.closing.Done())
}

// answer takes a caller through the handshake. A failure is the caller's to report, unless it lies here.
func (s *Streams) answer(ctx context.Context, conn *os.File, caller *stranger) {
	defer conn.Close()
	defer s.strangers.leave(caller)
	defer interrupt(ctx, conn)()
	hello, rank, c, err := s.readHello(conn)
	if err != nil || !s.strangers.advance(caller) {
		return
	}
	if s.tune(conn) != nil || challenge(conn, hello, c) != nil {
		return
	}
	s.strangers.forget(caller)
	if err := s.settle(conn, rank); errors.Is(err, unix.EMFILE) {
		s.lose(rank, errors.New("cannot keep the connection from"), explain(err))
	}
}

// mostSilent is how many callers may have yet to say hello. Each costs a descriptor and a goroutine.
const mostSilent = 64

// strangers are the callers that have not proved themselves. A new one pushes out the oldest, so that they can
// neither use up the rank's descriptors nor keep its peers out.
type strangers struct {
	mu              sync.Mutex
	silent, greeted []*stranger
	mostGreeted     int
}

type stranger struct{ cancel context.CancelFunc }

func admit(list []*stranger, caller *stranger, most int) []*stranger {
	if len(list) >= most {
		list[0].cancel()
		list = list[1:]
	}
	return append(list, caller)
}

// enter is told how many calls the job's own ranks may be making at once.
func (s *strangers) enter(cancel context.CancelFunc, rightful int) *stranger {
	s.mu.Lock()
	defer s.mu.Unlock()
	caller := &stranger{cancel}
	s.silent, s.mostGreeted = admit(s.silent, caller, mostSilent), mostSilent+rightful
	return caller
}

// advance follows a sealed hello, which may yet be a recording. It refuses a caller that has been pushed out:
// the hanging up may be still to come, and a dialer that had its answer would keep the connection.
func (s *strangers) advance(caller *stranger) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.silent, caller)
	if i >= 0 {
		s.silent, s.greeted = slices.Delete(s.silent, i, i+1), admit(s.greeted, caller, s.mostGreeted)
	}
	return i >= 0
}

func (s *strangers) forget(caller *stranger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	same := func(other *stranger) bool { return other == caller }
	s.silent, s.greeted = slices.DeleteFunc(s.silent, same), slices.DeleteFunc(s.greeted, same)
}

func (s *strangers) leave(caller *stranger) {
	s.forget(caller)
	caller.cancel()
}

// evict hangs up on the oldest silent caller, and reports whether there was one.
func (s *strangers) evict() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.silent) == 0 {
		return false
	}
	s.silent[0].cancel()
	s.silent = s.silent[1:]
	return true
}
