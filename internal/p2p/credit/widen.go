package credit

import "github.com/sluice-mpi/sluice/internal/base/peer"

// Widen lends a sender more of the pool, as far as that is fair, until its window holds a few messages of a cost.
// It is for messages above the eager limit. Those go by rendezvous when credit is short, so their sender never starves.
func (f *Flow) Widen(from peer.ID, cost int64) {
	const messages = 4
	if a := f.Account(from); a.in.window < messages*cost {
		if growth := f.headroom(a); growth > 0 {
			f.grant(a, growth)
		}
	}
}
