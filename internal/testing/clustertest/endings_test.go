//go:build cluster && linux

package clustertest

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func compile(t *testing.T, name string, arguments ...string) string {
	t.Helper()
	program := filepath.Join(prefix, name)
	build := exec.Command(prefix+"/bin/mpicc", append(arguments, "-pthread", "-o", program)...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return program
}

// Each launcher has its own way to be left by a signal handler, and to be joined again after Finalize.
func TestACProgramsEndingsUnderEveryLauncher(t *testing.T) {
	t.Parallel()
	lifetime := compile(t, "lifetime", "../../../capi/ctest/testdata/lifetime.c")
	endings := compile(t, "handler_endings", "../../../capi/ctest/testdata/handler_endings.c")
	finalized := slices.Repeat([]string{"finalized"}, 4)
	for name, launcher := range launchers(t) {
		if name == "allocation" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, twoHosts)
			c.start(launcher, lifetime, "sessions").succeeds([]string{"ok"})
			c.start(launcher, lifetime, "abrupt").succeeds([]string{"ok"})
			c.start(launcher, endings, "exit", "recv").succeeds(finalized)
			if name != "srun-pmix" {
				c.start(launcher, endings, "exit", "compute", "recv", "finalize", "late").succeeds(finalized)
			}
			c.start(launcher, endings, "abort", "recv").fails("aborted with code 59")
			c.expectNoSurvivors()
		})
	}
}

// Whether a server miscounts the fences after a hang-up depends on its threads, so the program looks for the hang-up.
func TestNoRankJoinsAgainAfterItHasHungUpOnPMIx(t *testing.T) {
	t.Parallel()
	linked := compile(t, "hangup-linked", "testdata/hangup.c", "-DLINKED")
	unlinked := compile(t, "hangup-unlinked", "testdata/hangup.c")
	for _, name := range []string{"mpirun", "srun-pmix"} {
		t.Run(name, func(t *testing.T) {
			c, launcher := newCluster(t, twoHosts), launchers(t)[name]
			for _, ending := range []string{"session", "return", "_exit", "quick_exit", "pthread_exit", "fork"} {
				c.start(launcher, linked, ending).succeeds(slices.Repeat([]string{"hung up"}, 4))
			}
			c.start(launcher, unlinked, "exec").succeeds(slices.Repeat([]string{"hung up"}, 4))
			c.start(launcher, unlinked, "session").fails("start the first session before MPI_Finalize")
		})
	}
}
