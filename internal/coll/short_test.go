package coll

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/coll/short"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
)

func TestShortCallsOfEveryKindNeedNoMessage(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3, 4, 5, 7, 8, 13, 17, 33} {
		if scaled() && size > 7 {
			continue
		}
		runJob(t, size, func(m *member) error {
			calls := 0
			for k := range neighborAllgather {
				for _, c := range []trial{{count: 1, element: 1}, {count: 3, element: 2, root: size - 1}, {count: 40 / size, element: 1, root: size / 2}} {
					for f := range persistentForm {
						calls++
						c.kind, c.salt, c.plain = k, calls, calls%5 == 0
						if c.kind.scatters() && size > 8 {
							c.count, c.element = 1, 1
						}
						if err := c.try(m.world, intra(m.rank, m.size), f); err != nil {
							return err
						}
					}
				}
			}
			// A ReduceScatter whose counts are all zero has nothing to do.
			if got, sent := int(m.world.short.Calls()), m.engine.Stats().Eager.Messages; got > calls || got < calls-6 || sent > 0 {
				return fmt.Errorf("%d of %d calls were short, and %d messages were sent", got, calls, sent)
			}
			return nil
		})
	}
}

// Most calls have a root, so that ranks drift apart by whole laps of the slots and of the payload area.
func TestShortCallsKeepTheirDataOverManyLaps(t *testing.T) {
	t.Parallel()
	for _, size := range []int{2, 3} {
		runJob(t, size, func(m *member) error {
			dice := rand.New(rand.NewPCG(uint64(size), 7))
			for range 12 {
				c := trial{kind: []kind{bcast, gather, gatherv, scatter, scatterv, reduce, scan}[dice.IntN(7)], element: 1, root: dice.IntN(size)}
				longest := 1 << dice.IntN(12)
				for range min(dice.IntN(600), 40000/longest) {
					c.count, c.salt, c.plain = 1+dice.IntN(longest), dice.IntN(1000), true
					if err := c.try(m.world, intra(m.rank, m.size), blockingForm); err != nil {
						return err
					}
				}
			}
			return mix(m, m.world, 5, 100)
		})
	}
}

// The ranks that have data make a whole ring of calls before the one that needs it makes any, and no more.
func TestARankThatNeedsNothingRunsAheadByOneRing(t *testing.T) {
	const size = 3
	for _, k := range []kind{bcast, gather, gatherv, scatter, scatterv, reduce, scan, exscan} {
		for f := range persistentForm {
			var ahead sync.WaitGroup
			var begun atomic.Int64
			ahead.Add(size - 1)
			runJob(t, size, func(m *member) error {
				c, slots := trial{kind: k, count: 1, element: 1, root: size - 1, plain: true}, m.world.short.Slots()
				if k == bcast || k == scatter || k == scatterv {
					c.root = 0
				}
				for c.salt = range 3 * slots {
					switch {
					case m.rank == size-1:
						ahead.Wait()
						begun.Add(1)
					case c.salt == slots:
						ahead.Done()
					}
					if err := c.try(m.world, intra(m.rank, m.size), f); err != nil {
						return err
					}
					if lead := c.salt + 1 - int(begun.Load()); m.rank == 0 && lead > slots {
						return fmt.Errorf("%v: %d calls ahead, with %d slots", k, lead, slots)
					}
				}
				return nil
			})
		}
	}
}

func TestVFormsMixShortAndLongBlocks(t *testing.T) {
	t.Parallel()
	runJob(t, 4, func(m *member) error {
		for salt := range 90 {
			c := trial{kind: []kind{gatherv, scatterv, alltoallv}[salt%3], count: []int{3, 1200, 4000, 3, 3}[salt%5], element: 1, root: salt % 4, salt: salt, plain: salt%7 > 0}
			if err := c.try(m.world, intra(m.rank, m.size), form(salt/3%2)); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestLongAlltoallvsAreTriedEverMoreRarely(t *testing.T) {
	runJob(t, 2, func(m *member) error {
		tried := func(calls, words int) (uint64, error) {
			before := m.world.short.Calls()
			ins, outs := []datatype.Buffer{wordsOf(words), wordsOf(words)}, []datatype.Buffer{wordsOf(words), wordsOf(words)}
			for range calls {
				if err := run(m.world, Alltoallv(ins, outs)); err != nil {
					return 0, err
				}
			}
			return m.world.short.Calls() - before, nil
		}
		long, err := tried(100, 3000)
		brief, later := tried(2*mostSkips, 1)
		if long > 8 || brief < mostSkips {
			return fmt.Errorf("%d long calls and %d short ones were tried", long, brief)
		}
		return errors.Join(err, later)
	})
}

func TestShortCallsNoticeRanksThatDisagree(t *testing.T) {
	for _, c := range []struct {
		call  func(rank int) Call
		class error
	}{
		{func(rank int) Call { return Bcast(wordsOf(90-rank), 0) }, fault.Truncate},
		{func(rank int) Call { return Bcast(wordsOf(8+rank), 0) }, fault.Mismatch},
		{func(rank int) Call { return Reduce(wordsOf(7-rank), wordsOf(6), adding, 1) }, fault.Truncate},
		{func(rank int) Call { return []Call{Bcast(wordsOf(1), 0), Gather(wordsOf(1), wordsOf(2), 1)}[rank] }, fault.Mismatch},
		{func(rank int) Call { return Gatherv(wordsOf(2-rank), []datatype.Buffer{wordsOf(1), wordsOf(1)}, 1) }, fault.Truncate},
		{func(rank int) Call { return Gatherv(wordsOf(1), []datatype.Buffer{wordsOf(9000), wordsOf(1)}, 1) }, nil},
		{func(rank int) Call { return Scatterv([]datatype.Buffer{wordsOf(1), wordsOf(3)}, wordsOf(1+rank), 0) }, fault.Truncate},
		{func(rank int) Call { return Scatterv([]datatype.Buffer{wordsOf(1), wordsOf(1)}, wordsOf(1+rank), 0) }, nil},
		{func(rank int) Call {
			return Alltoallv([]datatype.Buffer{wordsOf(1), wordsOf(2)}, []datatype.Buffer{wordsOf(1 + 2*rank), wordsOf(1 + rank)})
		}, fault.Mismatch},
	} {
		runJob(t, 2, func(m *member) error {
			for f := range persistentForm {
				call := c.call(m.rank)
				if err := perform(m.world, f, call, ignore, succeeded); m.rank == 1 && !errors.Is(err, c.class) {
					return fmt.Errorf("%v: got %w; want %w", call.kind, err, c.class)
				}
			}
			return trial{kind: allreduce, count: 2, element: 1}.try(m.world, intra(m.rank, m.size), blockingForm)
		})
	}
}

func TestAShortReductionGivesAnOperationItsOwnLayout(t *testing.T) {
	const count, extent = 5, 40
	pair, _ := datatype.IndexedBlock(1, []int{-2, 1}, datatype.Basic(datatype.Float, word, word))
	pair, _ = datatype.Resized(pair, -16, extent)
	view := func(base unsafe.Pointer, count int) datatype.Buffer {
		b, _ := pair.Buffer(base, 0, count)
		return b
	}
	user := Op{Size: 2 * word, Func: gapped{extent}, Shape: &Shape{extent, pair.TrueLower(), pair.TrueExtent(), view}}
	runJob(t, 5, func(m *member) error {
		var f fixture
		data := view(unsafe.Pointer(&make([]uint64, 5*count+5)[2]), count)
		f.fill(data, m.rank, 0)
		f.wants = []content{{data, func(i int) uint64 { return treeOf(0, m.size, i) }}}
		if err := perform(m.world, blockingForm, Allreduce(InPlace(), data, user), f.reset, f.verify); err != nil || m.world.short.Calls() != 1 {
			return errors.Join(err, errors.New("it was not one short call"))
		}
		return nil
	})
}

// startSum starts an Allreduce in place as C does. The caller keeps the values alive.
func startSum(team *Team, values []uint64) (engine.Request, error) {
	c := short.Call{Kind: short.Allreduce, Bytes: word * len(values), Loop: op.For(op.Sum, datatype.Scalar{Kind: datatype.Unsigned, Size: word})}
	c.In.Buffer, c.Out.Buffer = datatype.Values(values), datatype.Values(values)
	q, started, err := team.StartShort(&c)
	if err == nil && !started {
		err = errors.New("the call was not short")
	}
	return q, err
}

// teamWithArena is for a job of two.
func (m *member) teamWithArena() (team *Team, err error) {
	for team = m.dup(); team.short == nil && err == nil; {
		err = team.Barrier()
	}
	return team, err
}

// Rank 0 queues a call behind the one in the background, frees the team, and stays out of the library until rank 1 has both results.
func TestAShortCallInTheBackgroundOutlivesItsTeam(t *testing.T) {
	freed, over := make(chan struct{}), make(chan struct{})
	runJob(t, 2, func(m *member) error {
		m.spare.keep = 0
		team, err := m.teamWithArena()
		if err != nil {
			return err
		}
		arena, first, second := team.arena, []uint64{uint64(1 + m.rank)}, []uint64{uint64(10 + m.rank)}
		if m.rank == 1 {
			<-freed
		}
		q, err := startSum(team, first)
		call := Allreduce(InPlace(), datatype.Values(second), adding)
		queued, startErr := team.Start(&call)
		if team.Free(); m.rank == 0 {
			close(freed)
			<-over
		}
		if err = errors.Join(err, startErr, m.engine.WaitAll([]engine.Request{queued, q}, nil)); m.rank == 1 {
			close(over)
		}
		if err = errors.Join(err, m.world.Barrier()); first[0] != 3 || second[0] != 21 || !arena.abandoned.Load() {
			return fmt.Errorf("got %d and %d, and %d ranks have left the arena", first[0], second[0], arena.left.Load())
		}
		for range m.outliving.Range {
			return errors.New("the team is still kept")
		}
		return err
	})
}

func TestAShortCallInTheBackgroundReportsItsError(t *testing.T) {
	started := make(chan struct{})
	runJob(t, 2, func(m *member) error {
		values := make([]uint64, 1+m.rank)
		if m.rank == 1 {
			<-started
		}
		q, err := startSum(m.world, values)
		if m.rank == 0 {
			close(started)
			_, err = m.engine.Wait(q)
		}
		if want := []error{fault.Truncate, fault.Mismatch}[m.rank]; !errors.Is(err, want) || slices.Max(values) != 0 {
			return fmt.Errorf("got %w, want %w", err, want)
		}
		return m.world.Barrier()
	})
}

// Rank 0's first call fails after it has posted. Its second must not take rank 1's answer to the first.
func TestAShortCallThatFailedIsNotResumed(t *testing.T) {
	for name, sum := range map[string]func(*Team, datatype.Buffer) error{
		"at once":    func(team *Team, b datatype.Buffer) error { return team.Allreduce(b, b, adding) },
		"a schedule": func(team *Team, b datatype.Buffer) error { return run(team, Allreduce(InPlace(), b, adding)) },
	} {
		members, err := Jobs.Local(2, settingsOf(t))
		if err != nil {
			t.Fatal(err)
		}
		var teams [2]*Team
		for rank, m := range members {
			r, _ := NewRuntime(m.Engine)
			teams[rank] = r.World(engine.Context{ID: 1, Rank: int32(rank), Peers: jobRanks(0, 2)})
		}
		members[0].Engine.Fail(fault.Finalized)
		first, answer := sum(teams[0], wordsOf(1)), sum(teams[1], wordsOf(1))
		if second := sum(teams[0], wordsOf(1)); answer != nil || !errors.Is(first, fault.Finalized) || !errors.Is(second, fault.Finalized) {
			t.Errorf("%s: rank 0 got %v and %v, and rank 1 got %v", name, first, second, answer)
		}
		members[1].Engine.Fail(fault.Finalized)
		for _, m := range members {
			_ = m.Finalize() // it has failed
		}
	}
}

// Rank 0's send is blocked until the cycle through rank 1's call in the background is found.
func TestCycleThroughAShortCallIsFound(t *testing.T) {
	runJob(t, 2, func(m *member) (err error) {
		context, data, values := m.context(), wordsOf(1<<15), []uint64{1}
		if m.rank == 0 {
			err = m.engine.Send(&context, data, 1, 0, engine.Standard)
		}
		q, started := startSum(m.world, values)
		if err = errors.Join(err, started, m.engine.WaitAll([]engine.Request{q}, nil)); m.rank == 1 && err == nil {
			_, err = m.engine.Recv(&context, data, 0, 0)
		}
		if values[0] != 2 {
			return fmt.Errorf("got %d", values[0])
		}
		return err
	})
}

func TestShortCallsWorkInADirectCall(t *testing.T) {
	directsafe.Check(t, `/coll\.\(\*Team\)\.(Run|Start)Short$`)
}
