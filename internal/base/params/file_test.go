package params

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/fault"
)

// loadText loads a parameter file with the given text, under environ.
func loadText(t testing.TB, text string, environ ...string) (*Loaded, error) {
	path := filepath.Join(t.TempDir(), "p.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(append(environ, "SLUICE_PARAMFILE="+path), nil)
}

var sameFiles = []string{
	"# sluice-paramfile 1\nSLUICE_BUDGET=2MiB\nSLUICE_COPY=staging\n",
	"\ufeffSLUICE_BUDGET=2MiB\r\n\r\nSLUICE_COPY=staging",
	"SLUICE_BUDGET=2MiB\rSLUICE_COPY=staging\r",
	"  sluice_budget\t=\u00a02 mb\u00a0# enough\nSluice_Copy = Staging \nSLUICE_SPIN= # unset\n",
	"export SLUICE_BUDGET=\"2 MiB\" # enough\nexport SLUICE_COPY='staging'\n",
	"SLUICE_BUDGET=2MiB\nSLUICE_COPY=staging\nSLUICE_BUDGET=2048KiB\n",
	"-x SLUICE_BUDGET=2MiB -x PATH -x SLUICE_COPY=staging\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range sameFiles {
		l, err := loadText(t, text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		want := Default()
		want.Budget, want.Copy, want.Paramfile = 2*MiB, "staging", l.Settings.Paramfile
		if l.Settings != want || l.Warnings != nil {
			t.Errorf("%q: got %+v and %q", text, l.Settings, l.Warnings)
		}
	}
}

var badFiles = map[string]string{
	"\n\nSLUICE_LANES=99":                     `p.conf:3: invalid setting: SLUICE_LANES="99": too large; allowed: a whole number from 0 to 64`,
	"SLUICE_EAGER_LIMT=0":                     "p.conf:1: invalid setting: SLUICE_EAGER_LIMT is not a setting; the nearest is SLUICE_EAGER_LIMIT",
	"eager_limit=0":                           "the nearest is SLUICE_EAGER_LIMIT",
	"SLIUCE_SPIN=0":                           "the nearest is SLUICE_SPIN",
	"SLUICE_SPIN 0":                           "p.conf:1: invalid setting: \"SLUICE_SPIN 0\" is not of the form",
	"SLUICE_SPIN=0\nSLUICE_SPIN=1ms":          "p.conf:2: invalid setting: SLUICE_SPIN is 1ms here, and 0 at ",
	"SLUICE_COPY=\"auto":                      "do not enclose",
	"SLUICE_LANES=1 SLUICE_SPIN=0":            "not a whole number",
	"# Sluice-Paramfile 2\nSLUICE_FUTURE=1":   `p.conf:1: invalid setting: the file is of format "2"`,
	"\xff\xfeS\x00L\x00":                      "not UTF-8",
	"SLUICE_PARAMFILE=other":                  "cannot name another",
	"--mca btl":                               "p.conf:1:",
	"SLUICE_BUDGET=2MiB\nSLUICE_BUDGET_MAX=1": "p.conf:2:",
}

func TestBadFilesAreExplained(t *testing.T) {
	for text, want := range badFiles {
		if _, err := loadText(t, text); !errors.Is(err, fault.Setting) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	for path, want := range map[string]string{"/dev/zero": "longer than the limit", "absent": "no such file", ".": "is a directory"} {
		if _, err := Load(nil, []string{"SLUICE_PARAMFILE=" + path}); !errors.Is(err, fault.Setting) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestPrecedence(t *testing.T) {
	file, err := loadText(t, "SLUICE_LANES=1\nSLUICE_BUDGET=1MiB\nSLUICE_COPY=attach\nSLUICE_SPIN=0")
	if err != nil {
		t.Fatal(err)
	}
	path := file.Settings.Paramfile
	environ := []string{"SLUICE_PARAMFILE=absent", "SLUICE_LANES=2", "SLUICE_BUDGET=2MiB", "SLUICE_SPIN=1s"}
	l, err := Load(environ, []string{"SLUICE_PARAMFILE=" + path, "SLUICE_LANES=3", "SLUICE_SPIN="})
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"SLUICE_LANES": "3 command line", "SLUICE_BUDGET": "2MiB environment", "SLUICE_COPY": "attach " + path + ":3",
		"SLUICE_SPIN": "0s " + path + ":4", "SLUICE_CHECK": "0 default",
	} {
		if d, _ := Lookup(name); d.Spell(&l.Settings)+" "+l.Origin(name) != want {
			t.Errorf("%s is %s from %s, want %s", name, d.Spell(&l.Settings), l.Origin(name), want)
		}
	}
}

// FuzzFile checks that a file is either refused with its line, or gives settings that reach the ranks unchanged.
func FuzzFile(f *testing.F) {
	for _, text := range append(sameFiles, "btl_sm_eager_limit = 4096\n--mca btl ^tcp -x A=b") {
		f.Add(text)
	}
	for text := range badFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := loadText(t, text)
		if err != nil {
			if !errors.Is(err, fault.Setting) || len(text) <= longestFile && !strings.Contains(err.Error(), "p.conf:") {
				t.Fatalf("an error without its class or line: %v", err)
			}
			return
		}
		handed := l.Handover()
		if slices.ContainsFunc(handed, func(entry string) bool { return strings.Contains(entry, "\x00") }) {
			t.Fatalf("%q cannot be an environment", handed)
		}
		rank, err := Load(handed, nil)
		if l.Settings.Paramfile = ""; err != nil || rank.Settings != l.Settings || rank.Warnings != nil {
			t.Fatalf("%q gives a rank %+v, %v; want %+v", handed, rank, err, l.Settings)
		}
	})
}
