//go:build ctest && mpich

package ctest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Hydra closes the socket of a rank that finalizes, and kills the job if one closes it without that.
func TestEndingsUnderHydra(t *testing.T) {
	hydra := filepath.Join(os.Getenv("MPICH_PREFIX"), "bin/mpiexec.hydra")
	lifetime, endings := abis[0].compile(t, "testdata/lifetime.c"), abis[0].compile(t, "testdata/handler_endings.c")
	for _, c := range []struct {
		program, arguments, says string
		status                   int
	}{
		{lifetime, "sessions", "ok\n", 0},
		{lifetime, "abrupt", "ok\n", 0},
		{lifetime, "abrupt-sessions", "ok\n", 0},
		{lifetime, "pipe", "ok\n", 0},
		{endings, "exit recv compute finalize", strings.Repeat("finalized\n", 3), 0},
		{endings, "linger recv", strings.Repeat("finalized\n", 3), 0},
		{endings, "abort recv late late", "", 59},
	} {
		t.Run(c.arguments, func(t *testing.T) {
			job := exec.CommandContext(t.Context(), hydra, append([]string{"-n", "3", c.program}, strings.Fields(c.arguments)...)...)
			job.Env = append(os.Environ(), "MPIEXEC_TIMEOUT=30", "SLUICE_TRANSPORTS=tcp")
			output, err := job.CombinedOutput()
			if job.ProcessState.ExitCode() != c.status || c.status == 0 && string(output) != c.says {
				t.Errorf("%v:\n%s", err, output)
			}
		})
	}
}
