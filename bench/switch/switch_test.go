//go:build cluster && linux

package main

import (
	"math"
	"testing"
	"time"
)

func TestTheBusiestLinkSetsTheLimit(t *testing.T) {
	const block = 1448 * 100 // 1.2112 Mbit in frames
	for _, c := range []struct {
		trial        trial
		milliseconds float64
	}{
		{trial{hosts: 8, each: 1, rate: 100}, 7 * 12.112},
		{trial{hosts: 8, each: 1, rate: 100, trunk: 1000}, 7 * 12.112},
		{trial{hosts: 2, each: 3, rate: 100}, 9 * 12.112},
		{trial{hosts: 7, each: 1, rate: 1000, trunk: 100}, 12 * 12.112},
	} {
		if got := c.trial.linkMilliseconds(block); math.Abs(got-c.milliseconds) > 1e-6 {
			t.Errorf("%+v: got %g ms, want %g", c.trial, got, c.milliseconds)
		}
	}
}

// No load can make a job faster, so a time under the limit means that ranks went around the switch.
func TestPacingSparesTheSwitch(t *testing.T) {
	t.Chdir("../..")
	work := t.TempDir()
	const block = 16 << 10
	full := trial{hosts: 4, each: 4, rate: 50, queue: 32, rounds: 2, congestion: "cubic", timeout: 2 * time.Minute}
	start, err := full.prepare(t.Context(), "go", work)
	if err != nil {
		t.Fatal(err)
	}
	drops := func(pattern, window string) int {
		t.Setenv("SLUICE_WINDOW", window)
		r, err := full.measure(t.Context(), work, start, pattern, block)
		if limit := full.linkMilliseconds(block); err != nil || r.milliseconds < 0.8*limit {
			t.Fatalf("%s: got %+v, %v; the link allows %g ms", pattern, r, err, limit)
		}
		return r.drops
	}
	unpaced := drops("by-hand", "64MiB")
	for pattern := range byHand {
		if paced := drops(pattern, "0"); 10*paced >= unpaced {
			t.Errorf("%s: the switch dropped %d packets, and %d under a wide window", pattern, paced, unpaced)
		}
	}
}
