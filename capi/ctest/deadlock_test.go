//go:build ctest

package ctest

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestDeadlock(t *testing.T) {
	t.Parallel()
	program := abis[0].compile(t, "testdata/stuck.c")
	for _, c := range []struct {
		thread, setting string
		goesOn          bool // after a warning
	}{
		{"none", "SLUICE_TRANSPORTS=shm", false}, {"none", "SLUICE_TRANSPORTS=tcp", false}, {"funneled", "SLUICE_TRANSPORTS=shm", false},
		{"single", "SLUICE_TRANSPORTS=tcp", true}, {"sender", "SLUICE_DEADLOCK=warn", true}, {"sender", "SLUICE_DEADLOCK=end", false},
	} {
		t.Run(c.thread+"/"+c.setting, func(t *testing.T) {
			t.Parallel()
			page := filepath.Join(t.TempDir(), "job.html")
			job := exec.CommandContext(t.Context(), filepath.Join(built, "sluice"), "run", "-n", "2", "--timeout", "60s", "--report", page,
				c.setting, program, c.thread)
			input, _ := job.StdinPipe()
			stderr, _ := job.StderrPipe()
			if err := job.Start(); err != nil {
				t.Fatal(err)
			}
			var said string
			for lines := bufio.NewScanner(stderr); lines.Scan(); {
				if said += lines.Text() + "\n"; strings.Contains(lines.Text(), "The job goes on, because") {
					_ = input.Close()
				}
			}
			_ = job.Wait()
			goesOn := c.goesOn
			if status := job.ProcessState.ExitCode(); goesOn && status != 0 || !goesOn && status != 1 || goesOn != strings.Contains(said, "warning") {
				t.Errorf("the status is %d:\n%s", status, said)
			}
			for _, line := range []string{
				"deadlock: ranks 0, 1 wait for each other\n  cycle: 0 -> 1 -> 0",
				"rank 1: MPI_Recv, receiving from rank 0 with tag 7 on MPI_COMM_WORLD",
				"rank 0 holds a message of 4 bytes from rank 1 with tag 8 on MPI_COMM_WORLD, but waits for tag 7",
			} {
				if strings.Count(said, line) != 1 {
					t.Errorf("want %q once in:\n%s", line, said)
				}
			}
			if html, err := os.ReadFile(page); err != nil || goesOn == strings.Contains(string(html), "but waits for tag 7") {
				t.Errorf("%v: the report is wrong about the deadlock", err)
			}
		})
	}
}

// TestThreadsAndCycles checks, for each kind of other thread, whether waiting for each other counts as a cycle.
func TestThreadsAndCycles(t *testing.T) {
	t.Parallel()
	program := abis[0].compile(t, "testdata/other_threads.c")
	unsafe := []string{"alone", "single", "funneled", "idle", "checkpoint", "joined"}
	var running sync.WaitGroup // they mostly sleep
	defer running.Wait()
	for _, mode := range slices.Concat(unsafe, []string{"listener", "undeclared", "newcomer", "session", "alarm"}) {
		running.Go(func() {
			t.Run(mode, func(t *testing.T) {
				output, status := launch(t, "2", program, mode)
				warned := strings.Count(output, "cycle of blocked sends") == 1 && strings.Contains(output, "ok\n")
				if status != 0 || slices.Contains(unsafe, mode) && !warned || !slices.Contains(unsafe, mode) && output != "ok\n" {
					t.Errorf("status %d:\n%s", status, output)
				}
			})
		})
	}
}
