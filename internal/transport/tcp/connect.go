package tcp

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// connectLimit is how long one attempt to connect may take. A new one repeats sooner than the kernel, which backs off.
const connectLimit = 2 * time.Second

var (
	errSilent = errors.New("no answer")
	// errRefused comes from the host itself. A router's or a firewall's refusal is the bare ECONNREFUSED.
	errRefused  = errors.New("connection refused")
	errNoSource = errors.New("SLUICE_INTERFACES leaves this host no address of that family")
)

// interrupt ends what a connection is waiting for when a context does, until the result is called.
func interrupt(ctx context.Context, conn *os.File) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })
}

// sleep reports whether the context has outlasted the pause.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
	return ctx.Err() == nil
}

// open makes one attempt to connect.
func (s *Streams) open(ctx context.Context, route address, limit time.Duration) (*os.File, error) {
	conn, err := newSocket(route.prefix.Addr())
	if err != nil {
		return nil, err
	}
	if err = s.tune(conn); err == nil {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		stop := interrupt(ctx, conn)
		if err = s.connect(conn, route); !stop() {
			err = errSilent
		}
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (s *Streams) connect(conn *os.File, route address) error {
	err := control(conn, func(fd int) error {
		if len(s.config.Interfaces) > 0 {
			source := s.own.source(route).prefix.Addr()
			if !source.IsValid() {
				return errNoSource
			}
			if err := bindSource(fd, sockaddrOf(netip.AddrPortFrom(source, 0))); err != nil {
				return err
			}
		}
		return unix.Connect(fd, sockaddrOf(route.endpoint()))
	})
	if errors.Is(err, unix.EINPROGRESS) || errors.Is(err, unix.EINTR) {
		err = awaitConnection(conn)
	}
	if !errors.Is(err, unix.ECONNREFUSED) {
		return err
	}
	return control(conn, func(fd int) error {
		if gotICMP(fd) {
			return err
		}
		return errRefused
	})
}

func awaitConnection(conn *os.File) (err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if waited := raw.Write(func(fd uintptr) bool {
		if err = pendingError(int(fd)); err != nil {
			return true
		}
		_, err = unix.Getpeername(int(fd))
		return err == nil
	}); waited != nil {
		return waited
	}
	return err
}

func pendingError(fd int) error {
	if code, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ERROR); code != 0 {
		return unix.Errno(code)
	}
	return nil
}
