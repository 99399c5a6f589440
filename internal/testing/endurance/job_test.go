//go:build endurance && linux

// Package endurance runs real jobs for long, and breaks them on purpose.
package endurance

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

var (
	seed     = flag.Uint64("seed", 1, "of the first program or fault")
	deadline = flag.Duration("deadline", 2*time.Minute, "how long a job may go without progress before it counts as hung")

	// Both are in a folder that any user can read.
	launcher, program string
)

// With one of these as its first argument, the test binary is a rank.
var roles = map[string]func(*mpi.Comm) error{"soak": soak, "exchange": exchange, "bursts": bursts}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		mpi.Run(roles[os.Args[1]])
		fmt.Println("finalized")
		return
	}
	folder, err := os.MkdirTemp("", "endurance")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(folder)
	launcher, program = folder+"/sluice", folder+"/rank"
	self, _ := os.Executable()
	for _, command := range [][]string{{"go", "build", "-o", launcher, "../../../cmd/sluice"}, {"cp", self, program}, {"chmod", "-R", "a+rX", folder}} {
		if output, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %s", err, output))
		}
	}
	// A stand-in for ssh, which runs its command here.
	if err := os.WriteFile(folder+"/ssh", []byte("#!/bin/sh\nfor command; do :; done\nexec sh -c \"$command\"\n"), 0o755); err != nil {
		panic(err)
	}
	m.Run()
}

const ranks = 4

// A layout is where the ranks run, and how they talk.
type layout struct {
	name  string
	flags []string
}

var layouts = []layout{
	{"shm", nil},
	{"tcp", []string{"SLUICE_TRANSPORTS=tcp"}},
	{"agents", []string{"--host", "a:2,b:2"}},
}

// A job is a launcher that has been started. Its processes are known by their TMPDIR.
type job struct {
	*exec.Cmd
	t              *testing.T
	ctx            context.Context
	size           int
	temp           string
	stdout, stderr bytes.Buffer
}

// newJob prepares to run the launcher with some words, behind a wrapper if there is one.
func newJob(t *testing.T, limit time.Duration, wrapper []string, words ...string) *job {
	return newJobOf(t, ranks, limit, wrapper, words...)
}

func newJobOf(t *testing.T, size int, limit time.Duration, wrapper []string, words ...string) *job {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	command := slices.Concat(wrapper, []string{launcher, "run", "-n", strconv.Itoa(size)}, words)
	j := &job{Cmd: exec.CommandContext(ctx, command[0], command[1:]...), t: t, ctx: ctx, size: size, temp: t.TempDir()}
	j.Dir, j.Stdout, j.Stderr, j.WaitDelay = filepath.Dir(launcher), &j.stdout, &j.stderr, *deadline
	j.Env = append(os.Environ(), "TMPDIR="+j.temp, "SLUICE_INTERFACES=127.0.0.1", "SLUICE_SSH="+j.Dir+"/ssh")
	j.Cancel = func() error { return j.Process.Signal(syscall.SIGQUIT) } // for the stacks
	return j
}

func (j *job) start() {
	if err := j.Start(); err != nil {
		j.t.Fatal(err)
	}
}

// processes returns those of the job that are alive, oldest first.
func (j *job) processes() (found []*os.Process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The handle comes first, so that a signal cannot reach a later process with the same number.
		process, _ := os.FindProcess(pid)
		if environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); bytes.Contains(environ, []byte("TMPDIR="+j.temp+"\x00")) {
			found = append(found, process)
		} else {
			_ = process.Release()
		}
	}
	slices.SortFunc(found, func(a, b *os.Process) int { return a.Pid - b.Pid })
	return found
}

// finish waits for the job, and returns how it ended. It must not hang, claim success wrongly, or leave anything behind.
func (j *job) finish() error {
	j.t.Helper()
	err := j.Wait()
	if j.ctx.Err() != nil {
		j.t.Fatalf("the job hung:\n%s", &j.stderr)
	}
	if finalized := strings.Count(j.stdout.String(), "finalized\n"); err == nil && finalized != j.size {
		j.t.Errorf("the job succeeded, though only %d ranks finished:\n%s", finalized, &j.stderr)
	}
	for left := j.processes(); len(left) > 0; left = j.processes() {
		select {
		case <-j.ctx.Done():
			j.t.Errorf("%d processes are left, such as %s", len(left), describe(left[0]))
			for _, process := range left {
				_ = process.Kill()
			}
			return err
		case <-time.After(5 * time.Millisecond): // only a parent is told of an exit
		}
	}
	if files, _ := os.ReadDir(j.temp); len(files) > 0 {
		j.t.Errorf("%s is left", files[0].Name())
	}
	return err
}

func describe(process *os.Process) string {
	words, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", process.Pid))
	return strings.TrimSpace(strings.ReplaceAll(string(words), "\x00", " "))
}
