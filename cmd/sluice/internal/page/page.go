// Package page draws a report as one HTML page, which has no script and loads nothing.
package page

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

//go:embed page.html
var layout string

type page struct {
	*report.Report
	Figures []figure
	Tables  []table
}

// A table ranks some things, with a bar for each.
type table struct {
	Title, Caption string
	Rows           []row
	More           int
}

type row struct {
	Name, Value string
	Share       float64 // of the first row's
}

func newTable[T any](title, caption string, all []T, describe func(T) (name, value string, size float64)) table {
	const shown = 8
	t := table{Title: title, Caption: caption, More: max(0, len(all)-shown)}
	var first float64
	for _, one := range all[:len(all)-t.More] {
		name, value, size := describe(one)
		first = max(first, size, 1e-12)
		t.Rows = append(t.Rows, row{name, value, size / first})
	}
	return t
}

// Render returns the page.
func Render(r *report.Report) ([]byte, error) {
	p := page{Report: r}
	if len(r.Ranks) > 0 {
		for _, draw := range []func(*report.Report) (figure, error){traffic, waiting, sizes, outstanding, peers, hidden, memory} {
			f, err := draw(r)
			if err != nil {
				return nil, fmt.Errorf("drawing %q: %w", f.Title, err)
			}
			p.Figures = append(p.Figures, f)
		}
		p.Tables = tables(r)
	}
	t, err := template.New("page").Parse(layout)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	err = t.Execute(&html, p)
	return html.Bytes(), err
}

func tables(r *report.Report) []table {
	return []table{
		newTable("Time waiting, by call", "Summed over the ranks.", r.Calls(), func(c report.Call) (string, string, float64) {
			return c.String(), report.Time(c.Seconds), c.Seconds
		}),
		newTable("Time waiting, by late rank", "How long the others waited for each.", r.Delays(), func(d report.Delay) (string, string, float64) {
			return fmt.Sprint("rank ", d.Rank), report.Time(d.Seconds), d.Seconds
		}),
		newTable("Traffic by communicator", "With the messages of collectives.", r.Comms(), func(c report.Comm) (string, string, float64) {
			return c.Name, fmt.Sprintf("%s in %s", report.Bytes(c.Bytes), report.Count(int(c.Messages), "message")), float64(c.Bytes)
		}),
	}
}
