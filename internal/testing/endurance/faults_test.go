//go:build endurance && linux

package endurance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

var faults = flag.Uint64("faults", 20, "how many jobs of each layout to break")

// exchange is short, so that many faults fall in Init and Finalize.
func exchange(world *mpi.Comm) error {
	for turn := range 14 {
		if err := exchangeOnce(world, turn); err != nil {
			return err
		}
	}
	return nil
}

// exchangeOnce checks a shift, an Alltoall and an Allreduce, of a size that the turn chooses.
func exchangeOnce(c *mpi.Comm, turn int) error {
	rank, size, count := c.Rank(), c.Size(), 1<<(turn%14)
	mine := slices.Repeat([]int{turn + rank}, size*count)
	shifted, blocks, sums := slices.Clone(mine), make([]int, len(mine)), make([]int, len(mine))
	left := (rank + size - 1) % size
	if _, err := mpi.SendrecvReplace(c, shifted, (rank+1)%size, 0, left, 0); err != nil {
		return err
	}
	if err := mpi.Alltoall(c, mine, blocks); err != nil {
		return err
	}
	if err := mpi.Allreduce(c, mine, sums, mpi.Sum); err != nil {
		return err
	}
	for i := range mine {
		if shifted[i] != turn+left || blocks[i] != turn+i/count || sums[i] != size*turn+size*(size-1)/2 {
			return fmt.Errorf("wrong data in turn %d, at %d", turn, i)
		}
	}
	return nil
}

// A killed process is named, or else the host that was lost with it.
var namesTheCause = regexp.MustCompile(`(?m)^sluice: .*(killed|SIGKILL|host [ab])`)

func TestFaults(t *testing.T) {
	for _, l := range layouts {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			words, began := append(slices.Clip(l.flags), program, "exchange"), time.Now()
			j := newJob(t, *deadline, nil, words...)
			if j.start(); j.finish() != nil {
				t.Fatal(&j.stderr)
			}
			span, outcomes := time.Since(began), map[string]int{}
			for seed, struck := *seed, uint64(0); struck < *faults && !t.Failed(); seed++ {
				outcome := strike(newJob(t, *deadline, nil, words...), seed, span)
				if outcomes[outcome]++; outcome == "missed" {
					span -= span / 8
				} else {
					span, struck = span+span/64, struck+1
				}
			}
			t.Log(outcomes)
		})
	}
}

// strike kills one process of a job at some moment of the span, or stops it for a while.
func strike(j *job, seed uint64, span time.Duration) (outcome string) {
	random := rand.New(rand.NewPCG(seed, 0))
	moment := func(longest time.Duration) time.Duration { return time.Duration(random.Float64() * float64(longest)) }
	j.start()
	time.Sleep(moment(span))
	outcome = "missed"
	var victim *os.Process
	var name string
	if alive := j.processes(); len(alive) > 0 {
		victim = alive[random.IntN(len(alive))]
		name = describe(victim)
		if stop := random.IntN(3) == 0; !stop && victim.Kill() == nil {
			outcome = "killed"
		} else if stop && victim.Signal(syscall.SIGSTOP) == nil {
			time.Sleep(moment(200 * time.Millisecond))
			outcome, _ = "stopped", victim.Signal(syscall.SIGCONT)
		}
	}
	switch err := j.finish(); {
	case err == nil && outcome == "killed":
		return "killed when done"
	case err == nil:
	case outcome == "killed" && victim.Pid == j.Process.Pid:
		return "killed the launcher"
	case outcome != "killed" || !namesTheCause.Match(j.stderr.Bytes()):
		j.t.Errorf("-seed %d %s %q, and the job ended with %v:\n%s", seed, outcome, name, err, &j.stderr)
	}
	return outcome
}
