//go:build ctest

package ctest

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestSignalsBelongToTheProgram(t *testing.T) {
	program, lib := abis[0].compile(t, "testdata/signals.c"), filepath.Join(built, "lib")
	loader, library := filepath.Join(t.TempDir(), "loader"), filepath.Join(t.TempDir(), "library.so")
	mustRun(t, "cc", "testdata/loader.c", "-o", loader, "-ldl")
	mustRun(t, "cc", "-shared", "-fPIC", "-DMPI_ABI", "-I", filepath.Join(built, "include"), "testdata/signals.c", "-o", library,
		filepath.Join(lib, "libmpi_abi.so.1"), "-Wl,-rpath,"+lib, "-pthread", "-lm")
	for _, scenario := range strings.Fields("deep profiled threads defaults handlers waited blocked faults file-faults small-stacks contexts traps") {
		for route, command := range map[string][]string{"linked": {program, scenario}, "loaded": {loader, library, scenario}} {
			t.Run(scenario+"/"+route, func(t *testing.T) {
				if output, status := launch(t, "2", command...); status != 0 || output != "ok\n" {
					t.Errorf("status %d:\n%s", status, output)
				}
			})
		}
	}
	if output := mustRun(t, loader, library, "deep"); output != "ok\n" {
		t.Errorf("with no launcher:\n%s", output)
	}
}

func TestEndingInASignalHandler(t *testing.T) {
	program := abis[0].compile(t, "testdata/handler_endings.c")
	const aborted = "aborted with code 59: MPI_Abort was called with code 59\n"
	for _, c := range []struct {
		arguments, transport string
		status               int
		says                 string // if empty, every rank finalizes
	}{
		{"abort recv", "shm", 59, aborted},
		{"abort reduce", "tcp", 59, aborted},
		{"abort garbage", "shm", 59, aborted},
		{"abort malloc", "shm", 59, aborted},
		{"abort wild late", "shm", 59, aborted},
		{"exit recv poll garbage callback", "shm", 0, ""},
		{"exit malloc", "shm", 0, ""},
		{"exit malloc", "tcp", 0, ""},
		{"exit reduce", "tcp", 0, ""},
		{"exit recv compute finalize late", "shm", 0, ""},
		{"exit compute recv finalize late", "tcp", 0, ""},
		{"exit finalizing finalizing finalizing late", "shm", 0, ""},
		{"finalize poll compute", "shm", 0, ""},
		{"session recv compute", "shm", 0, ""},
		{"fail recv compute", "shm", 7, ""},
		{"barrier recv", "shm", -1, "MPI_Barrier was called in a signal handler that interrupted another MPI call"},
	} {
		t.Run(c.arguments+"/"+c.transport, func(t *testing.T) {
			t.Parallel()
			const ranks = 4
			command := append([]string{"SLUICE_TRANSPORTS=" + c.transport, program}, strings.Fields(c.arguments)...)
			output, status := launch(t, strconv.Itoa(ranks), command...)
			if status != c.status && (c.status >= 0 || status == 0) {
				t.Errorf("the status is %d, want %d:\n%s", status, c.status, output)
			}
			if c.says == "" && strings.Count(output, "finalized\n") != ranks || c.says != "" && !isOneLineWith(output, c.says) {
				t.Errorf("the job printed:\n%s", output)
			}
		})
	}
	t.Run("with a report", func(t *testing.T) {
		page := filepath.Join(t.TempDir(), "job.json")
		output, status := launch(t, "2", "--report", page, program, "abort", "recv", "late")
		if saved, _ := os.ReadFile(page); status != 59 || !strings.Contains(string(saved), "MPI_Abort") {
			t.Errorf("status %d:\n%s\n%s", status, output, saved)
		}
	})
}

// A program may install its handler of SIGSEGV over the library's, and pass faults on to that.
func TestAChainedFaultEndsTheJob(t *testing.T) {
	program := abis[0].compile(t, "testdata/chained_faults.c")
	for arguments, says := range map[string]string{
		"call buffer": "invalid buffer", "call own": "SIGSEGV", "raise buffer": "SIGSEGV", "raise own": "SIGSEGV",
	} {
		output, status := launch(t, "1", "sh", "-c", `ulimit -c 0; exec "$0" `+arguments, program)
		if rest, caught := strings.CutPrefix(output, "caught\n"); status == 0 || !caught || !isOneLineWith(rest, says) {
			t.Errorf("%s: status %d:\n%s", arguments, status, output)
		}
	}
}

func isOneLineWith(output, words string) bool {
	return strings.Count(output, "\n") == 1 && strings.Contains(output, words)
}

func TestLifetime(t *testing.T) {
	program := abis[0].compile(t, "testdata/lifetime.c")
	for _, scenario := range strings.Fields("main-ends-first worker-ends-last finalize-at-exit sessions abrupt abrupt-sessions no-files") {
		t.Run(scenario, func(t *testing.T) {
			if output, status := launch(t, "3", program, scenario); status != 0 || output != "ok\n" {
				t.Errorf("status %d:\n%s", status, output)
			}
			if output := mustRun(t, program, scenario); output != "ok\n" {
				t.Errorf("with no launcher:\n%s", output)
			}
		})
	}
	if output, status := launch(t, "3", "SLUICE_TRANSPORTS=tcp", program, "sessions"); status != 0 || output != "ok\n" {
		t.Errorf("sessions over TCP: status %d:\n%s", status, output)
	}
	for scenario, says := range map[string]string{"no-threads": "ulimit -u", "no-memory": "ulimit -v", "quit": "SIGQUIT"} {
		t.Run(scenario, func(t *testing.T) {
			output, status := launch(t, "1", "sh", "-c", `ulimit -c 0; exec "$@"`, "sh", program, scenario)
			for line := range strings.Lines(output) {
				if !strings.HasPrefix(line, "sluice: ") {
					t.Errorf("a line is not the library's: %q", line)
				}
			}
			if status == 0 || !strings.Contains(output, says) {
				t.Errorf("status %d; want %q in:\n%s", status, says, output)
			}
		})
	}
}
