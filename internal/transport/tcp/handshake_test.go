package tcp

import (
	"context"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/transport/auth"
)

// socketPair returns two connected ends.
func socketPair(t *testing.T) (ends [2]*os.File) {
	r := job(t, 1, nil)[0]
	if err := r.listen(); err != nil { // a second port, at which nothing accepts
		t.Fatal(err)
	}
	var err error
	if ends[0], err = newSocket(r.own.addresses[0].prefix.Addr()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ends[0].Close() })
	if err := r.connect(ends[0], r.own.addresses[0]); err != nil {
		t.Fatal(err)
	}
	raw, _ := r.listeners[1].SyscallConn()
	var fd int
	if failed := raw.Read(func(listening uintptr) bool {
		fd, err = acceptSocket(int(listening))
		return err != unix.EAGAIN //nolint:errorlint // a bare errno
	}); failed != nil || err != nil {
		t.Fatal(failed, err)
	}
	ends[1] = os.NewFile(uintptr(fd), "socket")
	return ends
}

// Hanging up takes effect in a goroutine of its own, and so perhaps after the answer. A lower rank that had the
// answer would keep the connection, and take its end for the death of the peer.
func TestACallerThatWasPushedOutGetsNoAnswer(t *testing.T) {
	ranks, ends := job(t, 2, nil), socketPair(t)
	hello := ranks[0].recordHello(t, 1)
	if _, err := ends[0].Write(append(hello, make([]byte, 32)...)); err != nil {
		t.Fatal(err)
	}
	caller := &auth.Caller{HangUp: func() {}}
	ranks[1].silent.Admit(caller, 1)
	ranks[1].silent.Evict()
	ranks[1].answer(context.Background(), ends[1], caller)
	if answer, _ := io.ReadAll(ends[0]); len(answer) > 0 {
		t.Errorf("it got %d bytes", len(answer))
	}
}
