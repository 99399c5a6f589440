package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-mpi/sluice/internal/tools/plot"
)

// A heat is one race of the whole comparison.
type heat struct {
	title, command string // the probe and its arguments
	ranks, rounds  int
	rivals         []string
	tcp            bool
	figures        string // the beginnings of the names to show
	plot, unit     string // a file for the first of them against size
}

// With more ranks than cores, MPICH and MVAPICH are several times slower than these.
var crowd = []string{"openmpi", "intel"}

var heats = []heat{
	{"Latency", "pingpong", 2, 7, peers, false, "latency_ns million", "latency.svg", "nanoseconds"},
	{"Bandwidth", "stream", 2, 7, peers, false, "mb_per_s", "bandwidth.svg", "MB/s"},
	{"Halo exchange", "halo 65536 1000", 2, 7, peers, false, "step pss", "", ""},
	{"Matching at depth", "match", 2, 3, crowd, false, "posted unexpected", "", ""},
	{"Start and end", "hello", 64, 3, crowd, false, "wall", "", ""},
	{"Start and end", "hello", 50, 5, nil, false, "wall", "", ""},
	{"Start and end", "hello", 500, 5, nil, false, "wall", "", ""},
	{"Memory", "halo 8 10", 50, 1, nil, false, "pss", "", ""},
	{"Memory", "halo 8 10", 500, 1, nil, false, "pss", "", ""},
	{"Waiting", "idle", 2, 1, peers, false, "cpu", "", ""},
	{"Flood", "flood 50000 100", 2, 3, crowd, false, "seconds peak kept", "", ""},
	{"Flood", "flood", 64, 1, []string{"intel"}, false, "seconds peak kept", "", ""},
	{"Runaway producer", "runahead", 2, 3, peers, false, "seconds peak", "", ""},
	{"Overlap", "overlap", 2, 3, peers, false, "hidden", "", ""},
	{"Overlap, both cores busy", "overlap 16777216 1", 2, 3, peers, false, "hidden total_ratio", "", ""},
	{"Barrier and Allreduce", "reduce", 2, 5, peers, false, "barrier allreduce", "", ""},
	{"Barrier and Allreduce", "reduce 100", 16, 3, crowd, false, "barrier allreduce", "", ""},
	{"Alltoall, 32 KiB blocks", "alltoall", 64, 3, crowd, false, "median growth", "", ""},
	{"Alltoall, 64-byte blocks", "alltoall 262144 0 21", 64, 3, crowd, false, "median", "", ""},
	{"TCP on loopback", "pingpong", 2, 5, []string{"openmpi"}, true, "latency_ns million", "", ""},
}

// runAll prints one table in Markdown, and draws the plots in a folder.
func (r *race) runAll(ctx context.Context, work, folder string) (failures error) {
	columns := slices.Concat(ours, peers)
	fmt.Printf("| Figure | %s | go/best | c/best |\n|%s\n", strings.Join(columns, " | "), strings.Repeat(" --- |", len(columns)+3))
	for _, h := range heats {
		words := strings.Fields(h.command)
		r.probe, r.args, r.ranks, r.rounds, r.tcp, r.contestants = words[0], words[1:], h.ranks, h.rounds, h.tcp, slices.Concat(ours, h.rivals)
		all, err := r.measure(ctx, work)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		fmt.Printf("| **%s**, %d ranks: `%s` |\n", h.title, h.ranks, h.command)
		for _, figure := range all.figures {
			if slices.ContainsFunc(strings.Fields(h.figures), func(start string) bool { return strings.HasPrefix(figure, start) }) {
				fmt.Println(all.row(figure, columns))
			}
		}
		if h.plot != "" && err == nil {
			err = all.draw(h, filepath.Join(folder, h.plot))
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// row marks each ratio by which Sluice loses.
func (r *results) row(figure string, columns []string) string {
	cells := []string{figure}
	for _, who := range columns {
		cells = append(cells, brief(r.median(who, figure)))
	}
	for _, who := range ours {
		ratio := r.ratio(who, figure, peers...)
		text := brief(ratio)
		if better := higherIsBetter.MatchString(figure); better && ratio < 1 || !better && ratio > 1 {
			text = "**" + text + ", a loss**"
		}
		cells = append(cells, text)
	}
	return "| " + strings.Join(cells, " | ") + " |"
}

// brief keeps three digits, with no exponent.
func brief(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.3g", value), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// draw plots the figures whose names end in a size.
func (r *results) draw(h heat, path string) error {
	panel := plot.Panel{Title: h.title, XName: "message size", YName: h.unit, Bytes: true}
	for _, who := range r.contestants {
		curve := plot.Curve{Name: who}
		for _, figure := range r.figures {
			if size, err := strconv.ParseFloat(strings.TrimPrefix(figure, strings.Fields(h.figures)[0]+"_"), 64); err == nil {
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
