package main

import (
	"os"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/tools/plot"
)

// A chart shows a figure against the size of the message.
type chart struct {
	file, title, unit string
	figures           string // what comes before the size in their names
}

// draw plots the figures whose names end in a size.
func (r *results) draw(c chart, path string) error {
	panel := plot.Panel{Title: c.title, XName: "message size", YName: c.unit, Bytes: true}
	for _, who := range r.contestants {
		curve := plot.Curve{Name: names[who]}
		for _, figure := range r.figures {
			if size, err := strconv.ParseFloat(strings.TrimPrefix(figure, c.figures), 64); err == nil {
				curve.X, curve.Y = append(curve.X, size), append(curve.Y, r.median(who, figure))
			}
		}
		panel.Curves = append(panel.Curves, curve)
	}
	drawn, err := plot.SVG(panel)
	if err != nil {
		return err
	}
	return os.WriteFile(path, drawn, 0o666)
}
