package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A spread job has two ranks that catch signals, on hosts a and b. Each has left a daemon.
type spread struct {
	*running
	head, ssh, front, supervisor, rank int // all but the first are host b's
}

// startSpread raises a host timeout that is too short for a loaded machine to start the job.
func startSpread(t *testing.T, timeout time.Duration) spread {
	t.Parallel()
	const script = `exec rank catch daemon say=$PMI_RANK,$SSH_PID,$PPID,$$ hang`
	for ; ; timeout *= 2 {
		s := spread{running: startNow(t, nil, fmt.Sprint("SLUICE_HOST_TIMEOUT=", timeout), "--host", "a,b", "sh", "-c", script)}
		first, _ := s.lines.ReadString('\n')
		second, err := s.lines.ReadString('\n')
		if err == nil {
			_, _ = fmt.Sscanf(max(first, second), "1,%d,%d,%d", &s.ssh, &s.supervisor, &s.rank)
			s.head, s.front = parentOf(t, s.ssh), parentOf(t, s.supervisor)
			return s
		}
		s.ends(1)
		if s.said("no answer"); t.Failed() {
			t.FailNow()
		}
	}
}

func parentOf(t *testing.T, pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	if _, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent); err != nil {
		t.Fatal(err)
	}
	return parent
}

func (r *running) said(want string) {
	r.t.Helper()
	if got := r.stderr.String(); !strings.Contains(got, want) {
		r.t.Errorf("the launcher said %q, without %q", got, want)
	}
}

// watch returns a function that waits until a process has exited.
func (r *running) watch(pid int) func() {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = unix.Close(fd) })
	return func() {
		r.t.Helper()
		ready, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			ready, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		}
		if ready != 1 {
			r.t.Fatalf("process %d lives on: %v", pid, err)
		}
	}
}

func TestADeathAnywhereEndsEveryHost(t *testing.T) {
	for name, c := range map[string]struct {
		victim func(spread) int
		status int
		said   string
	}{
		"launcher":   {func(s spread) int { return s.Process.Pid }, killed, ""},
		"head":       {func(s spread) int { return s.head }, 137, "supervisor was killed"},
		"ssh":        {func(s spread) int { return s.ssh }, 1, "lost host b: ssh ended with signal: killed"},
		"agent":      {func(s spread) int { return s.front }, 137, "host b: its agent was killed"},
		"supervisor": {func(s spread) int { return s.supervisor }, 1, "lost host b: ssh ended with exit status 137: the job's supervisor was killed"},
		"rank":       {func(s spread) int { return s.rank }, 137, "host b: rank 1 was killed by SIGKILL"},
	} {
		t.Run(name, func(t *testing.T) {
			s := startSpread(t, 0) // so that only the death can end it
			s.kill(c.victim(s), unix.SIGKILL)
			s.ends(c.status)
			s.said(c.said)
		})
	}
}

const shortTimeout = 1500 * time.Millisecond

func TestAHostThatIsCutOffEndsTheJob(t *testing.T) {
	s := startSpread(t, shortTimeout)
	s.kill(s.ssh, unix.SIGSTOP)
	s.ends(1)
	s.said("lost host b: no answer for")
}

func TestAnAgentThatLosesItsLauncherEndsItsRanks(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"silence": shortTimeout, "hang-up": 0} {
		t.Run(name, func(t *testing.T) {
			s := startSpread(t, timeout)
			rankEnds, agentEnds := s.watch(s.rank), s.watch(s.front)
			s.kill(s.head, unix.SIGSTOP) // or it would clean up, since the stand-in's hosts are its descendants
			if name == "hang-up" {
				s.kill(s.ssh, unix.SIGKILL)
			}
			defer func() {
				s.kill(s.head, unix.SIGCONT)
				s.ends(1)
			}()
			rankEnds()
			agentEnds()
		})
	}
}

func TestSignalsReachOtherHostsOnce(t *testing.T) {
	s := startSpread(t, 0)
	s.kill(s.Process.Pid, unix.SIGUSR1)
	s.expect(2, "caught user defined signal 1")
	s.kill(s.Process.Pid, unix.SIGUSR2)
	s.expect(2, "caught user defined signal 2")

	s.suspend(s.supervisor)
	s.kill(s.Process.Pid, unix.SIGCONT)
	s.expect(2, "caught continued")

	s.kill(s.Process.Pid, unix.SIGTERM)
	s.expect(2, "caught terminated")
	s.insist(unix.SIGTERM)
	s.ends(143)
	s.expect(1, "")
}

func TestCtrlCEndsAJobThatIsConnecting(t *testing.T) {
	r := start(t, func(r *running) { r.Stderr = r.Stdout }, "--host", "chatty,silent", "SLUICE_HOST_TIMEOUT=0", "echo", "started")
	r.expect(1, "chatty: Warning: added to the list of known hosts")
	r.kill(r.Process.Pid, unix.SIGINT)
	r.expect(1, "sluice: the job was ended by SIGINT")
	r.ends(130)
}

func TestAllInputReachesASlowRankZeroOnAnotherHost(t *testing.T) {
	input := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	r := start(t, func(r *running) { r.Stdin = bytes.NewReader(input) }, "--host", "a:2,b", "dd", "bs=37", "status=none")
	if got, err := io.ReadAll(r.lines); !bytes.Equal(got, input) {
		t.Errorf("got %d bytes that differ from the input, %v", len(got), err)
	}
	r.ends(0)
}

func TestRankZeroPromptsFromAnotherHost(t *testing.T) {
	r := start(t, onTerminal, "--host", "a,b", "sh", "-c", `[ $PMI_RANK = 1 ] || { printf "name? "; read name; echo "hello $name"; }`)
	if prompt, err := r.lines.ReadString(' '); prompt != "name? " {
		t.Fatalf("got %q, %v", prompt, err)
	}
	fmt.Fprint(r.stdout, "you\n")
	r.expect(1, "you")
	r.expect(1, "hello you")
	r.ends(0)
}

func TestASuspendedJobLeavesTheTerminalToTheShell(t *testing.T) {
	r := start(t, onTerminal, "--host", "a", "sh", "-c", `read first; echo "got $first"; read second; echo "got $second"`)
	fmt.Fprint(r.stdout, "one\n")
	r.expect(1, "one")
	r.expect(1, "got one")
	r.stopLauncher()
	fmt.Fprint(r.stdout, "fg\n")
	r.expect(1, "fg")
	stolen := time.AfterFunc(patience, func() { _ = r.stdout.Close() })
	defer stolen.Stop()
	if line, err := bufio.NewReader(r.Stdin).ReadString('\n'); line != "fg\n" {
		t.Fatalf("the shell read %q, %v", line, err)
	}
	r.kill(r.Process.Pid, unix.SIGCONT)
	fmt.Fprint(r.stdout, "two\n")
	r.expect(1, "two")
	r.expect(1, "got two")
	r.ends(0)
}

func TestLongLinesOfSeveralHostsStayWhole(t *testing.T) {
	const length = 1 << 20
	r := start(t, nil, "--host", "a:2,b:2", "--tag-output", "sh", "-c",
		fmt.Sprintf(`head -c %d /dev/zero | tr '\0' $PMI_RANK; rank exchange >/dev/null; echo`, length))
	for range 4 {
		line, err := r.lines.ReadString('\n')
		if err != nil || line != "["+line[1:2]+"] "+strings.Repeat(line[1:2], length)+"\n" {
			t.Fatalf("got a line of %d bytes that starts %.20q, %v", len(line), line, err)
		}
	}
	r.ends(0)
}

func TestAClosedPipeEndsOtherHostsQuietly(t *testing.T) {
	r := start(t, nil, "--host", "a,b", "yes")
	r.expect(1, "y")
	_ = r.stdout.Close()
	if r.ends(141); r.stderr.Len() > 0 {
		t.Errorf("the launcher said %q", &r.stderr)
	}
}

func TestAStalledReaderHoldsUpNoSignalToOtherHosts(t *testing.T) {
	r := start(t, nil, "--host", "a", "sh", "-c", "echo $$; exec yes")
	rankEnds := r.watch(r.number())
	r.expect(1, "y")
	r.kill(r.Process.Pid, unix.SIGUSR1)
	rankEnds()
	_, _ = io.Copy(io.Discard, r.lines)
	r.ends(128 + int(unix.SIGUSR1))
}

func TestMoreHostsThanConnectAtOnce(t *testing.T) {
	const hosts = 33
	r := start(t, nil, "--host", fmt.Sprintf("n[1-%d]", hosts), "SLUICE_HOST_TIMEOUT=0", "sh", "-c", "echo $PMI_SIZE")
	r.expect(hosts, strconv.Itoa(hosts))
	r.ends(0)
}

func TestAScriptAroundSshCannotHoldUpAJobThatHasFailed(t *testing.T) {
	r := start(t, nil, "--host", "refusing,silent", "--ssh-command", `sh -c 'ssh "$@"; exit' sh`, "SLUICE_HOST_TIMEOUT=0", "true")
	r.ends(1)
	r.said("cannot start on host refusing")
}

func TestACopiedProgramIsRemovedThoughTheReaderHasStalled(t *testing.T) {
	source := filepath.Join(t.TempDir(), "floods.go")
	const program = `package main; import "os"; func main() { for { os.Stdout.WriteString("a line of some length, as one of many\n") } }`
	if err := os.WriteFile(source, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	start(t, nil, "--host", "localhost,a", "--timeout", "1s", source).ends(124)
}
