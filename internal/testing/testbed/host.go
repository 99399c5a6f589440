//go:build linux

package testbed

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// TempDir is TMPDIR on every host. Each has its own, and its own /run and /dev/shm; other files are shared.
	TempDir = "/run/tmp"

	outerProc = "/run/outer-proc" // the machine's /proc, through which one host finds another's namespaces
)

// bootScript is a host's first process. With SIGCHLD ignored, the kernel reaps the orphans that it adopts.
const bootScript = `set -e
mount --make-rprivate /
mount -t tmpfs -o mode=755 tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir ` + TempDir + ` ` + outerProc + `
mount --rbind /proc ` + outerProc + `
mount -t proc proc /proc
mount -t sysfs sysfs /sys
for file in hosts passwd shadow; do mount --bind "$2/etc/$file" /etc/$file; done
echo "$1" >/proc/sys/kernel/hostname
echo booted >&2
exec env --ignore-signal=CHLD cat`

// A Host is one machine of a Bed. Its interface is eth0.
type Host struct {
	Name       string
	IPv4, IPv6 netip.Addr // zero if the bed leaves that family out

	bed     *Bed
	index   int
	init    *exec.Cmd
	power   io.Closer // init's standard input
	daemons sync.WaitGroup
}

func (h *Host) addresses() []netip.Addr {
	return slices.DeleteFunc([]netip.Addr{h.IPv4, h.IPv6}, func(a netip.Addr) bool { return !a.IsValid() })
}

func (h *Host) pid() string { return strconv.Itoa(h.init.Process.Pid) }

func (h *Host) boot() (err error) {
	h.init = exec.Command("sh", "-c", bootScript, "init", h.Name, h.bed.dir)
	h.init.SysProcAttr = &syscall.SysProcAttr{
		Setsid: true,
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWNS |
			syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
	}
	if h.power, err = h.init.StdinPipe(); err != nil {
		return err
	}
	return h.startDaemon("init", h.init, "booted")
}

func (h *Host) halt() {
	if h.power != nil {
		_ = h.power.Close() // it fails only if init has already ended
	}
	h.daemons.Wait()
}

// startDaemon returns once the daemon has written ready to standard error. The rest goes to a log; see Bed.Logs.
func (h *Host) startDaemon(name string, daemon *exec.Cmd, ready string) error {
	log, err := os.Create(h.bed.path(h.Name + "-" + name + ".log"))
	if err != nil {
		return err
	}
	stderr, err := daemon.StderrPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		_ = log.Close()
		return fmt.Errorf("starting %s on %s: %w", name, h.Name, err)
	}
	var said bytes.Buffer
	lines, up := bufio.NewScanner(io.TeeReader(stderr, io.MultiWriter(log, &said))), false
	for !up && lines.Scan() {
		up = strings.Contains(lines.Text(), ready)
	}
	h.daemons.Go(func() {
		_, _ = io.Copy(log, stderr)
		_ = log.Close()
		_ = daemon.Wait() // it ends by being killed
	})
	if !up {
		return fmt.Errorf("%s on %s did not start:\n%s", name, h.Name, &said)
	}
	return nil
}

// Logs returns what the daemons have written, to explain a failure.
func (b *Bed) Logs() string {
	var all strings.Builder
	paths, _ := filepath.Glob(b.path("*.log"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		fmt.Fprintf(&all, "== %s\n%s", filepath.Base(path), text)
	}
	return all.String()
}

// Command prepares a command to run on the host, in root's home, with a small environment to which the caller may add.
// Its process is nsenter, which passes on the exit status but no signals: find the real one with Processes.
func (h *Host) Command(ctx context.Context, command ...string) *exec.Cmd {
	home := h.bed.path("home")
	enter := []string{"--target", h.pid(), "--pid", "--net", "--mount", "--uts", "--ipc", "env", "--chdir", home}
	c := exec.CommandContext(ctx, "nsenter", append(enter, command...)...)
	c.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + TempDir}
	c.WaitDelay = time.Second // after ctx ends, the command itself lives until Close, and holds the pipes
	return c
}

// Run runs a command on the host, and returns its standard output.
func (h *Host) Run(command ...string) (string, error) {
	return output(h.Command(context.Background(), command...))
}

func output(c *exec.Cmd) (string, error) {
	var stderr strings.Builder
	c.Stderr = &stderr
	stdout, err := c.Output()
	if err != nil {
		err = fmt.Errorf("%q: %w\n%s", c.Args, err, &stderr)
	}
	return string(stdout), err
}

// A Process runs on a host. Its Pid is the one that the caller can signal, not the one that it sees itself.
type Process struct {
	Pid  int
	Args []string
}

// Processes lists what runs on the host, daemons included.
func (h *Host) Processes() []Process {
	// Containers on the host have pid namespaces of their own, but share this one.
	own, _ := os.Readlink("/proc/" + h.pid() + "/ns/uts")
	entries, _ := os.ReadDir("/proc")
	var found []Process
	for _, entry := range entries {
		dir := "/proc/" + entry.Name()
		pid, errPid := strconv.Atoi(entry.Name())
		if namespace, err := os.Readlink(dir + "/ns/uts"); errPid == nil && err == nil && namespace == own {
			found = append(found, Process{pid, readList(dir + "/cmdline")})
		}
	}
	return found
}

// readList returns one empty word for a process that is ending.
func readList(path string) []string {
	text, _ := os.ReadFile(path)
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}
