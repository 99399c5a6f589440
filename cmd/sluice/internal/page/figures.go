package page

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strconv"

	"github.com/go-analyze/charts"

	"github.com/sluice-mpi/sluice/internal/diagnose/report"
)

// A figure is a chart with its words. The chart is an image, and holds none of the user's text.
type figure struct {
	Title, Caption string
	Image          template.URL // empty when there is nothing to draw
	Tall           bool
}

const (
	width, height, tallHeight = 540, 220, 520
	// Past these, a cell or a bar stands for several ranks.
	mostCells, mostBars = 96, 48
	mostLabels          = 8
)

var (
	theme = charts.GetTheme(charts.ThemeLight).WithSeriesColors([]charts.Color{charts.ColorFromHex("#14508c"), charts.ColorFromHex("#d9822b")})
	small = charts.FontStyle{FontSize: 9, FontColor: charts.ColorFromHex("#444444")}
	inset = charts.NewBox(4, 8, 16, 4)
)

func (f figure) drawn(draw func(*charts.Painter) error) (figure, error) {
	options := charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: width, Height: height, Theme: theme}
	if f.Tall {
		options.Height = tallHeight
	}
	painter := charts.NewPainter(options)
	if err := draw(painter); err != nil {
		return f, err
	}
	svg, err := painter.Bytes()
	f.Image = template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(svg))
	return f, err
}

func valueAxis(most float64, format func(float64) string) charts.ValueAxisOption {
	const ticks = 4
	step := math.Pow(10, math.Floor(math.Log10(most/ticks)))
	for _, factor := range []float64{1, 1.5, 2, 2.5, 3, 5, 10} {
		if step*factor*ticks >= most && (factor == math.Trunc(factor) || step > 1) {
			step *= factor
			break
		}
	}
	return charts.ValueAxisOption{Min: new(0.0), Max: new(step * ticks), LabelCount: ticks + 1, LabelFontStyle: small, ValueFormatter: format}
}

func (f figure) bars(axis string, labels []string, values []float64, format func(float64) string) (figure, error) {
	most := max(4, slices.Max(values))
	for i := range values {
		values[i] = cmp.Or(values[i], charts.GetNullValue()) // or it would be drawn as a sliver
	}
	return f.drawn(func(p *charts.Painter) error {
		option := charts.NewBarChartOptionWithData([][]float64{values})
		option.Theme, option.Padding, option.BarSize = theme, inset, min(0.7, 0.15*float64(len(values)))
		option.CategoryAxis = charts.CategoryAxisOption{Title: axis, TitleFontStyle: small, Labels: labels, LabelFontStyle: small, LabelCount: min(len(labels), mostLabels)}
		option.ValueAxis = []charts.ValueAxisOption{valueAxis(most, format)}
		return p.BarChart(option)
	})
}

func whole(x float64) string   { return charts.FormatValueHumanizeShort(x, 1, false) }
func percent(x float64) string { return whole(x) + "%" }

// A grouping divides the ranks into at most so many runs of one length.
type grouping struct {
	each   int
	labels []string
}

func group(size, most int) grouping {
	g := grouping{each: (size + most - 1) / most}
	for rank := 0; rank < size; rank += g.each {
		g.labels = append(g.labels, strconv.Itoa(rank))
	}
	return g
}

// byRank draws a figure of each rank. A bar that stands for several has the one that pick prefers, so no outlier is lost.
func (f figure) byRank(r *report.Report, value func(*report.Rank) float64, pick func(a, b float64) float64, which string, format func(float64) string) (figure, error) {
	g := group(r.Size, mostBars)
	values, seen := make([]float64, len(g.labels)), make([]bool, len(g.labels))
	for i := range r.Ranks {
		bar, v := r.Ranks[i].Rank/g.each, value(&r.Ranks[i])
		if seen[bar] {
			v = pick(v, values[bar])
		}
		values[bar], seen[bar] = v, true
	}
	if g.each > 1 {
		f.Caption += fmt.Sprintf(" Each bar is the %s of %d ranks.", which, g.each)
	}
	return f.bars("rank", g.labels, values, format)
}

func traffic(r *report.Report) (figure, error) {
	g := group(r.Size, mostCells)
	cells := make([][]float64, len(g.labels))
	for i := range cells {
		cells[i] = slices.Repeat([]float64{charts.GetNullValue()}, len(cells))
	}
	var most float64
	for i := range r.Ranks {
		for _, p := range r.Ranks[i].Peers {
			if p.Messages <= 0 {
				continue
			}
			cell := &cells[r.Ranks[i].Rank/g.each][p.Rank/g.each]
			if *cell == charts.GetNullValue() {
				*cell = 0
			}
			*cell += float64(p.Bytes)
			most = max(most, *cell)
		}
	}
	f := figure{Title: "Traffic from rank to rank", Tall: true}
	f.Caption = fmt.Sprintf("White is no message, the palest blue next to no bytes, and the darkest %s.", report.Bytes(int64(most)))
	if g.each > 1 {
		f.Caption += fmt.Sprintf(" Each cell sums %d senders and %[1]d receivers.", g.each)
	}
	return f.drawn(func(p *charts.Painter) error {
		axis := func(title string) charts.HeatMapAxis {
			return charts.HeatMapAxis{Title: title, TitleFontStyle: small, Labels: g.labels, LabelFontStyle: small, LabelCount: min(len(cells), mostLabels)}
		}
		return p.HeatMapChart(charts.HeatMapOption{
			Theme: theme, Padding: inset, Values: cells, XAxis: axis("receiver"), YAxis: axis("sender"), ScaleMinValue: new(0.0), ScaleMaxValue: new(max(most, 1)),
		})
	})
}

func waiting(r *report.Report) (figure, error) {
	f := figure{Title: "Time waiting, for each rank", Caption: "A rank that waits far less than the others is the one that they wait for."}
	return f.byRank(r, func(k *report.Rank) float64 { return 100 * min(1, k.Waited/max(k.Seconds, 1e-9)) }, math.Min, "least", percent)
}

func sizes(r *report.Report) (figure, error) {
	f, all := figure{Title: "Message sizes", Caption: "No message was sent."}, r.Sizes()
	if len(all) == 0 {
		return f, nil
	}
	var labels []string
	var values []float64
	for _, s := range all {
		labels, values = append(labels, report.Bytes(s.UpTo)), append(values, float64(s.Messages))
	}
	f.Caption = fmt.Sprintf("Messages sent, by powers of two that occur. Those above %s wait for their receives.", report.Bytes(int64(r.Ranks[0].EagerLimit)))
	return f.bars("up to", labels, values, whole)
}

func outstanding(r *report.Report) (figure, error) {
	const leastShown = 6
	f, sends := figure{Title: "Outstanding sends", Caption: "Sends, by how many of the rank's were unfinished as each began, itself included."}, r.Outstanding()
	values := make([]float64, max(len(sends), leastShown))
	labels := make([]string, len(values))
	for class := range values {
		if labels[class] = strconv.FormatUint(1<<class, 10); class < len(sends) {
			values[class] = float64(sends[class])
		}
	}
	return f.bars("up to", labels, values, whole)
}

func peers(r *report.Report) (figure, error) {
	f := figure{Title: "Peers for each rank", Caption: "How many ranks it sent to."}
	return f.byRank(r, func(k *report.Rank) float64 { return float64(k.Degree()) }, math.Max, "most", whole)
}

func hidden(r *report.Report) (figure, error) {
	f := figure{Title: "Transfer time hidden", Caption: "No message was above the eager limit."}
	if report.Most(r, func(k *report.Rank) float64 { return k.Transfer }) == 0 {
		return f, nil
	}
	f.Caption = "Of the time in which long messages came in, the part with no call blocked."
	return f.byRank(r, func(k *report.Rank) float64 { return 100 * min(1, k.Hidden/max(k.Transfer, 1e-9)) }, math.Max, "most", percent)
}

func memory(r *report.Report) (figure, error) {
	const steps, mebibyte = 48, 1 << 20
	f := figure{Title: "Library memory over time", Caption: "MiB in pools and resident in shared memory, whose pages count for each rank that touches them."}
	labels, largest, median := make([]string, steps), make([]float64, steps), make([]float64, steps)
	byStep, span := make([][]float64, steps), r.Seconds()/steps
	for i := range r.Ranks {
		// A sample holds for the time since the one before.
		from := 0
		for _, s := range r.Ranks[i].Memory {
			to := min(int(s.Seconds/max(span, 1e-9)), steps-1)
			for step := min(from, to); step <= to; step++ {
				byStep[step] = append(byStep[step], float64(s.Private+s.Shared)/mebibyte)
			}
			from = to + 1
		}
	}
	for step, values := range byStep {
		if labels[step] = report.Time(span * float64(step+1)); len(values) > 0 {
			slices.Sort(values)
			largest[step], median[step] = values[len(values)-1], values[(len(values)-1)/2]
		} else if step > 0 {
			largest[step], median[step] = largest[step-1], median[step-1]
		}
	}
	return f.drawn(func(p *charts.Painter) error {
		option := charts.NewLineChartOptionWithData([][]float64{largest, median})
		option.Theme, option.Padding, option.Symbol = theme, inset, charts.Symbol{Shape: charts.SymbolNone}
		option.Legend = charts.LegendOption{SeriesNames: []string{"largest rank", "median rank"}, FontStyle: small}
		option.XAxis = charts.XAxisOption{Labels: labels, LabelFontStyle: small, LabelCount: mostLabels - 2}
		option.YAxis = []charts.YAxisOption{valueAxis(max(0.4, slices.Max(largest)), whole)}
		return p.LineChart(option)
	})
}
