package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTheManualHasEveryBlock(t *testing.T) {
	if err := manualIn("../../docs").check(); err != nil {
		t.Error(err)
	}
}

// A row whose probe lacks its figure would otherwise show only minutes into a run.
func TestEveryRowNamesAFigureOfItsProbe(t *testing.T) {
	size := regexp.MustCompile(`_\d+$`)
	for _, p := range parts {
		for _, h := range p.heats {
			for _, r := range h.rows {
				source := read(t, filepath.Join("../..", cSource(strings.Fields(h.command)[0])))
				if r.figure != wallTime && !strings.Contains(source, `"`+size.ReplaceAllString(r.figure, "_%ld")+`"`) {
					t.Errorf("%s does not print %s", h.command, r.figure)
				}
			}
		}
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func TestAPartRewritesOnlyItsOwnBlocks(t *testing.T) {
	page := func(machine, memory string) string {
		return "Prose.\n<!-- race: machine -->\n" + machine + "<!-- end -->\n<!-- race: tcp -->\nOther figures.\n<!-- end -->\n" +
			"<!-- race: memory -->\n" + memory + "<!-- end -->\nMore prose.\n"
	}
	m := manualIn(filepath.Join(t.TempDir(), `it's "a" folder`))
	write(t, m.performance, page("", "Old figures.\n"))
	write(t, m.readme, page("An old machine.\n", ""))
	h := heat{command: "flood", ranks: 2, rows: []row{peak}, chart: chart{"rate.svg", "Rate", "MB/s", "rate_"}}
	outcomes := []outcome{ran(h, "c", "peak_growth_mib 11, rate_8 1, rate_64 5", "intel", "peak_growth_mib 84, rate_8 2, rate_64 3")}
	for range 2 {
		if err := m.record(partNamed("memory"), outcomes, "A machine.\n"); err != nil {
			t.Fatal(err)
		}
		wantText(t, read(t, m.performance), page("\nA machine.\n\n", "\n"+probeTable(outcomes)+"\n"))
		wantText(t, read(t, m.readme),
			page("\nA machine.\n\n", "\nA flood of messages between 2 ranks in C takes 11 MiB, against 84 MiB on the best other library.\n\n"))
	}
	if drawn := read(t, filepath.Join(m.folder, "rate.svg")); !strings.Contains(drawn, "Intel MPI") {
		t.Errorf("the chart lacks a curve:\n%s", drawn)
	}
}

func TestABrokenBlockLeavesThePageAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "page.md")
	for _, page := range []string{"<!-- end -->\n", "<!-- race: a -->\n", "<!-- race: a -->\nProse.\n<!-- race: b -->\n<!-- end -->\n"} {
		write(t, path, page)
		if err := fill(path, "a", "Figures.\n"); err == nil || read(t, path) != page {
			t.Errorf("%q became %q, with %v", page, read(t, path), err)
		}
	}
}
