package boot

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A socket is the launcher's descriptor. It blocks in the kernel, so that starting a rank never wakes Go's poller.
type socket struct {
	file    *os.File
	writing sync.Mutex // keeps a line whole

	// oneAtATime holds a line back until the last has been read. Slurm takes all that one read returns for one
	// request, and a barrier has no prompt reply to show that it was read.
	oneAtATime bool
}

// claimSocket takes the inherited descriptor that number names, and hides it from children.
func claimSocket(number string) (*socket, error) {
	fd, err := strconv.Atoi(number)
	if err != nil || !isInheritedSocket(fd) {
		return nil, fmt.Errorf("PMI_FD is %q, which is not the launcher's socket; a wrapper must keep that descriptor open "+
			"(in Python, close_fds=False), or unset PMI_FD and PMI_SIZE to run a job of one rank", number)
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, false); err != nil {
		return nil, fmt.Errorf("PMI_FD: %w", err)
	}
	return &socket{file: os.NewFile(uintptr(fd), "PMI_FD")}, nil
}

// isInheritedSocket tells the launcher's socket from one that took its number: that cannot be close-on-exec.
func isInheritedSocket(fd int) bool {
	kind, errKind := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE)
	flags, errFlags := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return errKind == nil && errFlags == nil && kind == unix.SOCK_STREAM && flags&unix.FD_CLOEXEC == 0
}

func (s *socket) Read(p []byte) (int, error) { return s.file.Read(p) }

// Write raises no SIGPIPE, which would kill a C program before it could report the error.
func (s *socket) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.file.Fd() == ^uintptr(0) {
		return 0, io.ErrClosedPipe
	}
	for s.oneAtATime && s.unread() {
		time.Sleep(time.Millisecond)
	}
	sent := 0
	for sent < len(p) {
		n, err := unix.SendmsgN(int(s.file.Fd()), p[sent:], nil, nil, unix.MSG_NOSIGNAL)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return sent, err
		}
		sent += n
	}
	return sent, nil
}

func (s *socket) unread() bool {
	count, err := unix.IoctlGetInt(int(s.file.Fd()), unix.TIOCOUTQ)
	return err == nil && count > 0
}

func (s *socket) Close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.file.Close()
}
