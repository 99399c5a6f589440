package main

import (
	"slices"
	"strings"
	"testing"
)

func partNamed(name string) part { return parts[slices.Index(partNames(), name)] }

// ran returns the outcome in which each contestant printed the text after its name.
func ran(h heat, outputs ...string) outcome {
	o := outcome{h, &results{}}
	for pair := range slices.Chunk(outputs, 2) {
		o.addOutput(pair[0], strings.ReplaceAll(pair[1], ", ", "\n"))
	}
	return o
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if want = strings.TrimPrefix(strings.ReplaceAll(want, "'", "`"), "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestProbeTableMarksLosses(t *testing.T) {
	rows := []row{{"latency_ns_8", "Time, µs", 1e-3}, {"mb_per_s_8", "Rate", 1}, {"kept", "Kept", 1}}
	wantText(t, probeTable([]outcome{
		ran(heat{command: "a 1", ranks: 2, rows: rows},
			"go", "latency_ns_8 100, mb_per_s_8 12345, kept 0", "c", "latency_ns_8 300, mb_per_s_8 30000, kept 2",
			"mpich", "latency_ns_8 200, mb_per_s_8 10000, kept 0", "intel", "latency_ns_8 250, mb_per_s_8 20000, kept 1"),
		ran(heat{command: "b", ranks: 500, rows: rows[2:]}, "go", "kept 1", "c", "kept 3"),
	}), `
| Probe | Ranks | Figure | C | Go | Best other library | Ratio, C | Ratio, Go |
| --- | --- | --- | --- | --- | --- | --- | --- |
| 'a 1' | 2 | Time, µs | 0.3 | 0.1 | 0.2, MPICH | **1.50** | 0.50 |
|  |  | Rate | 30000 | 12300 | 20000, Intel MPI | 1.50 | **0.62** |
|  |  | Kept | 2 | 0 | 0, MPICH | **loss** |  |
| 'b' | 500 | Kept | 3 | 1 |  |  |  |
`)
}

func TestEverydayTablesShowTheMeanAndTheWorst(t *testing.T) {
	wantText(t, everydayTable([]outcome{
		ran(heat{ranks: 2}, "c", "a_ns 10, b_ns 80, wall_s 9", "openmpi", "a_ns 50, b_ns 100, wall_s 1"),
		ran(heat{ranks: 8}, "c", "a_ns 800, b_ns 50, wall_s 9", "intel", "a_ns 100, b_ns 100, wall_s 1"),
	}), `
| 2 everyday patterns in C | 2 ranks | 8 ranks |
| --- | --- | --- |
| Geometric mean | 0.40 | **2.00** |
| Worst | 0.80, 'b' | **8.00**, 'a' |
| Patterns lost | 0 | 1 |

| Pattern | Sluice on 2 ranks, ns | Best other library | Ratio | Sluice on 8 ranks, ns | Best other library | Ratio |
| --- | --- | --- | --- | --- | --- | --- |
| 'a' | 10 | 50, Open MPI | 0.20 | 800 | 100, Intel MPI | **8.00** |
| 'b' | 80 | 100, Open MPI | 0.80 | 50 | 100, Intel MPI | 0.50 |
`)
}

func TestApplicationTables(t *testing.T) {
	outcomes := []outcome{
		ran(heat{command: "openfoam", ranks: 2}, "c", "steps_s 1", "mpich", "steps_s 4", "mvapich", "steps_s 2", "intel", "steps_s 3"),
		ran(heat{command: "openfoam", ranks: 8}, "c", "steps_s 6", "intel", "steps_s 5"),
		ran(heat{command: "meep", ranks: 2}, "c", "steps_s 1", "intel", "steps_s 4"),
		ran(heat{command: "meep", ranks: 8}, "c", "steps_s 3", "intel", "steps_s 4"),
	}
	wantText(t, applicationTable(outcomes[:2]), `
| Application | Ranks | Sluice, s | MPICH | MVAPICH | Intel MPI | Ratio |
| --- | --- | --- | --- | --- | --- | --- |
| 'openfoam' | 2 | 1 | 4 | 2 | 3 | 0.50 |
| 'openfoam' | 8 | 6 |  |  | 5 | **1.20** |
`)
	wantText(t, applicationHeadline(outcomes), `
| Application | 2 ranks | 8 ranks |
| --- | --- | --- |
| OpenFOAM | 0.50 | **1.20** |
| Meep | 0.25 | 0.75 |
`)
}

func TestAHeatNeedsEveryFigureFromEveryone(t *testing.T) {
	h := heat{rows: []row{{figure: "a"}}}
	for _, c := range []struct {
		ours, theirs string
		complete     bool
	}{{"a 1, b 1", "a 2, b 2", true}, {"a 1, b 1", "a 2", false}, {"b 1", "b 2", false}} {
		if err := ran(h, "c", c.ours, "intel", c.theirs).complete(); (err == nil) != c.complete {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
