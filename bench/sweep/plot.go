package main

import (
	"fmt"

	"github.com/sluice-mpi/sluice/internal/tools/plot"
)

// A chart is the outcome of a sweep.
type chart struct {
	title, unit string
	overSizes   bool
	judgedFrom  int
	curves      []curve
}

// svg draws the curves, each named with its worst lasting step.
func (c chart) svg() ([]byte, error) {
	panel := plot.Panel{Title: "A call and a barrier: " + c.title, XName: c.unit, YName: "us", Bytes: c.overSizes}
	for _, curve := range c.curves {
		drawn := plot.Curve{Name: curve.name}
		if ratio, at := curve.worstStep(c.judgedFrom, lastingPoints); at > 0 {
			drawn.Name += fmt.Sprintf(", worst step %.2f×", ratio)
		}
		for _, p := range curve.points {
			drawn.X, drawn.Y = append(drawn.X, float64(p.x)), append(drawn.Y, p.microseconds)
		}
		panel.Curves = append(panel.Curves, drawn)
	}
	return plot.SVG(panel)
}
