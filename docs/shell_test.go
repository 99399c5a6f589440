package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A step is one command of a shell block, with what the page shows beneath it.
type step struct{ command, shown string }

func (b block) steps() (steps []step) {
	for line := range strings.Lines(b.body) {
		if command, prompted := strings.CutPrefix(line, "$ "); prompted || b.language == "sh" || steps == nil {
			steps = append(steps, step{command: command})
		} else {
			steps[len(steps)-1].shown += line
		}
	}
	return steps
}

// follow saves a page's files in a folder, and runs its commands in one shell. Each block starts in that folder.
func (u user) follow(t *testing.T, p page, folder string, ci bool) {
	outputs := t.TempDir()
	script := "set -e\ntop=$PWD\n"
	type shown struct{ place, file, text string }
	var expected []shown
	for _, b := range p.blocks {
		if b.file != "" {
			save(t, filepath.Join(folder, b.file), b.body)
		}
		if !b.isShell() || b.skip != "" || b.ci && !ci {
			continue
		}
		script += "cd \"$top\"\n"
		for _, s := range b.steps() {
			command := strings.ReplaceAll(s.command, "/path/to/sluice", `"$1"`)
			if b.language == "console" {
				file := filepath.Join(outputs, fmt.Sprint(len(expected)))
				command = fmt.Sprintf("{ %s} >%q 2>&1 || { cat %[2]q; false; }\n", command, file)
				expected = append(expected, shown{b.place, file, s.shown})
			}
			script += fmt.Sprintf("echo '%s: %s'\n%s", b.place, strings.ReplaceAll(strings.TrimSpace(s.command), "'", `'\''`), command)
		}
	}
	if output, err := u.try(t, folder, "bash", "-c", script, "bash", u.clone); err != nil {
		t.Fatalf("the last command failed: %v\n%s", err, output)
	}
	for _, e := range expected {
		got, err := os.ReadFile(e.file)
		check(t, err)
		compare(t, e.place, string(got), e.text)
	}
}
