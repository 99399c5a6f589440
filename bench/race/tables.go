package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

var names = map[string]string{
	"c": "Sluice from C", "go": "Sluice from Go", "openmpi": "Open MPI", "mpich": "MPICH", "mvapich": "MVAPICH", "intel": "Intel MPI",
}

// markdown lays out a table whose first row is its heading.
func markdown(rows [][]string) string {
	var text strings.Builder
	for _, cells := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
	}
	return text.String()
}

// brief keeps three digits, with no exponent.
func brief(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// ratioText puts a loss in bold.
func ratioText(ratio float64, lost bool) string {
	var text string
	switch {
	case math.IsNaN(ratio) && lost: // the best peer's figure is 0 or less
		text = "loss"
	case ratio < 0.01:
		text = strconv.FormatFloat(ratio, 'f', 3, 64)
	case ratio < 10:
		text = strconv.FormatFloat(ratio, 'f', 2, 64)
	default:
		text = brief(ratio)
	}
	if lost {
		return "**" + text + "**"
	}
	return text
}

func (r *results) ratioCell(who, figure string) string {
	return ratioText(r.ratio(who, figure, peers...), r.loses(who, figure))
}

func (r *results) bestCell(figure string, scale float64) string {
	best, whose := r.best(figure, peers...)
	if whose == "" {
		return ""
	}
	return brief(best*scale) + ", " + names[whose]
}

func (o outcome) ranksText() string { return fmt.Sprintf("%d ranks", o.ranks) }

func probeTable(outcomes []outcome) string {
	rows := [][]string{{"Probe", "Ranks", "Figure", "C", "Go", "Best other library", "Ratio, C", "Ratio, Go"}}
	for _, o := range outcomes {
		probe, ranks := "`"+o.command+"`", strconv.Itoa(o.ranks)
		for _, r := range o.rows {
			rows = append(rows, []string{probe, ranks, r.label, brief(o.median("c", r.figure) * r.scale), brief(o.median("go", r.figure) * r.scale),
				o.bestCell(r.figure, r.scale), o.ratioCell("c", r.figure), o.ratioCell("go", r.figure)})
			probe, ranks = "", ""
		}
	}
	return markdown(rows)
}

func applicationTable(outcomes []outcome) string {
	rows := [][]string{{"Application", "Ranks", "Sluice, s"}}
	for _, who := range mpichABI {
		rows[0] = append(rows[0], names[who])
	}
	rows[0] = append(rows[0], "Ratio")
	for _, o := range outcomes {
		cells := []string{"`" + o.command + "`", strconv.Itoa(o.ranks)}
		for _, who := range entrants(o.command) {
			cells = append(cells, brief(o.median(who, stepsTime)))
		}
		rows = append(rows, append(cells, o.ratioCell("c", stepsTime)))
	}
	return markdown(rows)
}

// applicationHeadline has a row for each application, whose heats are next to each other and have the same ranks.
func applicationHeadline(outcomes []outcome) string {
	rows := [][]string{{"Application"}}
	for _, o := range outcomes {
		if title := applications[o.command].title; rows[len(rows)-1][0] != title {
			rows = append(rows, []string{title})
		}
		if len(rows) == 2 {
			rows[0] = append(rows[0], o.ranksText())
		}
		rows[len(rows)-1] = append(rows[len(rows)-1], o.ratioCell("c", stepsTime))
	}
	return markdown(rows)
}

func patternName(figure string) string { return "`" + strings.TrimSuffix(figure, "_ns") + "`" }

func everydayTable(outcomes []outcome) string {
	rows := [][]string{{"Pattern"}}
	for _, o := range outcomes {
		rows[0] = append(rows[0], "Sluice on "+o.ranksText()+", ns", "Best other library", "Ratio")
	}
	for _, figure := range outcomes[0].patterns() {
		cells := []string{patternName(figure)}
		for _, o := range outcomes {
			cells = append(cells, brief(o.median("c", figure)), o.bestCell(figure, 1), o.ratioCell("c", figure))
		}
		rows = append(rows, cells)
	}
	return everydayHeadline(outcomes) + "\n" + markdown(rows)
}

func everydayHeadline(outcomes []outcome) string {
	heading := []string{fmt.Sprintf("%d everyday patterns in C", len(outcomes[0].patterns()))}
	mean, worst, lost := []string{"Geometric mean"}, []string{"Worst"}, []string{"Patterns lost"}
	for _, o := range outcomes {
		s := o.summarize(o.patterns())
		heading = append(heading, o.ranksText())
		mean = append(mean, ratioText(s.mean, s.mean > 1))
		worst = append(worst, ratioText(s.worst, s.lost > 0)+", "+patternName(s.worstFigure))
		lost = append(lost, strconv.Itoa(s.lost))
	}
	return markdown([][]string{heading, mean, worst, lost})
}

func floodHeadline(outcomes []outcome) string {
	o := outcomes[0]
	best, _ := o.best(peak.figure, peers...)
	return fmt.Sprintf("A flood of messages between %s in C takes %s MiB, against %s MiB on the best other library.\n",
		o.ranksText(), brief(o.median("c", peak.figure)), brief(best))
}
