// Package directsafe lets a package's tests prove that its functions may run in a direct call from C.
package directsafe

import (
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/tools/directcheck/callgraph"
)

// Check walks the running test's own machine code, from the functions whose names match the regular expression.
// A function that is unused, or inlined everywhere, is not there: call it from one that is marked go:noinline.
func Check(t *testing.T, roots string) {
	t.Helper()
	if info, _ := debug.ReadBuildInfo(); runtime.GOOS != "linux" || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("direct calls are made only on Linux, and never under the race detector")
	}
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	report, err := callgraph.Check(binary, callgraph.Project(roots))
	if err != nil {
		t.Fatal(err)
	}
	for _, offence := range report.Offences {
		t.Error(offence)
	}
}
