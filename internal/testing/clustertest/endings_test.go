//go:build cluster && linux

package clustertest

import (
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

// Each launcher has its own way to be left by a signal handler, and to be joined again after Finalize.
func TestACProgramsEndingsUnderEveryLauncher(t *testing.T) {
	t.Parallel()
	compile := func(name string) string {
		program := filepath.Join(prefix, name)
		build := exec.Command(prefix+"/bin/mpicc", "-pthread", "../../../capi/ctest/testdata/"+name+".c", "-o", program)
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, output)
		}
		return program
	}
	lifetime, endings := compile("lifetime"), compile("handler_endings")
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
