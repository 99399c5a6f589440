package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-mpi/sluice/internal/tools/bench"
	"github.com/sluice-mpi/sluice/mpi"
	"github.com/sluice-mpi/sluice/mpi/mpitest"
)

func TestWorstStepTellsACliffFromASpike(t *testing.T) {
	c := curve{points: []point{{15, 1}, {16, 10}, {17, 90}, {18, 11}, {19, 22}, {20, 23}}}
	if ratio, at := c.worstStep(judgedRanks, 1); ratio != 9 || at != 17 {
		t.Errorf("the worst step is %v at %d, want 9 at 17", ratio, at)
	}
	if ratio, at := c.worstStep(judgedRanks, 2); ratio != 2 || at != 19 {
		t.Errorf("the worst that lasts is %v at %d, want 2 at 19", ratio, at)
	}
}

func TestSweepsDrawEachCurve(t *testing.T) {
	for over, want := range map[string][]bench.Collective{"ranks": bench.Collectives(), "sizes": bench.Collectives()[1:]} {
		o := options{over: over, plot: filepath.Join(t.TempDir(), "plot.svg"), bytes: 16, most: 48, turns: 1}
		mpitest.Run(t, 3, func(world *mpi.Comm) error { return sweep(world, o) })
		drawn, err := os.ReadFile(o.plot)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range want {
			if !strings.Contains(string(drawn), ">"+c.Name+"<") {
				t.Errorf("over %s: no curve for %s", over, c.Name)
			}
		}
	}
}
