package coll

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Rank 0 starts all of its calls before rank 1 starts any, and each waits in an order of its own. A poll must not look at
// more words for that, nor a call send more messages.
func TestManyCallsInFlightCostTheSameEach(t *testing.T) {
	t.Parallel()
	calls := 20000
	if scaled() {
		calls = 3000
	}
	for name, c := range map[string]struct {
		words int
		team  func(m *member, last *Team) *Team
	}{
		"in the arena": {1, func(m *member, _ *Team) *Team { return m.world }},
		"by messages":  {1, func(_ *member, last *Team) *Team { return last }},
		"in the quota": {keptScratch/word + 8, func(_ *member, last *Team) *Team { return last }},
		"a team each":  {1, func(m *member, _ *Team) *Team { return m.dup() }},
	} {
		started := make(chan struct{})
		release := sync.OnceFunc(func() { close(started) })
		runJob(t, 2, func(m *member) (err error) {
			defer release()
			if m.rank == 1 {
				<-started
			}
			team, requests := m.dup(), make([]engine.Request, calls)
			in, out := make([]uint64, calls+c.words), make([]uint64, calls*c.words)
			for i := range in {
				in[i] = uint64(i)
			}
			for i := 0; i < calls && err == nil; i++ {
				team = c.team(m, team)
				requests[i], err = team.Start(new(Allreduce(datatype.Values(in[i:][:c.words]), datatype.Values(out[i*c.words:][:c.words]), adding)))
			}
			watches := m.engine.Stats().Watches
			release()
			for _, i := range rand.New(rand.NewPCG(1, uint64(m.rank))).Perm(calls) {
				if err = errors.Join(err, m.engine.WaitAll(requests[i:][:1], nil)); err == nil && out[i*c.words] != uint64(2*i) {
					err = fmt.Errorf("%s: call %d gave %d", name, i, out[i*c.words])
				}
			}
			if sent := m.engine.Stats().Eager.Messages; err == nil && (watches > 1 || int(sent) > 2*calls) {
				err = fmt.Errorf("%s: %d calls took %d watches and %d messages", name, calls, watches, sent)
			}
			return err
		})
	}
}

// More are made than there is memory for, and each rank starts them in its own order.
func TestShortPersistentCallsHaveRingsOfTheirOwn(t *testing.T) {
	t.Parallel()
	runJob(t, 3, func(m *member) (err error) {
		dice, own := rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(3, uint64(m.rank)))
		requests, memories := make([]engine.Request, 200), make([]fixture, 200)
		for i := range requests {
			c := randomTrial(dice, m.size)
			if c.count, c.plain = c.count%100, i%2 == 1; i < 2 {
				c.kind, c.count = []kind{allreduce, bcast}[i], 20
			}
			if requests[i], err = m.world.Persistent(new(c.stage(intra(m.rank, m.size), &memories[i]))); err != nil {
				return err
			}
		}
		for round := range 12 {
			count := len(requests)
			if round == 0 {
				count = 2
			}
			for _, i := range own.Perm(count) {
				memories[i].reset()
				err = errors.Join(err, m.engine.Start(requests[i]))
			}
			err = errors.Join(err, m.engine.WaitAll(requests[:count], nil))
			for i := range count {
				err = errors.Join(err, memories[i].verify())
			}
			if sent := m.engine.Stats().Eager.Messages; round == 0 && sent > 0 {
				return fmt.Errorf("the first two calls sent %d messages", sent)
			}
		}
		if left := len(m.world.persistentRings); left > unitBytes/16 {
			return fmt.Errorf("%d bytes were not used", left)
		}
		return err
	})
}

// Once the request is freed, only the start that is under way refers to the call and its buffer.
func TestAShortPersistentCallThatIsFreedWhileActiveGoesOn(t *testing.T) {
	collected := make(chan struct{})
	runJob(t, 2, func(m *member) error {
		values := &[4]uint64{3: uint64(m.rank)}
		q, err := m.world.Persistent(new(Bcast(datatype.Values(values[:]), 1)))
		if m.rank == 1 {
			<-collected
			return errors.Join(err, m.engine.Start(q), m.engine.WaitAll([]engine.Request{q}, nil), m.engine.Free(q))
		}
		buffer := weak.Make(values)
		err = errors.Join(err, m.engine.Start(q), m.engine.Free(q))
		runtime.GC()
		values = buffer.Value()
		if close(collected); values == nil {
			return errors.New("the buffer was collected while the call was active")
		}
		for m.engine.Stats().Watches > 0 {
			runtime.Gosched()
		}
		if values[3] != 1 {
			return fmt.Errorf("got %d", values[3])
		}
		for range 100 { // a goroutine that is preempted may hold a stale pointer
			if runtime.GC(); buffer.Value() == nil {
				return err
			}
		}
		return errors.New("the buffer is still kept")
	})
}

// The ranks keep the same spare, or one has given it back, or the next team is of other ranks.
func TestANewTeamCarriesOnInASpareArena(t *testing.T) {
	runJob(t, 3, func(m *member) error {
		m.arenaAfter = 1
		keep := func(d time.Duration) {
			m.spare.mu.Lock()
			defer m.spare.mu.Unlock()
			m.spare.keep = d
		}
		keep(time.Hour)
		var last *arena
		for round := range 12 {
			team, size := m.dup(), m.size
			if round%4 == 3 {
				size, team.size, team.local.Peers = 2, 2, jobRanks(0, 2)
			}
			if m.rank >= size {
				continue
			}
			if round%4 == 2 && m.rank == 1 {
				keep(0)
				m.trimSpare()
				keep(time.Hour)
			}
			dice := rand.New(rand.NewPCG(4, uint64(round)))
			for range 8 {
				if err := randomTrial(dice, size).try(team, intra(m.rank, size), blockingForm); err != nil {
					return err
				}
			}
			if team.arena == nil || (team.arena == last) != (round%4 == 1) {
				return fmt.Errorf("round %d has the arena %p after %p", round, team.arena, last)
			}
			last = team.arena
			team.Free()
		}
		return nil
	})
}
