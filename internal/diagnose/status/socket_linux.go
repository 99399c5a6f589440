package status

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Package net would do, but would make every program link the resolver, and with it the C library.

// prefix starts the name of each of this user's sockets. The process follows, and a number that nobody can take first.
func prefix() string { return fmt.Sprintf("@sluice/%d/", os.Geteuid()) }

func newSocket() (*os.File, int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, 0, err
	}
	return os.NewFile(uintptr(fd), "status"), fd, nil
}

func sameUser(fd int) bool {
	peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	return err == nil && int(peer.Uid) == os.Geteuid()
}

// Listen answers questions until it is closed.
func Listen(answer func(Question) []byte) (io.Closer, error) {
	socket, fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("%s%d/%x", prefix(), os.Getpid(), rand.Uint64())}); err == nil {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	raw, _ := socket.SyscallConn() // it fails only for a nil file
	go func() {
		_ = raw.Read(func(fd uintptr) bool {
			for accept(int(fd), answer) {
			}
			return false
		})
	}()
	return socket, nil
}

// accept reports whether there was a connection.
func accept(listening int, answer func(Question) []byte) bool {
	fd, _, err := unix.Accept4(listening, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	switch {
	case err != nil:
		return errors.Is(err, unix.ECONNABORTED)
	case sameUser(fd):
		go reply(os.NewFile(uintptr(fd), "status"), answer)
	default:
		_ = unix.Close(fd)
	}
	return true
}

func reply(conn *os.File, answer func(Question) []byte) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(Patience))
	var q [1]byte
	if _, err := conn.Read(q[:]); err != nil {
		return
	}
	// An asker that has gone must not raise SIGPIPE in a C program.
	rest := answer(Question(q[0]))
	raw, _ := conn.SyscallConn()
	_ = raw.Write(func(fd uintptr) bool {
		for len(rest) > 0 {
			n, err := unix.SendmsgN(int(fd), rest, nil, nil, unix.MSG_NOSIGNAL)
			if err != nil {
				return !errors.Is(err, unix.EAGAIN)
			}
			rest = rest[n:]
		}
		return true
	})
}

func find(ancestor int) (listeners []listener, err error) {
	table, err := os.ReadFile("/proc/net/unix")
	for field := range strings.FieldsSeq(string(table)) {
		rest, ours := strings.CutPrefix(field, prefix())
		number, _, _ := strings.Cut(rest, "/")
		if pid, err := strconv.Atoi(number); ours && err == nil && (ancestor == 0 || descends(pid, ancestor)) {
			listeners = append(listeners, listener{field, pid})
		}
	}
	slices.SortFunc(listeners, func(a, b listener) int { return a.pid - b.pid })
	return slices.Compact(listeners), err
}

func descends(pid, ancestor int) bool {
	for pid > 0 && pid != ancestor {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		var state string
		if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &pid); err != nil {
			return false
		}
	}
	return pid == ancestor
}

func (l listener) ask(q Question, patience time.Duration) ([]byte, error) {
	conn, fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := unix.Connect(fd, &unix.SockaddrUnix{Name: l.name}); err != nil {
		return nil, err
	}
	if !sameUser(fd) {
		return nil, os.ErrPermission
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	if _, err := conn.Write([]byte{byte(q)}); err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}
