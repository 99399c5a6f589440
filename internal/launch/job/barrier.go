package job

import (
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/coll"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// barrier spans the job, in the library's own context.
func barrier(e *engine.Engine) error {
	all := coll.Tagged{Engine: e, Context: engine.Context{ID: engine.OwnContextID, Rank: int32(e.Rank()), Internal: true}}
	for rank := range peer.ID(e.Size()) {
		all.Context.Peers = append(all.Context.Peers, rank)
	}
	return all.Run(coll.Barrier())
}
