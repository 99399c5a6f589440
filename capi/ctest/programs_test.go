//go:build ctest

package ctest

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

type abi struct{ name, define, library, header string }

var abis = []abi{
	{"mpich", "-UMPI_ABI", "libmpi.so.12", "mpi.h"},
	{"standard", "-DMPI_ABI", "libmpi_abi.so.1", "mpi_abi.h"},
}

var (
	emulated = flag.Bool("arm64", false, "build the library and the programs for arm64, and run them in qemu")
	otherGo  = flag.String("go", "", "build the core with this `toolchain`, such as go1.27.5")
	direct   = os.Getenv("DIRECT") != "no" // which capi.mk reads too
	compiler = "cc"

	// built holds the library and the launcher. It outlasts the run, so that make has little to do the next time.
	built string
)

const root = "../.."

func TestMain(m *testing.M) {
	flag.Parse()
	built = "build/capi"
	if *emulated {
		built, compiler = "build/capi-arm64", "aarch64-linux-gnu-gcc"
	}
	var err error
	if built, err = filepath.Abs(filepath.Join(root, built)); err != nil {
		log.Fatal(err)
	}
	if output, err := makeLibrary(built); err != nil {
		log.Fatalf("make: %v\n%s", err, output)
	}
	if output, err := exec.Command("go", "build", "-C", root, "-o", filepath.Join(built, "sluice"), "./cmd/sluice").CombinedOutput(); err != nil {
		log.Fatalf("go build: %v\n%s", err, output)
	}
	os.Exit(m.Run())
}

func makeLibrary(folder string) (string, error) {
	build := exec.Command("make", "-j2", "-C", root, "-f", "capi/capi.mk", "CAPI="+folder)
	if *emulated {
		build.Args = append(build.Args, "GOARCH=arm64", "CC="+compiler)
	}
	if *otherGo != "" { // the build's tools keep the usual Go, whose cache is warm
		build.Args = append(build.Args, "GO=GOTOOLCHAIN="+*otherGo+" go", "GO_FOR_BUILD=go")
	}
	output, err := build.CombinedOutput()
	return string(output), err
}

func mustRun(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func (a abi) compile(t *testing.T, source string) string {
	t.Helper()
	return a.compileWith(t, built, source)
}

func (a abi) compileWith(t *testing.T, folder, source string) string {
	t.Helper()
	program, lib := filepath.Join(t.TempDir(), "program"), filepath.Join(folder, "lib")
	mustRun(t, compiler, "-Wall", "-Werror", a.define, "-I", filepath.Join(folder, "include"), source, "-o", program,
		filepath.Join(lib, a.library), "-Wl,-rpath,"+lib, "-pthread", "-lm")
	if !*emulated {
		return program
	}
	script := "#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu " + program + ` "$@"`
	if err := os.WriteFile(program+".sh", []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return program + ".sh"
}

func launch(t *testing.T, ranks string, command ...string) (output string, status int) {
	t.Helper()
	args := append([]string{"run", "-n", ranks, "--timeout", "60s"}, command...)
	combined, err := exec.CommandContext(t.Context(), filepath.Join(built, "sluice"), args...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(combined), exit.ExitCode()
	} else if err != nil {
		t.Fatal(err)
	}
	return string(combined), 0
}

// TestPrograms runs each program whose first line gives a number of ranks. It passes by printing "ok" alone.
func TestPrograms(t *testing.T) {
	sources, err := filepath.Glob("testdata/*.c")
	if err != nil {
		t.Fatal(err)
	}
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		ranks := regexp.MustCompile(`^/\* ranks: (\d+)`).FindSubmatch(text)
		if ranks == nil {
			continue
		}
		for _, a := range abis {
			t.Run(strings.TrimSuffix(filepath.Base(source), ".c")+"/"+a.name, func(t *testing.T) {
				if output, status := launch(t, string(ranks[1]), a.compile(t, source)); status != 0 || output != "ok\n" {
					t.Errorf("status %d:\n%s", status, output)
				}
			})
		}
	}
}

// TestEndings checks what a user sees of a job that fails.
func TestEndings(t *testing.T) {
	for _, a := range abis {
		program := a.compile(t, "testdata/endings.c")
		for _, ending := range []struct {
			how, says string
			status    int // 0 for any failure
		}{
			{"rank", "MPI_Send: argument dest: invalid rank", 6},
			{"count", "MPI_Recv: argument count: invalid count: it is -1", 2},
			{"handle", "MPI_Barrier: argument comm: invalid communicator", 5},
			{"null", "MPI_Send: argument buf: invalid buffer", 1},
			{"wild", "is not valid memory", 1},
			{"pack", "MPI_Pack: invalid buffer: an argument or a pending buffer reaches 0x123", 1},
			{"early", "MPI_Barrier: error of no other class: MPI has not started", 0},
			{"setting", "SLUICE_BUDGET", 0},
			{"late", "MPI_Barrier: called after Finalize", 0},
			{"truncate", "message truncated", 0},
			{"window", "MPI_Put: access outside the window: displacement 3, in units of 4 bytes, reaches bytes 12 to 19 of rank 0, which has 16", 0},
			{"abort", "MPI_Abort", 42},
			{"crash", "segmentation", 128 + 11},
		} {
			t.Run(ending.how+"/"+a.name, func(t *testing.T) {
				output, status := launch(t, "2", program, ending.how)
				if status == 0 || ending.status != 0 && status != ending.status {
					t.Errorf("the status is %d, want %d", status, ending.status)
				}
				if !strings.Contains(strings.ToLower(output), strings.ToLower(ending.says)) || strings.Contains(output, "goroutine") {
					t.Errorf("want %q and no Go stack in:\n%s", ending.says, output)
				}
				if ending.how != "crash" && !strings.Contains(output, "buffered") {
					t.Errorf("the program's buffered output was lost:\n%s", output)
				}
			})
		}
	}
}

func TestHeadersAreStrictCAndCXX(t *testing.T) {
	for _, a := range abis {
		for _, language := range [][2]string{{"c", "-std=c99"}, {"c++", "-std=c++98"}, {"c++", "-std=c++20"}} {
			mustRun(t, "cc", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Wno-long-long", "-Werror",
				"-x", language[0], language[1], filepath.Join(built, "include", a.header))
		}
	}
}
