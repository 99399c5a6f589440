//go:build !linux

package launch

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Only Linux lets a process adopt orphans, bind ranks, or watch a grandchild.
// Elsewhere a job is its ranks' process groups.

func adoptOrphans() error { return nil }

func nameProcess(string) {}

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func killDescendants(groups []int) {
	for _, group := range groups {
		_ = unix.Kill(-group, unix.SIGKILL) // most have gone
	}
}

func descendants() []process { return nil }

func pipeIn(int, int) uint64 { return 0 }

func openTerminal(*unix.Winsize) ([2]int, error) { return [2]int{}, errors.ErrUnsupported }

func onCPUs(_ []int, fork func() error) error { return fork() }

func learnSenders(int) {}

type senderReader struct {
	socket *os.File
	sender int
}

func (s *senderReader) Read(p []byte) (int, error) { return s.socket.Read(p) }

func onExit(int, func()) {}
