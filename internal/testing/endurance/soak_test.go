//go:build endurance && linux

package endurance

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/testing/conformance"
	"github.com/sluice-mpi/sluice/mpi"
)

var soakFor = flag.Duration("soak", 0, "how long each job runs random programs, after its first few")

func TestSoak(t *testing.T) {
	variants := conformance.Variants()
	var running sync.WaitGroup // all at once, to keep the machine busy
	defer running.Wait()
	for _, l := range layouts {
		for _, v := range []conformance.Variant{variants[0], variants[len(variants)-1]} {
			running.Go(func() {
				t.Run(l.name+", "+v.Name, func(t *testing.T) {
					role := []string{program, "soak", fmt.Sprint(*seed), soakFor.String(), deadline.String()}
					j := newJob(t, *soakFor+2**deadline, nil, slices.Concat(l.flags, v.Settings, role)...)
					if j.start(); j.finish() != nil {
						t.Error(&j.stderr)
					}
					t.Log(strings.ReplaceAll(j.stdout.String(), "finalized\n", ""))
				})
			})
		}
	}
}

// holdings are what a rank would leak.
type holdings struct{ Descriptors, Goroutines, HeapKiB, LibraryKiB, ResidentKiB int }

func holdingsOf(world *mpi.Comm) holdings {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/proc/self/fd")
	pages, _ := os.ReadFile("/proc/self/statm")
	resident, _ := strconv.Atoi(strings.Fields(string(pages))[1])
	return holdings{len(descriptors), runtime.NumGoroutine(), int(memory.HeapAlloc >> 10), int(world.Stats().Memory >> 10), resident * os.Getpagesize() >> 10}
}

// within allows for pools that are full or empty, and for a call that is being answered. It leaves resident memory to the reader.
func (h holdings) within(early holdings) bool {
	const few, pools = 8, 8 << 10
	return h.Descriptors <= early.Descriptors+few && h.Goroutines <= early.Goroutines+2*few &&
		h.HeapKiB <= early.HeapKiB+pools && h.LibraryKiB <= early.LibraryKiB+pools
}

// soak has several goroutines of each rank run programs at once, on communicators that come and go.
func soak(world *mpi.Comm) error {
	const threads, warmRounds, leastRounds = 3, 3, 6
	next, _ := strconv.ParseUint(os.Args[2], 10, 64)
	length, _ := time.ParseDuration(os.Args[3])
	patience, _ := time.ParseDuration(os.Args[4])
	hung := time.AfterFunc(patience, func() { panic("a round hung") })
	defer hung.Stop()
	var early holdings
	for round, began := 1, time.Now(); ; round++ {
		var running sync.WaitGroup
		for range threads {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			seed := next
			// Another goroutine's sends can look like a cycle, so no program may insist that the budget never stretches.
			running.Go(func() {
				if err := errors.Join(conformance.RunProgram(c, seed, false), exchangeOnce(c, int(seed)), c.Free()); err != nil {
					fmt.Fprintln(os.Stderr, err)
					world.Abort(1)
				}
			})
			next++
		}
		running.Wait()
		hung.Reset(patience)
		goOn := []bool{round < leastRounds || time.Since(began) < length}
		if err := mpi.Bcast(world, goOn, 0); err != nil {
			return err
		}
		if round == warmRounds {
			early = holdingsOf(world)
		}
		if goOn[0] {
			continue
		}
		late := holdingsOf(world)
		summary := fmt.Sprintf("rank %d, %d programs: from %+v to %+v", world.Rank(), round*threads, early, late)
		if !late.within(early) {
			return errors.New(summary)
		}
		fmt.Println(summary)
		return nil
	}
}
