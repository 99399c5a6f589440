package coll

import (
	"fmt"
	"sync"
	"testing"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// Jobs starts jobs in this process. Package job imports this one, so launch_test.go fills it in from outside.
var Jobs struct {
	Local     func(ranks int, s params.Settings) ([]JobMember, error)
	Spread    func(hosts []int, s params.Settings) ([]JobMember, error)
	Simulated func(ranks int, s params.Settings, seed uint64) ([]JobMember, error)
}

// A JobMember is what the tests need of a job.Member.
type JobMember struct {
	Engine   *engine.Engine
	Abort    func(code int, reason string)
	Finalize func() error
}

// A member is one rank of a test's job.
type member struct {
	*Runtime
	rank, size int
	world      *Team
	contexts   uint32
}

func settingsOf(t testing.TB, environ ...string) params.Settings {
	t.Helper()
	settings, err := params.FromEnviron(environ)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

// runJob runs main on every rank of a job in this process. The first error ends the job.
func runJob(t testing.TB, ranks int, main func(m *member) error, environ ...string) {
	t.Helper()
	members, err := Jobs.Local(ranks, settingsOf(t, environ...))
	if err != nil {
		t.Fatal(err)
	}
	runMembers(t, members, main)
}

func runMembers(t testing.TB, members []JobMember, main func(m *member) error) {
	t.Helper()
	var all sync.WaitGroup
	var first sync.Once
	for rank, joined := range members {
		all.Go(func() {
			m := &member{rank: rank, size: len(members), contexts: engine.FirstContextID}
			var err error
			if m.Runtime, err = NewRuntime(joined.Engine); err == nil {
				m.world = m.World(engine.Context{ID: 1, Rank: int32(rank), Peers: jobRanks(0, m.size)})
				err = main(m)
			}
			if err != nil {
				first.Do(func() { t.Errorf("rank %d of %d: %v", rank, m.size, err) })
				joined.Abort(1, "a rank failed")
			}
			if err := joined.Finalize(); err != nil {
				first.Do(func() { t.Errorf("rank %d: Finalize: %v", rank, err) })
			}
		})
	}
	all.Wait()
}

func jobRanks(lo, hi int) []int32 {
	ranks := make([]int32, hi-lo)
	for i := range ranks {
		ranks[i] = int32(lo + i)
	}
	return ranks
}

// context returns a new context over all ranks, provided that all ask in the same order.
func (m *member) context() engine.Context {
	m.contexts++
	return engine.Context{ID: m.contexts, Rank: int32(m.rank), Peers: m.world.local.Peers}
}

func (m *member) dup() *Team { return m.Team(m.context()) }

// halves returns the intercommunicator between the first ranks of the job and the others.
func (m *member) halves(first int) *Team {
	local := m.context()
	remote := local
	local.Peers, remote.Peers = jobRanks(0, first), jobRanks(first, m.size)
	if m.rank >= first {
		local.Peers, remote.Peers = remote.Peers, local.Peers
		local.Rank -= int32(first)
		remote.Rank = local.Rank
	}
	return m.Inter(local, remote, m.rank < first)
}

// force changes the algorithm of a kind for the calls that follow.
func (m *member) force(k kind, a *algorithm) { m.forced[k] = a }

func run(team *Team, c Call) error { return team.Run(&c) }

// perform runs a call in some form. before fills its buffers, and after checks them.
func perform(team *Team, f form, c Call, before func(), after func() error) error {
	e := team.engine
	before()
	switch f {
	case blockingForm:
		if err := team.Run(&c); err != nil {
			return err
		}
		return after()
	case nonblockingForm:
		r, err := team.Start(&c)
		if err != nil {
			return err
		}
		if _, err := e.Wait(r); err != nil {
			return err
		}
		return after()
	default:
	}
	r, err := team.Persistent(&c)
	if err != nil {
		return err
	}
	for start := range 2 {
		before()
		if err := e.Start(r); err != nil {
			return err
		}
		if _, err := e.Wait(r); err != nil {
			return err
		}
		if err := after(); err != nil {
			return fmt.Errorf("start %d: %w", start, err)
		}
	}
	return e.Free(r)
}

// scaled says whether to leave out the longest cases.
func scaled() bool { return raceDetector || testing.Short() }
