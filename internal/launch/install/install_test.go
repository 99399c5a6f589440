package install

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestWrappersAddWhatEachStepNeeds(t *testing.T) {
	t.Setenv("MPICH_CC", "ccache gcc")
	const link = "-L/p/lib -Wl,-rpath -Wl,/p/lib -Wl,--enable-new-dtags -lmpi"
	for args, want := range map[string]string{
		"a.c -o a":               "ccache gcc -I/p/include a.c -o a " + link,
		"-cc=clang -c a_b.c":     "clang -I/p/include -c a_b.c",
		"-v":                     "ccache gcc -I/p/include -v",
		"-show":                  "ccache gcc -I/p/include " + link,
		"-show -mpi_abi":         "ccache gcc -I/p/include -DMPI_ABI " + link + "_abi",
		"-compile_info":          "ccache gcc -I/p/include",
		"--showme:link":          link,
		"-show-compile-info a.c": "-I/p/include",
	} {
		words, show, err := Tree("/p").Wrap(C, strings.Fields(args))
		if got := strings.Join(words, " "); err != nil || got != want || show != (strings.Contains(args, "show") || strings.Contains(args, "info")) {
			t.Errorf("mpicc %s: got %q, %v, %v; want %q", args, got, show, err, want)
		}
	}
}

func TestShownWordsSurviveAShell(t *testing.T) {
	words := []string{"-I/a b/include", `-DX="$HOME"`, "it's `true`; \\", "", "*"}
	got, err := exec.Command("sh", "-c", `printf '%s\n' `+Quote(words)).Output()
	if want := strings.Join(words, "\n") + "\n"; err != nil || string(got) != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

func TestTheAuditorIsUsedOnlyWhereTheSearchPathMayFail(t *testing.T) {
	tree := Tree(t.TempDir())
	if err := os.MkdirAll(tree.standIns()+"/libmpi.so.0", 0o700); err != nil {
		t.Fatal(err)
	}
	environ := []string{"LD_LIBRARY_PATH=/own:" + tree.standIns(), "GLIBC_TUNABLES=a=1"}
	path := []string{"LD_LIBRARY_PATH=" + tree.standIns() + ":/own"}
	audited := append(slices.Clone(path), "LD_AUDIT="+tree.auditor(), "GLIBC_TUNABLES="+tlsTunable+"="+tlsReserve+":a=1")
	for _, c := range []struct {
		program Linkage
		want    []string
	}{
		{Linkage{needed: []string{"libc.so.6", "libmpi.so.0"}}, path},
		{Linkage{needed: []string{"libmpi.so.0"}, rpath: true}, audited},
		{Linkage{needed: []string{"libc.so.6"}}, audited},
		{Linkage{}, audited},
	} {
		if got, err := tree.Redirect(c.program, environ); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q, %v; want %q", c.program, got, err, c.want)
		}
	}
	if _, err := Tree("/a:b").Redirect(Linkage{}, nil); err == nil {
		t.Error("a prefix with a colon is accepted")
	}
}
