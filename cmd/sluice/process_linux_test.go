package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// patience is only reached by a test that fails.
const patience = time.Minute

// A running job has a launcher that leads its own session.
type running struct {
	*exec.Cmd
	t       *testing.T
	stdout  *os.File
	lines   *bufio.Reader
	stderr  bytes.Buffer
	temp    string
	witness *os.File // every process of the job inherits the other end
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	if err := reader.SetReadDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	return reader, writer
}

func start(t *testing.T, adjust func(*running), args ...string) *running {
	t.Parallel()
	return startNow(t, adjust, args...)
}

func startNow(t *testing.T, adjust func(*running), args ...string) *running {
	heedSignals()
	r := &running{Cmd: exec.Command("sluice", append([]string{"run"}, args...)...), t: t, temp: t.TempDir()}
	var stdout, witness *os.File
	r.stdout, stdout = pipe(t)
	r.witness, witness = pipe(t)
	r.Stdout, r.Stderr = stdout, &r.stderr
	r.ExtraFiles = append(make([]*os.File, 20), witness)
	r.Env = append(os.Environ(), "TMPDIR="+r.temp, "SLUICE_SSH=ssh", "SLURM_JOB_ID=", "SLURM_JOBID=")
	r.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if adjust != nil {
		adjust(r)
	}
	r.lines = bufio.NewReader(r.stdout)
	if err := r.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Process.Kill() })
	_, _ = stdout.Close(), witness.Close()
	return r
}

func (r *running) expect(count int, want string) {
	r.t.Helper()
	for range count {
		if line, err := r.lines.ReadString('\n'); strings.TrimSpace(line) != want {
			r.t.Fatalf("got %q, %v; want %q", line, err, want)
		}
	}
}

func (r *running) kill(pid int, number syscall.Signal) {
	r.t.Helper()
	if err := syscall.Kill(pid, number); err != nil {
		r.t.Fatal(err)
	}
}

// ends checks the job's status, and that it leaves no process and no file.
func (r *running) ends(status int) {
	r.t.Helper()
	if _, err := io.ReadAll(r.witness); err != nil {
		r.t.Fatalf("a process survives: %v", err)
	}
	if err := r.Wait(); r.ProcessState.ExitCode() != status {
		r.t.Errorf("the launcher ended with %v, not status %d: %s", err, status, &r.stderr)
	}
	if left, err := os.ReadDir(r.temp); len(left) > 0 || err != nil {
		r.t.Errorf("files are left: %v, %v", left, err)
	}
}

func (r *running) number() int {
	line, _ := r.lines.ReadString('\n')
	n, err := strconv.Atoi(strings.TrimSpace(line))
	if err != nil {
		r.t.Fatal(err)
	}
	return n
}

const noGrace = "SLUICE_GRACE_PERIOD=0"

const killed = -1 // as ExitCode has it

func TestNothingOutlivesTheLauncher(t *testing.T) {
	const script = `[ $PMI_RANK = 0 ] && echo $PPID; rank catch daemon init barrier say=ready hang; exit`
	for name, end := range map[string]func(r *running, supervisor int) int{
		"front":      func(r *running, _ int) int { r.kill(r.Process.Pid, unix.SIGKILL); return killed },
		"group":      func(r *running, _ int) int { r.kill(-r.Process.Pid, unix.SIGKILL); return killed },
		"supervisor": func(r *running, supervisor int) int { r.kill(supervisor, unix.SIGKILL); return 137 },
		"hang-up":    func(r *running, _ int) int { r.kill(r.Process.Pid, unix.SIGHUP); return 129 },
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, nil, "-n", "3", "sh", "-c", script)
			supervisor := r.number()
			r.expect(3, "ready")
			r.ends(end(r, supervisor))
		})
	}
}

func TestAJobUnderNohupIgnoresAHangUp(t *testing.T) {
	r := start(t, func(r *running) {
		r.Path, r.Args = "/bin/sh", append([]string{"sh", "-c", `trap "" HUP; exec "$@"`, "sh"}, r.Args...)
	}, "-n", "1", noGrace, "rank", "catch", "say=ready", "hang")
	r.expect(1, "ready")
	r.kill(r.Process.Pid, unix.SIGHUP)
	r.kill(r.Process.Pid, unix.SIGUSR1)
	r.expect(1, "caught user defined signal 1")
	r.kill(r.Process.Pid, unix.SIGTERM)
	r.ends(143)
}

func TestDaemonsEndWithAJobThatSucceeds(t *testing.T) {
	start(t, nil, "-n", "2", "rank", "daemon").ends(0)
}

func TestAbortEndsRanksThatIgnoreSIGTERM(t *testing.T) {
	start(t, nil, "-n", "3", "rank", "catch", "init", "barrier", "1:abort=7", "hang").ends(7)
}

func TestABuiltProgramIsRemovedAfterSIGKILL(t *testing.T) {
	source := filepath.Join(t.TempDir(), "waits.go")
	const program = `package main; import ("os"; "time"); func main() { os.Stdout.WriteString("ready\n"); time.Sleep(time.Hour) }`
	if err := os.WriteFile(source, []byte(program), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, args := range map[string][]string{
		"alone": {source}, "nested": {"sluice", "run", "-n", "1", source}, "copied": {"--host", "a", source},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, nil, append([]string{"-n", "1"}, args...)...)
			r.expect(1, "ready")
			r.kill(-r.Process.Pid, unix.SIGKILL)
			r.ends(killed)
		})
	}
}

func TestSignalsReachEachRankOnce(t *testing.T) {
	r := start(t, nil, "-n", "2", "SLUICE_GRACE_PERIOD=1s", "sh", "-c", "trap : USR1; rank catch say=ready hang; exit")
	r.expect(2, "ready")
	r.kill(r.Process.Pid, unix.SIGUSR1)
	r.expect(2, "caught user defined signal 1")

	r.stopLauncher()
	r.kill(r.Process.Pid, unix.SIGCONT)
	r.expect(2, "caught continued")

	r.kill(r.Process.Pid, unix.SIGINT)
	r.expect(2, "caught interrupt")
	r.kill(-r.Process.Pid, unix.SIGINT)
	r.ends(130)
	r.expect(1, "")
}

func (r *running) stopLauncher() {
	r.t.Helper()
	r.kill(r.Process.Pid, unix.SIGTSTP)
	var stop unix.Siginfo
	if err := unix.Waitid(unix.P_PID, r.Process.Pid, &stop, unix.WSTOPPED, nil); err != nil {
		r.t.Fatal(err)
	}
}

// suspend presses Ctrl-Z, and polls until every child of the supervisor has stopped: only a parent is told of that.
func (r *running) suspend(supervisor int) {
	r.t.Helper()
	r.stopLauncher()
	for deadline := time.Now().Add(patience); hasActiveChild(supervisor); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatal("a process runs on after Ctrl-Z")
		}
	}
}

func hasActiveChild(parent int) bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	return slices.ContainsFunc(paths, func(path string) bool {
		stat, _ := os.ReadFile(path)
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		return len(fields) > 1 && fields[1] == strconv.Itoa(parent) && fields[0] != "T"
	})
}

func TestCtrlZStopsAJobThatIsStarting(t *testing.T) {
	const ranks = 64
	r := start(t, nil, "-n", strconv.Itoa(ranks), "sh", "-c", "echo $PPID; exec sleep 1000")
	supervisor := r.number()
	r.suspend(supervisor)
	r.kill(r.Process.Pid, unix.SIGCONT)
	r.expect(ranks-1, strconv.Itoa(supervisor))
	r.kill(r.Process.Pid, unix.SIGTERM)
	r.ends(143)
}

func TestCtrlZStopsTheBuild(t *testing.T) {
	tools := t.TempDir()
	const compiler = "#!/bin/sh\necho $PPID; exec sleep 1000\n"
	if err := os.WriteFile(filepath.Join(tools, "go"), []byte(compiler), 0o700); err != nil {
		t.Fatal(err)
	}
	r := start(t, func(r *running) {
		r.Env, r.Stderr = append(r.Env, "PATH="+tools+":"+os.Getenv("PATH")), r.Stdout
	}, "-n", "1", ".")
	r.suspend(r.number())
	r.kill(r.Process.Pid, unix.SIGCONT)
	r.kill(r.Process.Pid, unix.SIGTERM)
	r.ends(143)
}

// onTerminal gives the launcher a new terminal, whose other side becomes r.stdout.
func onTerminal(r *running) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		r.t.Fatal(err)
	}
	fd := int(keyboard.Fd())
	number, _ := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	_ = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	r.Stdin, r.Stdout, r.stdout, r.SysProcAttr.Setctty = terminal, terminal, keyboard, true
}

func TestRankZeroPromptsAndReadsOnATerminal(t *testing.T) {
	r := start(t, onTerminal, "-n", "2", "sh", "-c", `[ -t 0 ] && printf "name? " && read name && echo "hello $name"; sleep 1000`)
	if prompt, err := r.lines.ReadString(' '); prompt != "name? " {
		t.Fatalf("got %q, %v", prompt, err)
	}
	fmt.Fprint(r.stdout, "you\n")
	r.expect(1, "you")
	r.expect(1, "hello you")
	fmt.Fprint(r.stdout, "\x03")
	r.ends(130)
}

func TestAllInputReachesASlowRankZero(t *testing.T) {
	input := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	r := start(t, func(r *running) { r.Stdin = bytes.NewReader(input) }, "-n", "3", "dd", "bs=37", "status=none")
	if got, err := io.ReadAll(r.lines); !bytes.Equal(got, input) {
		t.Errorf("got %d bytes that differ from the input, %v", len(got), err)
	}
	r.ends(0)
}

func TestLongLinesStayWhole(t *testing.T) {
	const ranks, length = 4, 3 << 20
	r := start(t, nil, "-n", strconv.Itoa(ranks), "--tag-output", "sh", "-c",
		fmt.Sprintf(`head -c %d /dev/zero | tr '\0' $PMI_RANK; rank init finalize; echo`, length))
	for range ranks {
		line, err := r.lines.ReadString('\n')
		if err != nil || line != "["+line[1:2]+"] "+strings.Repeat(line[1:2], length)+"\n" {
			t.Fatalf("got a line of %d bytes that starts %.20q, %v", len(line), line, err)
		}
	}
	r.ends(0)
}

func TestAClosedPipeEndsTheJobQuietly(t *testing.T) {
	r := start(t, nil, "-n", "2", "yes")
	r.expect(1, "y")
	_ = r.stdout.Close()
	if r.ends(141); r.stderr.Len() > 0 {
		t.Errorf("the launcher said %q", &r.stderr)
	}
}

func TestAStalledReaderCannotOutlastTheTimeout(t *testing.T) {
	start(t, nil, "-n", "2", "--timeout", "200ms", "yes").ends(124)
}

func TestManyRanks(t *testing.T) {
	const ranks = 576
	r := start(t, nil, "-n", strconv.Itoa(ranks), "sh", "-c", "echo $PMI_SIZE; exec sleep 1000")
	r.expect(ranks, strconv.Itoa(ranks))
	r.kill(r.Process.Pid, unix.SIGTERM)
	r.ends(143)
}

func TestRanksAreBound(t *testing.T) {
	var inherited unix.CPUSet
	if err := unix.SchedGetaffinity(0, &inherited); err != nil {
		t.Fatal(err)
	}
	all := inherited.Count()
	for _, c := range []struct {
		flags      string
		ranks, own int
	}{{"", 1, all}, {"", all, 1}, {"", all + 1, all}, {"--bind-to=core", 1, 1}, {"--bind-to=none", 2, all}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r := start(t, nil, strings.Fields(fmt.Sprint(c.flags, " -n ", c.ranks, " env -u OMP_NUM_THREADS nproc"))...)
			r.expect(c.ranks, strconv.Itoa(c.own))
			r.ends(0)
		})
	}
}

func TestACrashOfTheSupervisorIsShownAndNamed(t *testing.T) {
	r := start(t, nil, "-n", "1", "sh", "-c", "echo $PPID; exec sleep 1000")
	r.kill(r.number(), unix.SIGABRT)
	r.ends(1)
	if r.said("goroutine "); !strings.HasSuffix(r.stderr.String(), "\nsluice: the job's supervisor crashed\n") {
		t.Errorf("the launcher said %s", &r.stderr)
	}
}
