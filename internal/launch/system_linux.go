package launch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/cpuset"
)

func adoptOrphans() error {
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

func nameProcess(name string) {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // a job runs as well under any name
}

// childAttributes make the kernel kill a child even if the front and the supervisor die together.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
}

// killDescendants kills and reaps what a job has left. It signals only this process's own children,
// whose ids cannot be reused before they are reaped; their children then become its own.
func killDescendants([]int) {
	// A launcher inside a rank cleans up by itself once its front has died, if given the time.
	nestedDeadline := time.Now().Add(termGrace)
	for hasChildren() {
		var killed []int
		waiting := false
		for _, child := range children() {
			if child.name == supervisorName && time.Now().Before(nestedDeadline) {
				waiting = true
			} else if unix.Kill(child.pid, unix.SIGKILL) == nil {
				killed = append(killed, child.pid)
			}
		}
		for _, pid := range killed {
			_, _ = unix.Wait4(pid, nil, 0, nil)
		}
		if len(killed) == 0 {
			if !waiting {
				return
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// hasChildren reaps the children that have exited, and reports whether any remain.
func hasChildren() bool {
	for {
		if pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil); pid <= 0 {
			return err == nil
		}
	}
}

// children lists the children that belong to a job. A front may have others, from the shell that
// became it (as with "> >(tee log)"), and those are in its own session, as no rank is.
func children() []process {
	ownSession, _ := unix.Getsid(0)
	return slices.DeleteFunc(processesByParent()[os.Getpid()], func(p process) bool { return !IsSupervisor() && p.session == ownSession })
}

// descendants lists each parent before its children.
func descendants() []process {
	byParent := processesByParent()
	found := byParent[os.Getpid()]
	for i := 0; i < len(found); i++ {
		found = append(found, byParent[found[i].pid]...)
		delete(byParent, found[i].pid) // the table is not of one moment, so a reused id could close a circle
	}
	return found
}

func processesByParent() map[int][]process {
	const state, parent, group, session, blocked, ignored, caught = 0, 1, 2, 3, 29, 30, 31 // after the name; see proc_pid_stat(5)
	entries, _ := os.ReadDir("/proc")
	found := map[int][]process{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have gone
		nameStart, nameEnd := bytes.IndexByte(stat, '(')+1, bytes.LastIndexByte(stat, ')')
		fields := strings.Fields(string(stat[nameEnd+1:]))
		if len(fields) <= caught {
			continue
		}
		number := func(field int) int {
			n, _ := strconv.Atoi(fields[field])
			return n
		}
		p := process{
			pid: pid, parent: number(parent), group: number(group), session: number(session), name: string(stat[nameStart:nameEnd]),
			stopped: fields[state] == "T", ignored: signalSet(number(ignored)), caught: signalSet(number(caught) | number(blocked)),
		}
		found[p.parent] = append(found[p.parent], p)
	}
	return found
}

// pipeIn is pipeOf for a descriptor of another process.
func pipeIn(pid, fd int) uint64 {
	var stat unix.Stat_t
	if unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd), &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 0
	}
	return stat.Ino
}

// openTerminal returns a pseudo-terminal that works as a pipe does: what is written to the second end comes out of
// the first unchanged. Size may be nil.
func openTerminal(size *unix.Winsize) (pair [2]int, err error) {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return pair, err
	}
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err == nil {
		modes.Oflag &^= unix.OPOST
		err = errors.Join(unix.IoctlSetTermios(master, unix.TCSETS, modes), unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0))
	}
	if err == nil && size != nil {
		err = unix.IoctlSetWinsize(master, unix.TIOCSWINSZ, size)
	}
	if err == nil {
		slave, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, unix.O_WRONLY|unix.O_NOCTTY|unix.O_CLOEXEC)
		if errno == 0 {
			return [2]int{master, int(slave)}, nil
		}
		err = errno
	}
	return pair, errors.Join(err, unix.Close(master))
}

// onCPUs calls fork on a thread bound to cpus, so that the child is bound from its first instruction.
func onCPUs(cpus []int, fork func() error) error {
	if cpus == nil {
		return fork()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before, err := cpuset.Allowed()
	if err == nil {
		err = cpuset.Bind(cpus)
	}
	if err != nil {
		return fmt.Errorf("binding to CPUs %s: %w; try --bind-to none", cpuset.Format(cpus), err)
	}
	defer func() { _ = cpuset.Bind(before) }()
	return fork()
}

// learnSenders has the kernel say who wrote what is read from the socket.
func learnSenders(socket int) {
	_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PASSCRED, 1) // without it they stay unknown
}

// A senderReader reads a socket, and notes the process that wrote last.
type senderReader struct {
	socket *os.File
	sender int
}

func (s *senderReader) Read(p []byte) (n int, err error) {
	raw, err := s.socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	control, length := make([]byte, unix.CmsgSpace(unix.SizeofUcred)), 0
	waitErr := raw.Read(func(fd uintptr) bool {
		n, length, _, _, err = unix.Recvmsg(int(fd), p, control, 0)
		return !errors.Is(err, unix.EAGAIN)
	})
	if n <= 0 {
		return 0, errors.Join(io.EOF, waitErr, err)
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:length]); len(messages) > 0 {
		if credentials, err := unix.ParseUnixCredentials(&messages[0]); err == nil {
			s.sender = int(credentials.Pid)
		}
	}
	return n, nil
}

// onExit calls then, on another goroutine, when a process that is not a child has exited. Before Linux 5.10 it never does.
func onExit(pid int, then func()) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if errors.Is(err, unix.ESRCH) {
		go then()
	}
	if err != nil {
		return
	}
	go func() {
		handle := os.NewFile(uintptr(fd), "pidfd")
		defer handle.Close()
		exited := func(fd uintptr) bool {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0
		}
		if raw, err := handle.SyscallConn(); err == nil && raw.Read(exited) == nil {
			then()
		}
	}()
}
