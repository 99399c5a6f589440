package tune

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

// A model stands in for a program: it gives the seconds and mebibytes of a run, or 0 seconds for one that fails.
type model func(s *params.Settings) (seconds, mebibytes float64)

// tuneModel searches on a machine with 5% noise, outliers, and a speed that drifts by a third.
func tuneModel(t *testing.T, seed uint64, job Job, program model, environ ...string) (*Result, params.Settings, error) {
	var err error
	if job.Start, err = params.Load(environ, nil); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	var clock time.Duration
	job.Ranks, job.Progress = 4, func(time.Duration, string) {}
	job.Run = func(entries []string, limit time.Duration) (Outcome, error) {
		s, _ := job.settingsWith(entries)
		took, memory := program(&s)
		took *= (1 + 0.05*random.NormFloat64()) * (1.15 + 0.15*math.Sin(clock.Seconds()/20))
		if random.IntN(20) == 0 {
			took *= 1.5
		}
		outcome := Outcome{Elapsed: min(seconds(took), limit), Time: seconds(took), Memory: int(memory * params.MiB), Long: true, Starved: true}
		if clock += outcome.Elapsed; took == 0 || outcome.Time > limit {
			return outcome, errors.New("it failed\nSLUICE_LANES=63")
		}
		return outcome, nil
	}
	result, err := job.Search(t.Context())
	if clock > job.Budget+time.Second {
		t.Errorf("the search took %v of %v", clock, job.Budget)
	}
	if err != nil {
		return nil, params.Settings{}, err
	}
	path := filepath.Join(t.TempDir(), "tuned.conf")
	if err := os.WriteFile(path, []byte(result.File([]string{"sluice", "a\nSLUICE_LANES=63\r"})), 0o600); err != nil {
		t.Fatal(err)
	}
	written, err := params.FromEnviron([]string{"SLUICE_PARAMFILE=" + path})
	written.Paramfile = ""
	return result, written, err
}

func TestNoiseIsNoGain(t *testing.T) {
	const searches, mostClaims = 40, 2 // each may be fooled with the chance doubt
	claims := 0
	for seed := range uint64(searches) {
		result, written, err := tuneModel(t, seed, Job{Budget: 40 * time.Second}, func(*params.Settings) (float64, float64) { return 0.3, 10 })
		if err != nil {
			t.Fatal(err)
		}
		if written != params.Default() || !strings.HasPrefix(result.Verdict()[0], "Keep the defaults") {
			claims++
		}
	}
	if claims > mostClaims {
		t.Errorf("%d of %d searches claimed a gain", claims, searches)
	}
}

func TestGainsAreFoundAndCombined(t *testing.T) {
	result, written, err := tuneModel(t, 1, Job{Budget: time.Minute}, func(s *params.Settings) (took, _ float64) {
		took = 0.2
		if s.LongestEager() >= 100*params.KiB {
			took -= 0.04
		}
		if s.Budget > 32*params.MiB {
			took -= 0.04
		}
		return took * map[string]float64{"auto": 1, "staging": 1000}[s.Copy], 10
	}, "SLUICE_INTERFACES=eth0, eth1")
	if err != nil || written.LongestEager() != 128*params.KiB || written.Budget != 64*params.MiB || written.Interfaces != "eth0, eth1" || written.Lanes != 8 {
		t.Fatalf("got %+v, %v", written, err)
	}
	if !strings.Contains(result.Verdict()[0], "is faster") || result.ratio.low > 0.6 || result.ratio.high < 0.6 || len(result.Failures()) != 2 {
		t.Errorf("got %q and %q", result.Verdict(), result.Failures())
	}
}

func TestABadStartIsUndone(t *testing.T) {
	result, written, err := tuneModel(t, 2, Job{Budget: 30 * time.Second}, func(s *params.Settings) (float64, float64) {
		return 0.3 + 100/float64(s.Budget), 10
	}, "SLUICE_BUDGET=512")
	if err != nil || written.Budget < 8*params.MiB || strings.Join(result.Overridden(), " ") != "SLUICE_BUDGET" {
		t.Fatalf("got %+v, %v", written, err)
	}
}

func TestMemoryCap(t *testing.T) {
	program := func(s *params.Settings) (float64, float64) {
		return 0.2 + 0.2/float64(1+s.Lanes), 10 + float64(s.Lanes*(s.LaneSize+s.StagingSize))/params.MiB
	}
	result, written, err := tuneModel(t, 3, Job{Budget: time.Minute, MemoryCap: 12 * params.MiB}, program)
	if _, memory := program(&written); err != nil || memory > 12 || written.Lanes == 0 || strings.Contains(result.Verdict()[0], "faster") {
		t.Errorf("got %+v, %v", written, err)
	}
	result, written, err = tuneModel(t, 3, Job{Budget: time.Minute, MemoryCap: 10 * params.MiB}, program)
	if err != nil || written.Lanes != 0 || !strings.HasPrefix(result.Verdict()[1], "It is slower") {
		t.Errorf("got %+v, %v", written, err)
	}
	if _, _, err := tuneModel(t, 3, Job{Budget: time.Minute, MemoryCap: 9 * params.MiB}, program); !errors.Is(err, errNoFit) {
		t.Errorf("got %v", err)
	}
}

func TestEveryBudgetIsKeptOrRefused(t *testing.T) {
	for budget := 2 * time.Second; budget < 20*time.Second; budget += time.Second {
		_, _, err := tuneModel(t, uint64(budget), Job{Budget: budget}, func(*params.Settings) (float64, float64) { return 0.3, 10 })
		if err != nil && (budget > 13*time.Second || !strings.Contains(err.Error(), "give --budget")) || err == nil && budget < 5*time.Second {
			t.Errorf("with %v: %v", budget, err)
		}
	}
}

func TestIntervalsFollowTheBinomial(t *testing.T) {
	// For 20 coins the chance of at most 4 heads is 0.0059, and of at most 5 it is 0.0207.
	for n, want := range map[int][2]float64{leastPairs - 1: {0, math.Inf(1)}, leastPairs: {1, 7}, 20: {5, 16}} {
		var samples []float64
		for i := range n {
			samples = append(samples, float64(n-i))
		}
		if e := estimateMedian(samples); [2]float64{e.low, e.high} != want || e.median != float64(n+1)/2 {
			t.Errorf("%d samples: got %+v, want %v", n, e, want)
		}
	}
}

func TestReadOutput(t *testing.T) {
	output := strings.Repeat("x", 1<<16) + strings.Repeat("\nstep", 99) +
		"\nSLUICE_TRIAL 1 9 700 true false\n[0] SLUICE_TRIAL 0 5 100 false false\n\nSLUICE_TRIAL 0 6 200 false false\nSLUICE_TRIAL ends\n"
	outcome, tail := ReadOutput(strings.NewReader(output))
	if outcome != (Outcome{Time: 11, Memory: 700, Long: true}) || tail != strings.Repeat("step\n", tailLines-1)+"SLUICE_TRIAL ends" {
		t.Errorf("got %+v and %q", outcome, tail)
	}
}
