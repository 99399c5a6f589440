//go:build browser

package page

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

var keep = flag.String("keep", "", "a folder in which to leave the pages")

// The page allows no script, so one around it looks at what the browser made of it.
const inspector = `<!DOCTYPE html><iframe src="page.html" width="1200" height="900" onload="
	const d = this.contentDocument;
	document.getElementById('seen').textContent = JSON.stringify({
		Title: d.title, Text: d.body.innerText, Scripts: d.scripts.length, Width: d.documentElement.scrollWidth, Height: d.documentElement.scrollHeight,
		Images: [...d.images].map(i => i.naturalWidth), Fetched: this.contentWindow.performance.getEntriesByType('resource').length,
	})"></iframe><pre id="seen"></pre>`

type seen struct {
	Title, Text                     string
	Scripts, Width, Height, Fetched int
	Images                          []int
}

func browse(t *testing.T, r *report.Report) (s seen) {
	t.Helper()
	dir := filepath.Join(cmp.Or(*keep, t.TempDir()), t.Name())
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/page.html", []byte(render(t, r)), 0o600), os.WriteFile(dir+"/inspector.html", []byte(inspector), 0o600)); err != nil {
		t.Fatal(err)
	}
	dom, err := exec.CommandContext(t.Context(), "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files",
		"--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--user-data-dir="+t.TempDir(), "--dump-dom", "file://"+dir+"/inspector.html").Output()
	found := regexp.MustCompile(`(?s)<pre id="seen">(.+)</pre>`).FindSubmatch(dom)
	if err != nil || found == nil {
		t.Fatalf("%v: %s", err, dom)
	}
	if err := json.Unmarshal([]byte(html.UnescapeString(string(found[1]))), &s); err != nil {
		t.Fatal(err)
	}
	if s.Title != r.Title() || s.Scripts+s.Fetched > 0 || s.Width > 1200 || s.Height > 2500 || len(s.Images) != 7 {
		t.Errorf("the browser shows %+v", s)
	}
	for i, natural := range s.Images {
		if natural == 0 {
			t.Errorf("image %d is broken", i)
		}
	}
	return s
}

func TestMarkupInACommunicatorsName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.json")
	t.Setenv("SLUICE_REPORT", path)
	name := strings.ReplaceAll(markup, `"`, "")
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		world.SetName(name)
		_, err := mpi.SendrecvReplace(world, make([]byte, 1<<20), 1-world.Rank(), 0, 1-world.Rank(), 0)
		return err
	})
	data, _ := os.ReadFile(path)
	r, err := report.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	if text := browse(t, r).Text; !strings.Contains(text, name) {
		t.Errorf("the name is not shown as it was given:\n%s", text)
	}
}

func TestALargeJobOpensWithItsAdvice(t *testing.T) {
	text := browse(t, grid(24)).Text
	if advice := strings.Index(text, "Rank 384 is late"); advice < 0 || advice > strings.Index(text, "Traffic from rank to rank") {
		t.Error(text)
	}
}
