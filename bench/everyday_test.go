//go:build probes

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// On three ranks, a rank's two neighbours differ.
func TestEveryEverydayPatternPassesItsChecks(t *testing.T) {
	race := exec.CommandContext(t.Context(), "go", "run", "./bench/race", "--with", "c", "--rounds", "1", "-n", "3", "--timeout", "5m", "everyday", "1")
	race.Dir = ".."
	output, err := race.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	sources, _ := filepath.Glob("everyday/*.h")
	if len(sources) == 0 {
		t.Fatal("there are no patterns")
	}
	for _, path := range sources {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, pattern := range figures(regexp.MustCompile(`MEASURE\((\w+)\)`), source) {
			if !regexp.MustCompile(`(?m)^` + pattern + `_ns +\d`).Match(output) {
				t.Errorf("%s has no figure in:\n%s", pattern, output)
			}
		}
	}
}
