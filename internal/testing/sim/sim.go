// Package sim runs a job inside one process over a network that a seed disturbs. The seed picks which sender's frame
// comes next, when there seems to be no room, where bulk frames are cut, and when attach fails. Order between each
// pair is kept, and nothing is lost.
//
// All ranks are on one host, so they can attach to each other and share the collective region. A quarter of the pairs
// send their frames through shared memory, which mixes the two ways.
package sim

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/launch/job"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport/router"
	"github.com/sluice-mpi/sluice/internal/transport/shm"
)

// Job is job.Local with disturbances. Half of the seeds have a core for each rank, and half a crowded host.
func Job(ranks int, settings params.Settings, seed uint64) ([]*job.Member, error) {
	all := &fabric{ends: make([]*network, max(0, ranks)), capacity: settings.InboxSize}
	return job.Routed(ranks, settings, float64(1+seed%2), func(e *engine.Engine, segment *shm.Segment) *router.Router {
		rank := e.Rank()
		host := segment.Open(rank, shm.Options{Grew: e.Core().Grew, Permit: failSomeWrites(seed)})
		var local []peer.ID
		for other := range ranks {
			if other == rank || rand.NewPCG(seed, uint64(min(rank, other)*ranks+max(rank, other))).Uint64()%4 == 0 {
				local = append(local, peer.ID(other))
			}
		}
		return router.WithNetwork(host, local, all.join(peer.ID(rank), host, rand.New(rand.NewPCG(seed, uint64(rank)))))
	})
}

// failSomeWrites spares reads, since collectives have no other way once they have chosen to read.
func failSomeWrites(seed uint64) func(write bool) error {
	var writes atomic.Uint64
	return func(write bool) error {
		if write && rand.NewPCG(seed, writes.Add(1)).Uint64()%8 == 0 {
			return errors.New("simulated fault")
		}
		return nil
	}
}
