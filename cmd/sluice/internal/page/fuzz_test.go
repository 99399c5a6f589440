package page

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

// FuzzReport checks that "sluice report" can summarize and draw whatever it accepts.
func FuzzReport(f *testing.F) {
	whole, _ := json.Marshal(grid(1))
	f.Add(whole)
	f.Add([]byte(`{"format":"sluice-report","version":1,"size":2,"ranks":[{"rank":1,"seconds":1,"waited":1,"peers":[{"rank":0,"bytes":8}],` +
		`"sizes":[{"up_to":8,"messages":1}],"outstanding":[1],"memory":[{"seconds":1,"private":1}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := report.Parse(data)
		if err != nil {
			return
		}
		if page := render(t, r); strings.Contains(page, "<script") || r.Summary() == "" {
			t.Fatal("the page has a script, or there is no summary")
		}
	})
}
