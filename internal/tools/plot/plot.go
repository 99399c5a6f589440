// Package plot draws measured curves as SVG, with a logarithmic y axis.
package plot

import (
	"bytes"
	"fmt"
	"math"
	"strconv"

	"github.com/go-analyze/charts/chartdraw"
	"github.com/go-analyze/charts/chartdraw/drawing"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

const (
	width, height = 860, 420
	legendRoom    = 190
	mostTicks     = 12
)

// palette is Okabe and Ito's, which readers with any colour vision can tell apart.
var palette = [...]string{"0072b2", "d55e00", "56b4e9", "e69f00", "009e73", "cc79a7", "000000", "999999"}

// A Panel is one pair of axes.
type Panel struct {
	Title, XName, YName string
	Bytes               bool // x is a size, on a logarithmic axis
	LinearY             bool
	Curves              []Curve
}

// A Curve has at least one point. On a logarithmic axis its values are positive.
type Curve struct {
	Name string
	X, Y []float64
}

// SVG draws the panels, one below the other.
func SVG(panels ...Panel) ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d">`, width, height*len(panels))
	for i, panel := range panels {
		fmt.Fprintf(&out, "\n"+`<svg y="%d" width="%d" height="%d">`, i*height, width, height)
		if err := panel.chart().Render(chartdraw.SVG, &out); err != nil {
			return nil, fmt.Errorf("drawing %q: %w", panel.Title, err)
		}
		out.WriteString("</svg>")
	}
	out.WriteString("\n</svg>\n")
	return out.Bytes(), nil
}

func (p Panel) chart() *chartdraw.Chart {
	x, y := linear(), decades()
	if p.Bytes {
		x = sizes()
	}
	if p.LinearY {
		y = linear()
	}
	c := &chartdraw.Chart{
		Title: p.Title, TitleStyle: chartdraw.Style{FontStyle: chartdraw.FontStyle{FontSize: 12}}, Width: width, Height: height,
		Background: chartdraw.Style{Padding: chartdraw.Box{Top: 44, Left: legendRoom, Right: 16, Bottom: 12}},
	}
	for i, curve := range p.Curves {
		color := drawing.ColorFromHex(palette[i%len(palette)])
		style := chartdraw.Style{StrokeColor: color, StrokeWidth: 1.5}
		if len(curve.X) == 1 {
			style.DotColor, style.DotWidth = color, 4
		}
		c.Series = append(c.Series, chartdraw.ContinuousSeries{Name: curve.Name, Style: style, XValues: x.place(curve.X), YValues: y.place(curve.Y)})
	}
	grid := chartdraw.Style{StrokeColor: drawing.ColorFromHex("e4e4e4"), StrokeWidth: 1}
	c.XAxis = chartdraw.XAxis{Name: p.XName, Ticks: x.ticks(), GridMajorStyle: grid, GridMinorStyle: grid}
	c.YAxis = chartdraw.YAxis{Name: p.YName, Ticks: y.ticks(), GridMajorStyle: grid, GridMinorStyle: grid}
	c.YAxisSecondary.Style.Hidden = true
	c.Elements = []chartdraw.Renderable{chartdraw.LegendLeft(c)}
	return c
}

// An axis places values on a line, and remembers their range there.
type axis struct {
	position    func(value float64) float64
	label       func(position float64) string
	least, most float64
}

func linear() *axis {
	return &axis{position: func(v float64) float64 { return v }, label: number}
}

func decades() *axis {
	label := func(p float64) string { return number(math.Pow10(int(p))) }
	return &axis{position: math.Log10, label: label, least: math.Inf(1), most: math.Inf(-1)}
}

func sizes() *axis {
	label := func(p float64) string { return params.FormatSize(1 << int(p)) }
	return &axis{position: math.Log2, label: label, least: math.Inf(1), most: math.Inf(-1)}
}

func number(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func (a *axis) place(values []float64) (positions []float64) {
	for _, value := range values {
		p := a.position(value)
		positions, a.least, a.most = append(positions, p), min(a.least, p), max(a.most, p)
	}
	return positions
}

// ticks are at whole positions, and enclose every value.
func (a *axis) ticks() (ticks []chartdraw.Tick) {
	first, step := math.Floor(a.least), 1.0
	for i := 0; a.most-first > step*mostTicks; i++ {
		step *= [...]float64{2, 2.5, 2}[i%3]
	}
	for p := first; len(ticks) < 2 || p < a.most+step; p += step {
		ticks = append(ticks, chartdraw.Tick{Value: p, Label: a.label(p)})
	}
	return ticks
}
