//go:build cluster && linux

package testbed

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func start(t *testing.T, config Config) *Bed {
	t.Helper()
	bed, err := New(t.TempDir(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bed.Close)
	if err := bed.StartSSH(); err != nil {
		t.Fatal(err)
	}
	return bed
}

func expect(t *testing.T, h *Host, script, want string) {
	t.Helper()
	if got, err := h.Run("sh", "-c", script); err != nil || got != want {
		t.Errorf("%s: got %q, %v; want %q\n%s", script, got, err, want, h.bed.Logs())
	}
}

func TestHostsAreApartAndReachEachOther(t *testing.T) {
	bed := start(t, Config{Hosts: 2, Docker: true})
	first := bed.Hosts[0]
	expect(t, first, "touch $TMPDIR/mine; ssh -4 host1 'hostname; ls $TMPDIR'; ssh -6 host1 hostname", "host1\nhost1\n")
	expect(t, first, "PMI_RANK=3 "+bed.Wrapper+" hostname -I", DockerAddress+" 10.77.0.2 fd77::2 \n")
	if err := bed.Hosts[1].Cut(); err != nil {
		t.Fatal(err)
	}
	expect(t, first, "ssh -4 -o ConnectTimeout=1 host1 true; echo $?", "255\n")
	if err := bed.Hosts[1].Mend(); err != nil {
		t.Fatal(err)
	}
	expect(t, first, "ssh host1 hostname", "host1\n")
}

func TestASlowLinkDropsAndLossLoses(t *testing.T) {
	bed := start(t, Config{Hosts: 2, Congestion: "cubic", Trunk: Link{Rate: 50e6, Queue: 32 << 10}})
	const send = "head -c 1000000 /dev/zero | ssh host1 wc -c"
	expect(t, bed.Hosts[0], send, "1000000\n")
	if drops, err := bed.Drops(); drops == 0 || err != nil {
		t.Errorf("%d drops, %v", drops, err)
	}
	if sent, err := bed.Hosts[0].Sent("eth0"); sent < 1e6 || err != nil {
		t.Errorf("%d bytes sent, %v", sent, err)
	}
	if err := bed.Lose(5); err != nil {
		t.Fatal(err)
	}
	expect(t, bed.Hosts[0], send, "1000000\n")
	if lost, err := bed.Lost(); lost == 0 || err != nil {
		t.Errorf("%d lost, %v", lost, err)
	}
}

func TestSlurmRunsATaskOnEachNode(t *testing.T) {
	bed := start(t, Config{Hosts: 2})
	if err := bed.StartSlurm(t.Context(), 2); err != nil {
		t.Fatal(err, bed.Logs())
	}
	expect(t, bed.Hosts[1], "srun -N 2 hostname | sort", "host0\nhost1\n")
}

func TestNothingOutlivesAKilledTest(t *testing.T) {
	if dir := os.Getenv("DOOMED_BED"); dir != "" {
		bed, err := New(dir, Config{Hosts: 1})
		if err != nil {
			t.Fatal(err)
		}
		expect(t, bed.Hosts[0], "setsid sleep 1000 >/dev/null 2>&1 &", "")
		processes := bed.Hosts[0].Processes()
		fmt.Println(processes[slices.IndexFunc(processes, func(p Process) bool { return p.Args[0] != "cat" })].Pid)
		_, _ = os.Stdin.Read(make([]byte, 1))
		bed.Close()
		return
	}
	doomed := exec.Command(os.Args[0], "-test.run", t.Name())
	doomed.Env = append(os.Environ(), "DOOMED_BED="+t.TempDir())
	_, _ = doomed.StdinPipe()
	stdout, _ := doomed.StdoutPipe()
	if err := doomed.Start(); err != nil {
		t.Fatal(err)
	}
	var pid int
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	if _, err := fmt.Sscan(strings.TrimSpace(line), &pid); err != nil {
		t.Fatal(line, err)
	}
	daemon, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(daemon)
	_ = doomed.Process.Kill()
	_ = doomed.Wait()
	ended, err := 0, error(unix.EINTR)
	for err == unix.EINTR { //nolint:errorlint // Poll returns a bare Errno
		ended, err = unix.Poll([]unix.PollFd{{Fd: int32(daemon), Events: unix.POLLIN}}, 60_000)
	}
	if ended != 1 {
		t.Errorf("process %d outlived the test that started it: %v", pid, err)
	}
}
