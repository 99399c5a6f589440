package params

import (
	"flag"
	"os"
	"strings"
	"testing"
	"text/template"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

func TestManualIsCurrent(t *testing.T) {
	const path = "../../../docs/settings.md"
	var manual strings.Builder
	page := template.Must(template.New("settings.md.tmpl").Funcs(template.FuncMap{"fields": strings.Fields}).ParseFiles("testdata/settings.md.tmpl"))
	err := page.Execute(&manual, map[string]any{
		"Settings": Declarations(), "Topics": Topics(), "Header": FileHeader(), "LongestFile": FormatSize(longestFile),
	})
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, []byte(manual.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	have, err := os.ReadFile(path)
	if err != nil || string(have) != manual.String() {
		t.Fatalf("docs/settings.md is stale (%v): run go test ./internal/base/params -update", err)
	}
}
