package launch

import (
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/launch/pmi"
)

// On a busy machine the grace for a script can pass before the loop has heard of an exit.
func TestAnExitThatIsHeardOfLateStillGivesTheCause(t *testing.T) {
	child := exec.Command("sh", "-c", "kill -KILL $$")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	r := &rank{pid: child.Process.Pid}
	j := &job{
		ranks: []*rank{r}, byPID: map[int]*rank{r.pid: r}, server: pmi.NewServer(1, nil, func(int, string) {}),
		tellHead: func(message) {}, later: make(chan func(), 4),
	}
	j.serve(request{from: r, line: "cmd=init pmi_version=1"})
	if err := unix.Waitid(unix.P_PID, r.pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	j.serve(request{from: r, ended: true})
	(<-j.later)()
	if j.reap(); j.failure == nil || !strings.Contains(j.failure.Error(), "killed by SIGKILL") {
		t.Errorf("got %v", j.failure)
	}
}
