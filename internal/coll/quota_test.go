package coll

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Rank 0 starts every call before its peers start any, and each starts persistent ones in its own order.
func TestScratchOfCallsInFlightIsBounded(t *testing.T) {
	t.Parallel()
	const size, calls, words = 3, 100, 1 << 15
	for _, c := range []struct {
		name, setting string
		form          form
		team          func(m *member) *Team
	}{
		{"nonblocking", "", nonblockingForm, (*member).dup},
		{"shared", "SLUICE_ALGORITHMS=allreduce=shared", nonblockingForm, func(m *member) *Team { return m.world }},
		{"persistent", "", persistentForm, (*member).dup},
		{"checked", "SLUICE_CHECK=1", persistentForm, (*member).dup},
		{"nonblocking across", "", nonblockingForm, func(m *member) *Team { return m.halves(2) }},
		{"persistent across", "", persistentForm, func(m *member) *Team { return m.halves(2) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			started := make(chan struct{})
			release := sync.OnceFunc(func() { close(started) })
			runJob(t, size, func(m *member) (err error) {
				defer release()
				team, own := c.team(m), rand.New(rand.NewPCG(5, uint64(m.rank)))
				in, outs, requests := make([]uint64, words+calls), make([][]uint64, calls), make([]engine.Request, calls)
				for i := range in {
					in[i] = uint64(i)
				}
				if m.rank > 0 {
					<-started
				}
				start := team.Start
				if c.form == persistentForm {
					start = team.Persistent
				}
				for i := range requests {
					outs[i] = make([]uint64, words)
					call := Allreduce(datatype.Values(in[i:][:words]), datatype.Values(outs[i]), adding)
					if requests[i], err = start(&call); err != nil {
						return err
					}
				}
				for range c.form { // once, or twice if persistent
					for _, i := range own.Perm(calls) {
						if c.form == persistentForm {
							clear(outs[i])
							err = errors.Join(err, m.engine.Start(requests[i]))
						}
					}
					release()
					err = errors.Join(err, m.engine.WaitAll(requests, nil))
					for i, out := range outs {
						if got, want := out[words-1], uint64(team.peers()*(i+words-1)); got != want {
							return errors.Join(err, fmt.Errorf("call %d gave %d, want %d", i, got, want))
						}
					}
				}
				if peak := m.engine.Stats().PeakMemory; peak > 3*quotaBytes {
					return fmt.Errorf("%d bytes of library memory", peak)
				}
				return err
			}, c.setting)
		})
	}
}

// Calls that only rank 0 has started must not keep the others from their turn.
func TestPersistentCallDoesNotWaitForOneThatIsNotStarted(t *testing.T) {
	t.Parallel()
	runJob(t, 2, func(m *member) (err error) {
		team, requests := m.dup(), make([]engine.Request, 8)
		for i := range requests {
			call := Allreduce(InPlace(), wordsOf(1<<16), adding)
			if requests[i], err = team.Persistent(&call); err != nil {
				return err
			}
		}
		for i := range requests {
			if m.rank == 0 {
				err = errors.Join(err, m.engine.Start(requests[i]))
			} else {
				last := requests[len(requests)-1-i:][:1]
				err = errors.Join(err, m.engine.Start(last[0]), m.engine.WaitAll(last, nil))
			}
		}
		return errors.Join(err, m.engine.WaitAll(requests, nil))
	})
}

// Rank 0's send is blocked until the cycle through rank 1's last call, which has no share yet, is found.
func TestCycleThroughACallThatAwaitsItsQuotaIsFound(t *testing.T) {
	runJob(t, 2, func(m *member) (err error) {
		team, context, data, requests := m.dup(), m.context(), wordsOf(1<<15), make([]engine.Request, 4)
		if m.rank == 0 {
			err = m.engine.Send(&context, data, 1, 0, engine.Standard)
		}
		for i := 0; err == nil && i < len(requests); i++ {
			call := Allreduce(InPlace(), wordsOf(1<<18), adding)
			requests[i], err = team.Start(&call)
		}
		err = errors.Join(err, m.engine.WaitAll(requests[3:], nil), m.engine.WaitAll(requests[:3], nil))
		if m.rank == 1 && err == nil {
			_, err = m.engine.Recv(&context, data, 0, 0)
		}
		return err
	})
}

// Every call is large enough to count against the quota. Each rank starts the persistent ones of both teams in its own
// order, among the nonblocking ones, and then blocks on a call that comes after them all.
func TestQuotasWithCallsOfAllFormsOnSeveralTeams(t *testing.T) {
	t.Parallel()
	const calls, words = 10, 1 << 15
	main := func(m *member) (err error) {
		teams, own := []*Team{m.world, m.dup()}, rand.New(rand.NewPCG(8, uint64(m.rank)))
		var sums [][]uint64
		next := func() *Call {
			sums = append(sums, slices.Repeat([]uint64{uint64(len(sums))}, words))
			return new(Allreduce(InPlace(), datatype.Values(sums[len(sums)-1]), adding))
		}
		requests := make([]engine.Request, 2*calls)
		for i := range requests {
			if requests[i], err = teams[i%2].Persistent(next()); err != nil {
				return err
			}
		}
		var queued [2][]*Call
		for i := range requests {
			queued[i%2] = append(queued[i%2], next())
		}
		for _, i := range own.Perm(2 * calls) {
			r, failure := teams[i%2].Start(queued[i%2][0])
			queued[i%2], requests = queued[i%2][1:], append(requests, r)
			err = errors.Join(err, failure, m.engine.Start(requests[i]))
		}
		err = errors.Join(err, teams[1].Run(next()), teams[0].Run(next()))
		for _, i := range own.Perm(len(requests)) {
			err = errors.Join(err, m.engine.WaitAll(requests[i:][:1], nil))
		}
		for i, sum := range sums {
			if want := uint64(i * m.size); sum[0] != want || sum[words-1] != want {
				return errors.Join(err, fmt.Errorf("call %d gave %d and %d, want %d", i, sum[0], sum[words-1], want))
			}
		}
		return err
	}
	runJob(t, 3, main, "SLUICE_ALGORITHMS=allreduce=doubling")
	runSpread(t, []int{0, 1, 0}, main)
}
