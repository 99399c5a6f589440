//go:build endurance && linux

package endurance

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/mpi"
)

var stopsFor = flag.Duration("stops", 2*time.Second, "how long each job runs whose ranks are stopped again and again")

// A rank that is stopped may be in the middle of a frame in a peer's inbox, or have many senders' buffers wait for it.
func TestStops(t *testing.T) {
	for _, l := range []struct {
		name  string
		size  int
		flags []string
	}{
		{"shm", 32, nil},
		{"small rings", 8, []string{"SLUICE_INBOX_SIZE=8KiB", "SLUICE_LANE_SIZE=8KiB", "SLUICE_LANES=1"}},
		{"tcp", 48, []string{"SLUICE_TRANSPORTS=tcp", "SLUICE_WINDOW=16KiB"}}, // more peers than send buffers
	} {
		t.Run(l.name, func(t *testing.T) {
			j := newJobOf(t, l.size, *stopsFor+*deadline, nil, append(l.flags, program, "bursts", stopsFor.String())...)
			j.start()
			stops := make(chan int)
			go func() { stops <- j.stopRanks() }()
			if j.finish() != nil {
				t.Error(&j.stderr)
			}
			t.Log(<-stops, "stops")
		})
	}
}

// stopRanks keeps a few ranks stopped, and changes them all the time, until the job is over. It returns how many it stopped.
func (j *job) stopRanks() (stops int) {
	const atOnce, between = 4, 500 * time.Microsecond
	random := rand.New(rand.NewPCG(*seed, 0))
	for alive := j.processes(); len(alive) > 0; alive = j.processes() {
		alive = slices.DeleteFunc(alive, func(p *os.Process) bool { return !strings.HasPrefix(describe(p), program) })
		for range 10 * len(alive) / atOnce {
			random.Shuffle(len(alive), func(a, b int) { alive[a], alive[b] = alive[b], alive[a] })
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
				for _, victim := range alive[:min(atOnce, len(alive))] {
					if victim.Signal(signal) == nil && signal == syscall.SIGSTOP {
						stops++
					}
				}
				time.Sleep(between)
			}
		}
	}
	return stops
}

// bursts has every rank send a few messages to every other, and many to one that changes now and then, so that lanes
// open and close. All have one tag, so a message that passes another has the wrong length or bytes.
func bursts(world *mpi.Comm) error {
	const longest, roundsToFavourite = 16 << 10, 4
	length, _ := time.ParseDuration(os.Args[2])
	rank, size, noise := world.Rank(), world.Size(), make([]byte, 2*longest)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	burst := func(round, from, to int) (messages [][]byte) {
		random := rand.New(rand.NewPCG(uint64(round), uint64(from*size+to)))
		count := 1 + random.IntN(3)
		if to == (from+1+round/roundsToFavourite)%size {
			count = 200
		}
		for range count {
			messages = append(messages, noise[random.IntN(longest):][:random.IntN(longest>>random.IntN(12))])
		}
		return messages
	}
	for round, began, goOn := 0, time.Now(), []bool{true}; goOn[0]; round++ {
		var requests []mpi.Request
		for step := range size {
			to := (rank + step) % size
			for _, message := range burst(round, rank, to) {
				requests = append(requests, mpi.Isend(world, message, to, 0))
			}
		}
		got := make([]byte, longest)
		for step := range size {
			from := (rank + size - step) % size
			for i, message := range burst(round, from, rank) {
				if status, err := mpi.Recv(world, got, from, 0); err != nil {
					return err
				} else if !bytes.Equal(got[:status.Count], message) {
					return fmt.Errorf("message %d of round %d from rank %d is wrong", i, round, from)
				}
			}
		}
		if err := mpi.WaitAll(requests...); err != nil {
			return err
		}
		goOn[0] = time.Since(began) < length
		if err := mpi.Bcast(world, goOn, 0); err != nil {
			return err
		}
	}
	return nil
}
