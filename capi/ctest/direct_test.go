//go:build ctest

package ctest

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// buildWithRig builds a copy of the library in which a Go file's DirectRig serves MPI_Type_get_extent. Its paths stay
// the same from run to run, so that Go's cache serves it.
func buildWithRig(t *testing.T, source string) (folder, output string, err error) {
	t.Helper()
	folder = built + "-rig"
	mustRun(t, "rm", "-rf", folder)
	mustRun(t, "cp", "-a", built, folder)
	for file, edit := range map[string]*strings.Replacer{
		"glue.go.txt":  strings.NewReplacer("face.DirectTypeGetExtent", "face.DirectRig"),
		"overlay.json": strings.NewReplacer("/glue.go.txt", "-rig/glue.go.txt", `"Replace":{`, `"Replace":{"capi/internal/face/rig.go":"capi/ctest/`+source+`",`),
	} {
		text, err := os.ReadFile(filepath.Join(folder, file))
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, file), []byte(edit.Replace(string(text))), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	mustRun(t, "rm", filepath.Join(folder, "lib/libsluice-core.so"))
	output, err = makeLibrary(folder)
	return folder, output, err
}

func TestDirectCallsUseTheRuntime(t *testing.T) {
	folder, output, err := buildWithRig(t, "testdata/rig/rig.go")
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	program := abis[0].compileWith(t, folder, "testdata/rig/rig.c")
	want := map[bool]string{true: "1", false: "0"}[direct]
	if output, status := launch(t, "1", program, want); status != 0 || output != "ok\n" {
		t.Errorf("status %d:\n%s", status, output)
	}
	const internal = `internal error in \S+face\.DirectRig\S*, line \d+: .*`
	for how, says := range map[string]string{
		"buffer": "invalid buffer: .* reaches 0x12340, which is not valid memory",
		"index":  internal + "(panicBounds|index out of range)",
		"nil":    internal + "nil pointer dereference",
		"panic":  internal + "(gopanic|broken)",
		"inside": internal + "index out of range",
	} {
		output, status := launch(t, "1", program, how)
		if rest, flushed := strings.CutPrefix(output, "buffered\n"); status == 0 || !flushed ||
			!regexp.MustCompile(`^sluice: .*MPI_Type_get_extent: `+says+`.*\n$`).MatchString(rest) {
			t.Errorf("%s: status %d:\n%s", how, status, output)
		}
	}
}

func TestAnOffenceFailsTheBuild(t *testing.T) {
	_, output, err := buildWithRig(t, "testdata/rig/offence.go")
	if refused := err != nil && strings.Contains(output, "map: runtime.mapassign"); refused != direct || !direct && err != nil {
		t.Errorf("direct calls: %t; the build gave %v:\n%s", direct, err, output)
	}
}

// Only amd64 lets a program trap its own instructions.
func TestASignalAtEachInstructionOfADirectCall(t *testing.T) {
	if !direct || *emulated || runtime.GOARCH != "amd64" {
		t.Skip("the test steps through a direct call on amd64")
	}
	if output, status := launch(t, "1", abis[0].compile(t, "testdata/stepping.c")); status != 0 || output != "ok\n" {
		t.Errorf("status %d:\n%s", status, output)
	}
}

// GOGC=1 keeps the collector running, and clobberfree spoils what it frees, so that a direct call that used it would show.
func TestMessagesInABusyProcess(t *testing.T) {
	program := abis[0].compile(t, "testdata/busy.c")
	for _, c := range [][2]string{{"threads", "shm"}, {"signals", "shm"}, {"signals", "tcp"}, {"fork", "shm"}, {"contexts", "shm"}, {"contexts", "tcp"}} {
		t.Run(c[0]+"/"+c[1], func(t *testing.T) {
			output, status := launch(t, "2", "--bind-to", "none", "GOGC=1", "GODEBUG=clobberfree=1", "SLUICE_TRANSPORTS="+c[1], program, c[0])
			if status != 0 || output != "ok\n" {
				t.Errorf("status %d:\n%s", status, output)
			}
		})
	}
}

func TestReuseWhileTheCollectorRuns(t *testing.T) {
	program := abis[0].compile(t, "testdata/reuse.c")
	if output, status := launch(t, "2", "--bind-to", "none", "GOGC=1", "GODEBUG=clobberfree=1", program); status != 0 || output != "ok\n" {
		t.Errorf("status %d:\n%s", status, output)
	}
}

func TestObjectsOutliveTheirHandles(t *testing.T) {
	program := abis[0].compile(t, "testdata/lifetimes.c")
	for _, kind := range []string{"layouts", "handlers"} {
		if output, status := launch(t, "1", "--bind-to", "none", "GOGC=1", "GODEBUG=clobberfree=1", program, kind); status != 0 || output != "ok\n" {
			t.Errorf("%s: status %d:\n%s", kind, status, output)
		}
	}
}
