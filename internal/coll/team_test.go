package coll

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

const allShared = "SLUICE_ALGORITHMS=barrier=shared,bcast=shared,allgather=shared,alltoall=shared," +
	"reduce=sliced,allreduce=elected,reduce_scatter=shared,scan=elected"

func randomTrial(dice *rand.Rand, size int) trial {
	return trial{
		kind: kind(dice.IntN(int(neighborAllgather))), count: dice.IntN(1 << dice.IntN(13)), element: 1,
		root: dice.IntN(size), salt: dice.IntN(1000),
	}
}

// mix runs a seeded series of calls. Nonblocking ones pile up across blocking ones, and each rank
// collects them in an order of its own.
func mix(m *member, team *Team, seed uint64, calls int) error {
	dice, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, uint64(1+m.rank)))
	var flying []func() error
	for call := range calls {
		c, memory := randomTrial(dice, m.size), new(fixture)
		if dice.IntN(3) == 0 {
			if err := c.try(team, intra(m.rank, m.size), blockingForm); err != nil {
				return err
			}
		} else {
			staged := c.stage(intra(m.rank, m.size), memory)
			memory.reset()
			r, err := team.Start(&staged)
			if err != nil {
				return err
			}
			flying = append(flying, func() error {
				_, err := m.engine.Wait(r)
				return errors.Join(err, memory.verify())
			})
		}
		if call == calls-1 {
			team.Free()
		}
		for len(flying) > 0 && (call == calls-1 || own.IntN(3) == 0) {
			i := own.IntN(len(flying))
			if err := flying[i](); err != nil {
				return fmt.Errorf("seed %d: %w", seed, err)
			}
			flying = slices.Delete(flying, i, i+1)
		}
	}
	return nil
}

func TestCallsInFlightFromSeveralGoroutines(t *testing.T) {
	t.Parallel()
	calls := 80
	if scaled() {
		calls = 30
	}
	for _, setting := range []string{"", allShared, "SLUICE_CHECK=1"} {
		for _, size := range []int{2, 5} {
			runJob(t, size, func(m *member) error {
				failures := make([]error, 3)
				var all sync.WaitGroup
				for i, team := range []*Team{m.world, m.dup(), m.dup()} {
					all.Go(func() { failures[i] = mix(m, team, uint64(size*10+i), calls) })
				}
				all.Wait()
				return errors.Join(failures...)
			}, setting)
		}
	}
}

func TestPersistentCallsStartInAnyOrder(t *testing.T) {
	runJob(t, 4, func(m *member) error {
		team, dice := m.dup(), rand.New(rand.NewPCG(1, 2))
		requests, memories := make([]engine.Request, 24), make([]fixture, 24)
		for i := range requests {
			call := randomTrial(dice, m.size).stage(intra(m.rank, m.size), &memories[i])
			var err error
			if requests[i], err = team.Persistent(&call); err != nil {
				return err
			}
		}
		team.Free()
		own := rand.New(rand.NewPCG(3, uint64(m.rank)))
		for range 3 {
			var err error
			for _, i := range own.Perm(len(requests)) {
				memories[i].reset()
				err = errors.Join(err, m.engine.Start(requests[i]))
			}
			err = errors.Join(err, m.engine.WaitAll(requests, nil))
			for i := range memories {
				err = errors.Join(err, memories[i].verify())
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, allShared)
}

// Rank 0 starts the call and then stays out of the library until all the others have finished it.
func TestNonblockingCallsAdvanceInTheBackground(t *testing.T) {
	for _, name := range []string{"halving", "sliced"} {
		var others sync.WaitGroup
		others.Add(3)
		runJob(t, 4, func(m *member) error {
			var memory fixture
			call := trial{kind: allreduce, count: 100000, element: 1}.stage(intra(m.rank, m.size), &memory)
			memory.reset()
			r, err := m.world.Start(&call)
			if m.rank == 0 {
				others.Wait()
			} else {
				defer others.Done()
			}
			_, failure := m.engine.Wait(r)
			return errors.Join(err, failure, memory.verify())
		}, "SLUICE_ALGORITHMS=allreduce="+name)
	}
}

func TestSlowRootIsNotBuried(t *testing.T) {
	var rootAt atomic.Int64
	runJob(t, 3, func(m *member) error {
		in, out := make([]uint64, 1), make([]uint64, m.size)
		for call := range int64(10 * paceCalls) {
			if m.rank == 0 {
				rootAt.Store(call)
				runtime.Gosched()
			}
			if err := run(m.world, Gather(datatype.Values(in), datatype.Values(out), 0)); err != nil {
				return err
			}
			if lead := call - rootAt.Load(); lead > paceCalls {
				return fmt.Errorf("%d calls ahead of the root", lead)
			}
		}
		return nil
	}, "SLUICE_ALGORITHMS=gather=linear")
}

func TestScratchMemoryIsBounded(t *testing.T) {
	const words = 1 << 21
	runJob(t, 3, func(m *member) error {
		data := datatype.Values(make([]uint64, 3*words/4))
		for _, call := range []Call{Allreduce(InPlace(), data, adding), Scan(InPlace(), data, adding), Alltoall(InPlace(), data)} {
			if err := run(m.world, call); err != nil {
				return err
			}
		}
		if peak := m.engine.Stats().PeakMemory; peak > 4*scratchLimit {
			return fmt.Errorf("%d bytes of library memory for %d of data", peak, data.Len)
		}
		return nil
	}, "SLUICE_ALGORITHMS=allreduce=doubling,scan=doubling,alltoall=pairwise")
}

func TestSmallCallsAllocateNothing(t *testing.T) {
	if raceDetector {
		t.Skip("the race detector allocates")
	}
	for _, setting := range []string{"", "SLUICE_ALGORITHMS=barrier=dissemination,allreduce=doubling,bcast=binomial"} {
		runJob(t, 2, func(m *member) (err error) {
			in, out, root := datatype.Values(make([]uint64, 2)), datatype.Values(make([]uint64, 2)), 0
			ins, outs := []datatype.Buffer{in.Slice(0, word), in.Slice(word, word)}, []datatype.Buffer{out.Slice(0, word), out.Slice(word, word)}
			calls := func() {
				root = 1 - root
				for _, call := range [...]Call{Barrier(), Allreduce(in, out, adding), Bcast(in, root), Alltoallv(ins, outs)} {
					if failure := m.world.Run(&call); failure != nil {
						err = failure
					}
				}
			}
			const runs = 200
			if m.rank == 1 {
				for range runs + 1 {
					calls()
				}
			} else if allocations := testing.AllocsPerRun(runs, calls); allocations > 0 {
				return fmt.Errorf("%v allocations", allocations)
			}
			return err
		}, setting)
	}
}

func TestArenasAreBoundedAndComeBack(t *testing.T) {
	runJob(t, 3, func(m *member) error {
		var granted []int
		for range 3 {
			teams, count := make([]*Team, 2*regionUnits), 0
			for i := range teams {
				teams[i] = m.dup()
				c := trial{kind: alltoall + kind(i%2*3), count: 100, element: 1, salt: i}
				if err := c.try(teams[i], intra(m.rank, m.size), blockingForm); err != nil {
					return err
				}
				if teams[i].arena != nil {
					count++
				}
			}
			for _, team := range teams {
				team.Free()
			}
			granted = append(granted, count)
			if err := run(m.world, Barrier()); err != nil {
				return err
			}
		}
		if first := granted[0]; first < 4 || first >= regionUnits || slices.Min(granted) != first {
			return fmt.Errorf("teams with an arena, round by round: %v", granted)
		}
		return nil
	}, allShared)
}

func TestBusyTeamGetsAnArenaAmongManyIdleOnes(t *testing.T) {
	count := 100000
	if scaled() {
		count = 2000
	}
	runJob(t, 2, func(m *member) error {
		teams := make([]*Team, count)
		for i := range teams {
			teams[i] = m.dup()
			if i%10 == 0 {
				if err := run(teams[i], Barrier()); err != nil {
					return err
				}
			}
		}
		busy := teams[count-1]
		for range m.arenaAfter {
			if err := run(busy, Barrier()); err != nil {
				return err
			}
		}
		if busy.arena == nil {
			return errors.New("the busy team has no arena")
		}
		return nil
	})
}

func TestBadArgumentsGiveTheNumbers(t *testing.T) {
	runJob(t, 3, func(m *member) error {
		freed, inter := m.dup(), m.halves(1)
		freed.Free()
		for _, c := range []struct {
			team  *Team
			call  Call
			class fault.Class
			text  string
		}{
			{m.world, Bcast(wordsOf(1), 3), fault.Root, "root is 3; the ranks are 0 to 2"},
			{m.world, Bcast(wordsOf(1), Root), fault.Root, "root is -4"},
			{inter, Bcast(wordsOf(1), 2), fault.Root, "root is 2"},
			{m.world, Bcast(InPlace(), 0), fault.Buffer, "in place"},
			{m.world, Gather(InPlace(), wordsOf(3), (m.rank+1)%3), fault.Buffer, "in place"},
			{m.world, Reduce(InPlace(), wordsOf(1), adding, (m.rank+1)%3), fault.Buffer, "in place"},
			{inter, Allgather(InPlace(), wordsOf(2)), fault.Buffer, "in place"},
			{m.world, Allgather(wordsOf(1), wordsOf(6)), fault.Count, "8 bytes on one side and 16"},
			{m.world, Alltoall(wordsOf(4), wordsOf(4)), fault.Count, "32 bytes do not make 3 equal blocks"},
			{m.world, Alltoallv(make([]datatype.Buffer, 2), make([]datatype.Buffer, 3)), fault.Count, "2 buffers for 3 ranks"},
			{m.world, Allreduce(wordsOf(2), wordsOf(3), adding), fault.Count, "16 bytes, but its buffer has 24"},
			{m.world, Allreduce(wordsOf(3), wordsOf(3), scrambling(2)), fault.Count, "16-byte elements"},
			{m.world, Allreduce(wordsOf(1), wordsOf(1), Op{}), fault.Op, "no operation"},
			{m.world, ReduceScatter(wordsOf(4), wordsOf(1), []int{1, 1, 1}, adding), fault.Count, "add up to 3, but the input has 4"},
			{m.world, ReduceScatter(wordsOf(1), wordsOf(1), []int{1, -1, 1}, adding), fault.Count, "count 1 is -1"},
			{m.world, ReduceScatterBlock(wordsOf(4), wordsOf(1), adding), fault.Count, "4 elements do not make 3"},
			{m.world, NeighborAlltoall(nil, wordsOf(1), wordsOf(1)), fault.Topology, "no topology"},
			{inter, Scan(wordsOf(1), wordsOf(1), adding), fault.Comm, "intracommunicator"},
			{freed, Barrier(), fault.Comm, "freed"},
		} {
			_, started := c.team.Start(&c.call)
			_, made := c.team.Persistent(&c.call)
			for _, err := range []error{c.team.Run(&c.call), started, made} {
				if !errors.Is(err, c.class) || !strings.Contains(err.Error(), c.text) {
					return fmt.Errorf("%v: got %w; want %q and %q", c.call.kind, err, string(c.class), c.text)
				}
			}
		}
		return trial{kind: allreduce, count: 1, element: 1}.try(m.world, intra(m.rank, m.size), blockingForm)
	})
}

func TestAWideMailboxIsTrimmedBetweenCalls(t *testing.T) {
	t.Parallel()
	runJob(t, 17, func(m *member) error {
		for salt, count := range []int{2100, 3, 2100, 9000} {
			if scaled() && count > 2100 {
				continue
			}
			c := trial{kind: alltoall, count: count, element: 1, salt: salt, plain: true}
			if err := c.try(m.world, intra(m.rank, m.size), form(salt%2)); err != nil {
				return err
			}
			m.world.mu.Lock()
			m.world.arena.widened = time.Unix(1, 0)
			m.world.mu.Unlock()
			for m.world.arena.wide.Load() { // the engine's own call may hold the lock
				m.world.trimMailbox(m.world.arena)
			}
			if slices.Max(m.engine.CollectiveRegion(m.rank)[unitBytes:][:pageBytes]) != 0 {
				return errors.New("the mailbox was not given back")
			}
		}
		return nil
	}, "SLUICE_ALGORITHMS=alltoall=shared")
}

// Rank 0's send is blocked until the cycle through rank 1's second barrier is found.
func TestCycleThroughAQueuedCallIsFound(t *testing.T) {
	runJob(t, 2, func(m *member) (err error) {
		context, data, first := m.context(), wordsOf(1<<15), Barrier()
		if m.rank == 0 {
			err = m.engine.Send(&context, data, 1, 0, engine.Standard)
		}
		r, started := m.world.Start(&first)
		err = errors.Join(err, started, m.world.Barrier(), m.engine.WaitAll([]engine.Request{r}, nil))
		if m.rank == 1 && err == nil {
			_, err = m.engine.Recv(&context, data, 0, 0)
		}
		return err
	}, allShared)
}

func TestFreeDoesNotWaitForABlockingCall(t *testing.T) {
	freed := make(chan struct{})
	runJob(t, 2, func(m *member) error {
		m.spare.keep = 0
		team := m.dup()
		if err := team.Barrier(); err != nil {
			return err
		}
		if m.rank == 1 {
			<-freed
			return team.Barrier()
		}
		arena := team.arena
		go func() {
			for arena.counter.Load() < 3 { // until rank 0 is in its second barrier
				runtime.Gosched()
			}
			team.Free()
			close(freed)
		}()
		err := team.Barrier()
		if err == nil && arena.left.Load() != 1 {
			return errors.New("the arena was not left")
		}
		return err
	}, allShared)
}
