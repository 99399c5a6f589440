package bench

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/tools/plot"
)

// A Table is the outcome of one test.
type Table struct {
	Name, Title string
	Ranks       string // which took part
	Sizes       []int  // a barrier has the one size 0
	Columns     []Column
}

// A Column has a figure for each size.
type Column struct {
	Heading, Unit string
	samples       [][]float64 // for each size, in ascending order
	reference     int
}

// quartile returns the q-th quartile of the samples of a row; the second is the median.
func (c *Column) quartile(row, q int) float64 {
	samples := c.samples[row]
	return samples[((len(samples)-1)*q+2)/4]
}

func (c *Column) figure(row int) float64 { return c.quartile(row, 2) }

// WriteText writes the table in OSU's layout, and the notes as comments below it.
func (t *Table) WriteText(to io.Writer, notes []string) error {
	var text strings.Builder
	sized := t.Sizes[0] > 0
	fmt.Fprintf(&text, "# Sluice MPI %s (%s)\n#", t.Title, t.Ranks)
	if sized {
		fmt.Fprintf(&text, "%-9s", " Size")
	}
	for _, c := range t.Columns {
		fmt.Fprintf(&text, "%20s", c.Heading)
	}
	for row, size := range t.Sizes {
		if sized {
			fmt.Fprintf(&text, "\n%-10d", size)
		} else {
			text.WriteString("\n ")
		}
		for _, c := range t.Columns {
			fmt.Fprintf(&text, "%20.2f", c.figure(row))
		}
	}
	for _, note := range notes {
		text.WriteString("\n# " + note)
	}
	_, err := io.WriteString(to, text.String()+"\n\n")
	return err
}

// CSVHeader names the fields of WriteCSV.
const CSVHeader = "test,bytes,measure,unit,median,lower_quartile,upper_quartile\n"

// WriteCSV writes a record for each figure, so that all tests share one header.
func (t *Table) WriteCSV(to io.Writer) error {
	var records [][]string
	for _, c := range t.Columns {
		for row, size := range t.Sizes {
			record := []string{t.Name, strconv.Itoa(size), c.name(), c.Unit}
			for _, q := range []int{2, 1, 3} {
				record = append(record, strconv.FormatFloat(c.quartile(row, q), 'f', 3, 64))
			}
			records = append(records, record)
		}
	}
	return csv.NewWriter(to).WriteAll(records)
}

// name is the heading without its unit.
func (c *Column) name() string {
	name, _, _ := strings.Cut(c.Heading, "(")
	return strings.TrimSpace(name)
}

// Plot draws a panel for each table, with the columns that have the unit of its last. The collectives share one.
func Plot(tables []*Table) ([]byte, error) {
	var panels []plot.Panel
	collectives := plot.Panel{XName: "bytes in the vector, or in one rank's block", YName: "us", Bytes: true}
	for _, t := range tables {
		if slices.ContainsFunc(Collectives(), func(c Collective) bool { return c.Name == t.Name }) {
			collectives.Title = "Collectives (" + t.Ranks + ")"
			collectives.Curves = append(collectives.Curves, t.curve(t.Name, &t.Columns[0]))
			continue
		}
		unit := t.Columns[len(t.Columns)-1].Unit
		panel := plot.Panel{Title: t.Title + " (" + t.Ranks + ")", XName: "bytes", YName: unit, Bytes: true, LinearY: unit != "us"}
		for _, c := range t.Columns {
			if c.Unit == unit && (unit != "MB/s" || c.reference > 0) { // a copy within the cache would dwarf the rest
				panel.Curves = append(panel.Curves, t.curve(c.name(), &c))
			}
		}
		panels = append(panels, panel)
	}
	if collectives.Curves != nil {
		panels = append(panels, collectives)
	}
	return plot.SVG(panels...)
}

func (t *Table) curve(name string, c *Column) plot.Curve {
	curve := plot.Curve{Name: name}
	for row, size := range t.Sizes {
		if size == 0 {
			size = Word
		}
		curve.X, curve.Y = append(curve.X, float64(size)), append(curve.Y, c.figure(row))
	}
	return curve
}
