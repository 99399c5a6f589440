package coll

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

const allStreamed = "SLUICE_ALGORITHMS=bcast=shared,gather=shared,scatter=shared,reduce=streamed,allgather=streamed,alltoall=streamed,reduce_scatter=streamed"

// withPipes has a rank act as if it had a core of its own, and banks of so many bytes.
func (m *member) withPipes(bank int) { m.world.bank, m.world.crowding = bank, 1 }

// Scans and Allreduce come between the streams, and use the same banks in rounds.
func TestStreamsWrapAroundTheirPipes(t *testing.T) {
	t.Parallel()
	calls := 200
	if scaled() {
		calls = 40
	}
	for _, c := range []struct{ size, bank int }{{2, pageBytes}, {2, 64 << 10}, {3, 2 * pageBytes}, {6, 4 * pageBytes}} {
		runJob(t, c.size, func(m *member) error {
			m.withPipes(c.bank)
			dice := rand.New(rand.NewPCG(uint64(c.size), 7))
			for call := range calls {
				next := randomTrial(dice, m.size)
				next.element, next.plain = 1+call%3, call%2 == 0
				if next.count = dice.IntN(c.bank / m.size / 2 >> (call % 5)); call%8 == 0 {
					clear(m.world.arena.stream.routes) // a trial of bypassing follows
				}
				if err := next.try(m.world, intra(m.rank, m.size), form(dice.IntN(2))); err != nil {
					return err
				}
			}
			return nil
		}, allStreamed)
	}
}

func TestAWriterLeavesBeforeItsReadersCome(t *testing.T) {
	for _, k := range []kind{bcast, scatter, scatterv, gather, gatherv, reduce} {
		size, writers := 3, 1
		fromRoot := k == bcast || k == scatter || k == scatterv
		if !fromRoot {
			writers = 2
		}
		var left sync.WaitGroup
		left.Add(writers)
		runJob(t, size, func(m *member) error {
			if fromRoot == (m.rank == 0) {
				defer left.Done()
			} else {
				left.Wait()
			}
			return trial{kind: k, count: 20000, element: 1, plain: true}.try(m.world, intra(m.rank, m.size), blockingForm)
		}, allStreamed)
	}
}

// Rank 1 has the wrong length, which is several pipes more or less than rank 0's.
func TestStreamsEndWhenLengthsDiffer(t *testing.T) {
	const words = 5000
	for _, wrong := range []int{100, 3 * words} {
		runJob(t, 2, func(m *member) error {
			m.withPipes(2 * pageBytes)
			n := []int{words, wrong}[m.rank]
			for _, call := range []Call{
				Bcast(wordsOf(n), 0), Scatter(wordsOf(2*n), wordsOf(n), 0), Gather(wordsOf(n), wordsOf(2*n), 1),
				Reduce(wordsOf(n), wordsOf(n), adding, 1), Alltoall(wordsOf(2*n), wordsOf(2*n)), ReduceScatterBlock(wordsOf(2*n), wordsOf(n), adding),
			} {
				if err := run(m.world, call); m.rank == 1 && !errors.Is(err, classOf(words, wrong)) {
					return fmt.Errorf("%v of %d words: got %w", call.kind, wrong, err)
				}
				if err := (trial{kind: call.kind, count: 3000, element: 1}).try(m.world, intra(m.rank, m.size), blockingForm); err != nil {
					return err
				}
			}
			return nil
		}, allStreamed)
	}
}

func TestAStreamedVFormTakesAShortBlock(t *testing.T) {
	const room = 5000
	runJob(t, 2, func(m *member) error {
		m.withPipes(2 * pageBytes)
		for _, sent := range []int{0, 1, 2500, room + 1} {
			block, place := slices.Repeat([]uint64{7}, sent), make([]uint64, room+1)
			in, out, none := datatype.Values(block), datatype.Values(place[:room]), datatype.Buffer{}
			gathering := Gatherv([]datatype.Buffer{in, none}[m.rank], []datatype.Buffer{out, none}, 1)
			for _, call := range []Call{gathering, Scatterv([]datatype.Buffer{none, in}, []datatype.Buffer{none, out}[m.rank], 0)} {
				clear(place)
				err := run(m.world, call)
				if m.rank == 1 && (errors.Is(err, fault.Truncate) != (sent > room) || slices.Index(place, 0) != min(sent, room)) {
					return fmt.Errorf("%v of %d words filled %d: %w", call.kind, sent, slices.Index(place, 0), err)
				}
			}
		}
		return nil
	}, allStreamed)
}

func TestScatterByAttachAndItsFallback(t *testing.T) {
	for _, method := range []string{"auto", "staging"} {
		runJob(t, 4, func(m *member) error {
			for salt := range 8 {
				c := trial{kind: scatter, count: 700, element: 1, root: salt % m.size, salt: salt, plain: salt < 4}
				if err := c.try(m.world, intra(m.rank, m.size), form(salt%2)); err != nil {
					return err
				}
			}
			return nil
		}, "SLUICE_ALGORITHMS=scatter=attach", "SLUICE_COPY="+method)
	}
}

func TestARouteFollowsTheTimesOfItsSamples(t *testing.T) {
	r := route{blocks: trialBlocks, bypassed: 400}
	for _, c := range []struct {
		sample   time.Duration
		bypasses bool
	}{{300, false}, {9000, false}, {450, false}, {900, false}, {900, true}, {300, false}} {
		if r.cached[0], r.cached[1] = c.sample, r.cached[0]; r.bypassesNext() != c.bypasses {
			t.Errorf("after samples of %v, the choice is not %t", r.cached, c.bypasses)
		}
	}
}
