package main

import (
	"go/format"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/capi/internal/table"
)

func loaded(t *testing.T) *model {
	t.Helper()
	m, err := load("../face")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestGlueParses(t *testing.T) {
	if _, err := format.Source([]byte(loaded(t).glue())); err != nil {
		t.Error(err)
	}
}

// A misspelt function would leave its call unsupported, with no other sign.
func TestEveryExportedFunctionServesARow(t *testing.T) {
	m := loaded(t)
	rows := map[string]bool{"Load": true, "LeaveAtExit": true, "ThreadAttached": true}
	for _, row := range m.rows {
		rows[goName(row.Server)] = true
		if row.Has("direct") {
			rows[directName(row)] = true
			if !m.served(row) {
				t.Errorf("%s has no function for the calls that %s declines", row.Name, directName(row))
			}
		}
	}
	for name := range m.written {
		if name[0] <= 'Z' && !rows[name] {
			t.Errorf("face.%s serves no row of the table", name)
		}
	}
}

// The face looks constants up by name, so the compiler cannot check them.
func TestFaceNamesOnlyWhatTheTableHas(t *testing.T) {
	known := map[string]bool{}
	for _, abi := range []table.ABI{table.MPICH, table.Standard} {
		for c := range table.Constants(abi) {
			known[c.Name] = true
		}
	}
	sources, err := filepath.Glob("../face/*.go")
	if err != nil {
		t.Fatal(err)
	}
	literal := regexp.MustCompile(`"(MPI[A-Z]?_[A-Z0-9_]*[A-Z0-9])"`)
	for _, source := range sources {
		text, err := os.ReadFile(source)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range literal.FindAllStringSubmatch(string(text), -1) {
			if !known[match[1]] {
				t.Errorf("%s names %s, which is not in constants.txt", source, match[1])
			}
		}
	}
}

func TestPageIsCurrent(t *testing.T) {
	page, err := os.ReadFile("../../../docs/c-support.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(page) != loaded(t).page() {
		t.Error("run: go run ./capi/internal/gen -page docs/c-support.md")
	}
}

// In fixed form, a statement must lie between columns 7 and 72.
func TestFortranHeaderSuitsBothForms(t *testing.T) {
	for line := range strings.Lines(loaded(t).fortran("mpif.h")) {
		if line[0] != '!' && (!strings.HasPrefix(line, "      ") || len(line) > 73) {
			t.Errorf("%q is not valid in fixed form", line)
		}
	}
}
