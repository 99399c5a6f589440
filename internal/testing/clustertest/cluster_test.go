//go:build cluster && linux

package clustertest

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/testing/testbed"
)

var deadline = flag.Duration("deadline", 2*time.Minute, "how long a test may run before it counts as hung")

// What TestMain builds. It outlasts the run, so that make has little to do the next time.
var prefix, sluice, goRank, staticRank, cRank, store string

func TestMain(m *testing.M) {
	root, err := filepath.Abs("../../..")
	if err != nil {
		log.Fatal(err)
	}
	prefix = root + "/build/cluster"
	sluice, goRank, staticRank, cRank = prefix+"/bin/sluice", prefix+"/rank-go", prefix+"/rank-static", prefix+"/rank-c"
	store = prefix + "/store"
	const testdata = "./internal/testing/clustertest/testdata"
	for _, command := range [][]string{
		{"make", "-j2", "install", "PREFIX=" + prefix},
		{prefix + "/bin/mpicc", "-O1", "-Wall", "-Werror", testdata + "/rank.c", "-o", cRank},
		{"env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", goRank, testdata + "/rank"},
		{"env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-tags", "static", "-o", staticRank, testdata + "/rank"},
		{"env", "CGO_ENABLED=0", "go", "build", "-buildvcs=false", "-o", store, testdata + "/store"},
	} {
		build := exec.Command(command[0], command[1:]...)
		build.Dir = root
		if output, err := build.CombinedOutput(); err != nil {
			log.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	os.Exit(m.Run())
}

// A cluster is a test bed with sshd and Slurm on every host, and two CPUs for each.
type cluster struct {
	*testbed.Bed
	t   *testing.T
	ctx context.Context
}

func newCluster(t *testing.T, config testbed.Config) *cluster {
	t.Helper()
	c := newSSHCluster(t, config)
	if !config.NoIPv4 {
		c.must(c.StartSlurm(c.ctx, 2))
	}
	return c
}

// newSSHCluster leaves out Slurm, which is slow to start.
func newSSHCluster(t *testing.T, config testbed.Config) *cluster {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), *deadline)
	t.Cleanup(cancel)
	bed, err := testbed.New(t.TempDir(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bed.Close)
	c := &cluster{bed, t, ctx}
	c.must(bed.StartSSH())
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err, "\n", c.Logs())
	}
}

// shell runs a script on every host.
func (c *cluster) shell(script string) {
	c.t.Helper()
	for _, h := range c.Hosts {
		_, err := h.Run("sh", "-ec", script)
		c.must(err)
	}
}

func (c *cluster) sent(host int, device string) int {
	c.t.Helper()
	n, err := c.Hosts[host].Sent(device)
	c.must(err)
	return n
}

// ranks returns the processes on a host that run one of the test programs.
func (c *cluster) ranks(host int) []testbed.Process {
	return slices.DeleteFunc(c.Hosts[host].Processes(), func(p testbed.Process) bool {
		return !strings.HasPrefix(filepath.Base(p.Args[0]), "rank")
	})
}

// expectNoSurvivors waits until nothing of Sluice's is left on any host, neither a process nor a file.
func (c *cluster) expectNoSurvivors() {
	c.t.Helper()
	ours := regexp.MustCompile(`sluice|mpi-|rank-|^ssh `)
	for _, h := range c.Hosts {
		for {
			var left []string
			for _, p := range h.Processes() {
				if ours.MatchString(filepath.Base(p.Args[0]) + " ") {
					left = append(left, strings.Join(p.Args, " "))
				}
			}
			files, err := h.Run("find", testbed.TempDir, "/dev/shm", "-name", "*sluice*")
			c.must(err)
			if left == nil && files == "" {
				break
			}
			select {
			case <-c.ctx.Done():
				c.t.Fatalf("left on %s: %q %s", h.Name, left, files)
			case <-time.After(50 * time.Millisecond): // they are not our children, so nothing tells us
			}
		}
	}
}

// stacks shows where the processes of every host stand: their states, and with gdb the stacks of ranks and launchers.
func (c *cluster) stacks() string {
	const script = `ps -eo pid,ppid,stat,wchan:20,args | cut -c -200
		command -v gdb >/dev/null || exit
		for pid in $(ps -eo pid=); do
			case $(readlink /proc/$pid/exe) in "$0"/* | */prte* | */*hydra* | */srun | */slurmstepd)
				echo "-- process $pid"
				gdb -nx -batch -iex 'set auto-load off' -p $pid -ex 'thread apply all backtrace 16' 2>&1 | grep -E '^(#|Thread|ptrace)'
			esac
		done`
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	var all strings.Builder
	for _, h := range c.Hosts {
		text, _ := h.Command(ctx, "sh", "-c", script, prefix).CombinedOutput() // a part is of use too
		fmt.Fprintf(&all, "== %s\n%s", h.Name, text)
	}
	return all.String()
}

// A job is a launcher that runs on host0.
type job struct {
	*cluster
	launcher *exec.Cmd
	stdout   *bufio.Scanner
	lines    []string
	stderr   strings.Builder
}

func (c *cluster) start(command []string, more ...string) *job {
	c.t.Helper()
	j := &job{cluster: c, launcher: c.Hosts[0].Command(c.ctx, slices.Concat(command, more)...)}
	stdout, err := j.launcher.StdoutPipe()
	c.must(err)
	context.AfterFunc(c.ctx, func() { _ = stdout.Close() })
	j.stdout, j.launcher.Stderr = bufio.NewScanner(stdout), &j.stderr
	c.must(j.launcher.Start())
	return j
}

// running waits until that many ranks have said where they run.
func (j *job) running(ranks int) *job {
	j.t.Helper()
	for len(j.lines) < ranks {
		if !j.stdout.Scan() {
			j.t.Fatalf("the job ended early with status %d\n%s", j.wait(), &j.stderr)
		}
		j.lines = append(j.lines, j.stdout.Text())
	}
	return j
}

// wait returns the launcher's exit status.
func (j *job) wait() int {
	j.t.Helper()
	for j.stdout.Scan() {
		j.lines = append(j.lines, j.stdout.Text())
	}
	_ = j.launcher.Wait() // the status tells
	if j.ctx.Err() != nil {
		j.t.Fatalf("the job hung, after printing %q\n%s%s", j.lines, &j.stderr, j.stacks())
	}
	slices.Sort(j.lines)
	return j.launcher.ProcessState.ExitCode()
}

// succeeds expects those lines, in any order, and no word from Sluice but what matches one of the notices.
func (j *job) succeeds(lines []string, notices ...string) {
	j.t.Helper()
	if status := j.wait(); status != 0 || !slices.Equal(j.lines, slices.Sorted(slices.Values(lines))) {
		j.t.Fatalf("got status %d and %q, want 0 and %q\n%s", status, j.lines, lines, &j.stderr)
	}
	if notices == nil && strings.Contains(j.stderr.String(), "sluice:") {
		j.t.Errorf("the job complained:\n%s", &j.stderr)
	}
	j.says(notices)
}

// fails expects a status other than 0, which it returns, and a match on standard error for each pattern.
func (j *job) fails(patterns ...string) int {
	j.t.Helper()
	status := j.wait()
	if status == 0 {
		j.t.Errorf("the job succeeded, and printed %q", j.lines)
	}
	j.says(patterns)
	return status
}

func (j *job) says(patterns []string) {
	j.t.Helper()
	j.t.Logf("standard error:\n%s", &j.stderr)
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(j.stderr.String()) {
			j.t.Errorf("nothing on standard error matches %q", pattern)
		}
	}
}

// placed returns what the test programs print when each rank is on the host given for it.
func placed(hosts ...int) (lines []string) {
	count := map[int]int{}
	for _, host := range hosts {
		count[host]++
	}
	for rank, host := range hosts {
		lines = append(lines, fmt.Sprintf("rank %d on host%d with %d", rank, host, count[host]))
	}
	return lines
}
