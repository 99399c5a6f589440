package coll

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A Runtime is what the teams of one rank share. Make exactly one for each engine.
type Runtime struct {
	engine *engine.Engine
	forced [kindCount]*algorithm
	check  bool
	// arenaAfter is how many blocking calls a team makes before it asks for an arena.
	arenaAfter  int
	units       unitAllocator
	spare       spare
	tasks       sync.Pool
	foregrounds sync.Pool
	outliving   sync.Map // freed teams, and their shortCalls, that a call is still using
	// worldPlacement is nil if the job is on one host.
	worldPlacement *placement
}

// NewRuntime fails with fault.Setting when SLUICE_ALGORITHMS names something unknown.
func NewRuntime(e *engine.Engine) (*Runtime, error) {
	names, err := params.ParseAlgorithms(e.Settings().Algorithms)
	if err != nil {
		return nil, err
	}
	r := &Runtime{engine: e, check: e.Settings().Check, arenaAfter: 8, spare: spare{keep: time.Second}}
	for k, candidates := range algorithms {
		for _, a := range candidates {
			if a.name == names[kinds[k].family] {
				r.forced[k] = a
				if a.inArena {
					r.arenaAfter = 1
				}
			}
		}
	}
	// The world's arena has a fixed place, so that it needs no messages to set up.
	near, first := e.Size(), e.Rank() == 0
	if r.worldPlacement = newPlacement(e.Size(), e.Host); r.worldPlacement != nil {
		ranks := r.worldPlacement.ranksOn(r.worldPlacement.hostOf(e.Rank()))
		near, first = len(ranks), int(ranks[0]) == e.Rank()
	}
	r.units.take(worldMailboxUnits(near))
	if first && near > 1 {
		r.units.take(commonUnits(near) + persistentUnits)
	}
	e.OnIdle(r.trimSpare)
	return r, nil
}

// placementOf returns the placement of some peers. Teams of this rank's whole job, in order, share one.
func (r *Runtime) placementOf(peers []int32) *placement {
	if size := r.engine.Size(); len(peers) == size && int(peers[size-1]) == size-1 && slices.IsSorted(peers) {
		return r.worldPlacement
	}
	return newPlacement(len(peers), func(rank int) int { return r.engine.Host(int(peers[rank])) })
}

// World makes the team of the whole job, in job order. Call it once.
func (r *Runtime) World(c engine.Context) *Team {
	t := r.Team(c)
	if t.locate(); t.near != nil {
		units := worldMailboxUnits(len(t.near))
		a := t.newArena(0, units, nil)
		t.adopt(a, units)
		t.persistentRings = r.engine.CollectiveRegion(int(t.near[0]))[(units+commonUnits(len(t.near)))*unitBytes:][:persistentUnits*unitBytes]
		if units > 1 {
			r.engine.OnIdle(func() { t.trimMailbox(a) })
		}
	}
	return t
}

// Team makes the team of any other intracommunicator.
func (r *Runtime) Team(c engine.Context) *Team {
	t := &Team{
		runtime: r, engine: r.engine, local: c, nextAttempt: r.arenaAfter, leads: c.Rank == 0,
		geometry: geometry{rank: int(c.Rank), size: len(c.Peers)},
	}
	t.mu.LongestNap = time.Millisecond // a blocking call may hold it for any time
	return t
}

// Inter makes the team of an intercommunicator. local.Peers is this rank's group and remote.Peers
// the other; Rank is the local rank in both. The two may have the same ID. first is true in just one of the groups.
func (r *Runtime) Inter(local, remote engine.Context, first bool) *Team {
	t := r.Team(local)
	t.across, t.remote, t.leads = &remote, len(remote.Peers), t.leads && first
	return t
}
