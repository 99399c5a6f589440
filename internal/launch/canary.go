package launch

import (
	"os"
	"syscall"
)

// A canary is an idle shell beside the ranks, which exits when it gets a signal that ends a job. Slurm and systemd send
// that to every process. The ranks must not then get it again from the supervisor: a handler that works once would
// die, and another would start its checkpoint over. A signal to the supervisor itself proves nothing,
// since "pkill mpi" reaches it and not the ranks.
type canary struct {
	pid       int
	hold      *os.File // the canary exits with 0 once this is closed
	signalled bool
}

// start may fail, as where there is no shell. Signals are then always passed on.
func (w *canary) start() {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return
	}
	defer theirs.Close()
	const closed = ^uintptr(0) // with a pipe for its input, it would be taken for a filter
	w.hold = ours
	w.pid, _ = syscall.ForkExec("/bin/sh", []string{"sh", "-c", `trap 'exit 1' HUP INT QUIT TERM; read -r line <&3; exit 0`},
		&syscall.ProcAttr{Files: []uintptr{closed, closed, closed, theirs.Fd()}, Sys: childAttributes()})
}

func (w *canary) dismiss() {
	if w.hold != nil {
		_ = w.hold.Close()
		w.hold = nil
	}
}

// signal is for stopping and continuing it with the ranks.
func (w *canary) signal(number syscall.Signal) {
	if w.pid > 0 {
		_ = syscall.Kill(w.pid, number)
	}
}

// reaped takes the status of any child.
func (w *canary) reaped(pid int, status syscall.WaitStatus) {
	if pid == w.pid {
		w.pid, w.signalled = 0, status != 0
	}
}
