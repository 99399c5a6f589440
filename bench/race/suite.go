package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sluice-mpi/sluice/bench/internal/build"
)

// runAll runs the parts of the whole comparison, and writes each into the manual as it ends. A part in which anything
// fails leaves the manual as it was.
func (r *race) runAll(ctx context.Context, work string) (failures error) {
	m := manualIn(r.all)
	if err := m.check(); err != nil {
		return err
	}
	machine, err := describeMachine(ctx)
	if err != nil {
		return err
	}
	for _, p := range parts {
		if r.only != nil && !slices.Contains(r.only, p.name) {
			continue
		}
		began := time.Now()
		outcomes, err := r.runPart(ctx, work, p)
		if ctx.Err() != nil {
			return errors.Join(failures, ctx.Err())
		}
		if err == nil {
			fmt.Printf("%s, measured in %.0f s:\n\n%s\n", p.name, time.Since(began).Seconds(), p.table(outcomes))
			err = m.record(p, outcomes, machine)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("repeat with --only %s: %w", p.name, err))
		}
	}
	return failures
}

func (r *race) runPart(ctx context.Context, work string, p part) (outcomes []outcome, err error) {
	for _, h := range p.heats {
		words := strings.Fields(h.command)
		r.program, r.args, r.ranks, r.rounds, r.tcp = words[0], words[1:], h.ranks, h.rounds, h.tcp
		r.contestants = slices.Concat(oursAmong(entrants(r.program)), h.rivals)
		all, err := r.measure(ctx, work)
		o := outcome{h, all}
		if err == nil {
			err = o.complete()
		}
		if err != nil {
			return nil, fmt.Errorf("%s on %d ranks: %w", h.command, h.ranks, err)
		}
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

// complete returns an error unless every contestant gave every figure, so that no table or mean leaves one out.
func (o outcome) complete() error {
	figures := slices.Clone(o.figures)
	for _, row := range o.rows {
		figures = append(figures, row.figure)
	}
	for _, who := range o.contestants {
		for _, figure := range figures {
			if math.IsNaN(o.median(who, figure)) {
				return fmt.Errorf("%s did not print %s", who, figure)
			}
		}
	}
	return nil
}

var processor = regexp.MustCompile(`(?m)^model name\s*: (.*)`)

func describeMachine(ctx context.Context) (string, error) {
	cpus, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return "", err
	}
	model := runtime.GOARCH // Linux on arm64 gives no name
	if m := processor.FindSubmatch(cpus); m != nil {
		model = string(m[1])
	}
	b := build.New(ctx)
	var versions []string
	for _, who := range peers {
		versions = append(versions, names[who]+" "+b.Version(who))
	}
	return fmt.Sprintf("Measured on %d cores (%s), against conda-forge's %s.\n", runtime.NumCPU(), model, strings.Join(versions, ", ")), b.Err
}
