package main

import (
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// printed returns a transcript whose pieces arrived a second apart.
func printed(pieces ...string) *transcript {
	var output transcript
	for i, piece := range pieces {
		output.add(piece, time.Unix(int64(i), 0))
	}
	return &output
}

func TestStepsAreTimedFromTheStartToTheLastResult(t *testing.T) {
	output := printed("nProcs : 2\n    nProcsSimpleSum    : 0\nCourant Number mean: 0 max: 9\nStarting ti", "me loop\n",
		"Courant Number mean: 0.1 max: 0.25\n", "Courant Number mean: 0.2 max: 0.", "5\n", "End\n")
	if seconds, result, err := applications["openfoam"].read(output, 2); seconds != 3 || result != 0.5 || err != nil {
		t.Errorf("got %v s, the result %v and %v; want 3 s and 0.5", seconds, result, err)
	}
}

func TestARunThatProvesNothingIsRefused(t *testing.T) {
	for complaint, output := range map[string]*transcript{
		"no result":      printed("total 1\n", "ranks 2\n", "total 2"),
		`on "1" ranks`:   printed("ranks 1\nranks 1\n", "total 1\ntotal 1\n"),
		"all at once":    printed("ranks 2\ntotal 1\n"),
		"invalid syntax": printed("ranks 2\n", "total ****\n"),
	} {
		if _, _, err := applications["coarray"].read(output, 2); err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}
}

func TestEveryRunMustHaveTheSameResult(t *testing.T) {
	for _, c := range []struct {
		oneRun float64
		same   bool
	}{{-7, true}, {-7.00000000001, true}, {-7.00001, false}, {math.NaN(), false}, {math.Inf(1), false}} {
		var r results
		for _, result := range []float64{-7, c.oneRun, -7} { // the median hides it
			r.add("c", resultFigure, result)
			r.add("intel", resultFigure, -7)
		}
		if err := r.disagreement(); (err == nil) != c.same {
			t.Errorf("with one result of %v, got %v", c.oneRun, err)
		}
	}
}

func TestEveryApplicationHasInputsAndHeats(t *testing.T) {
	var folders, raced []string
	entries, err := os.ReadDir("../apps")
	for _, entry := range entries {
		folders = append(folders, entry.Name())
	}
	for _, h := range partNamed("applications").heats {
		raced = append(raced, h.command)
	}
	slices.Sort(raced)
	if want := slices.Sorted(maps.Keys(applications)); !slices.Equal(folders, want) || !slices.Equal(slices.Compact(raced), want) {
		t.Errorf("the applications are %v, their inputs %v (%v), and their heats %v", want, folders, err, raced)
	}
}

func TestOnlyAKnownAbortAfterTheResultCounts(t *testing.T) {
	// The filler is more than one read takes, so that the two lines arrive at different times.
	const afterResult, beforeResult = "echo ranks 2; yes | head -n 50000; echo total 1; exit 15", "echo ranks 2; exit 15"
	for _, c := range []struct {
		who, script string
		counts      bool
	}{{"mpich", afterResult, true}, {"mpich", beforeResult, false}, {"c", afterResult, false}} {
		r, all := race{program: "coarray", ranks: 2, timeout: time.Minute}, &results{}
		err := r.measureOnce(t.Context(), all, c.who, []string{"sh", "-c", c.script})
		if counted := all.median(c.who, resultFigure) == 1; counted != c.counts || (err == nil) != c.counts {
			t.Errorf("%+v: counted is %v, with %v", c, counted, err)
		}
	}
}
