package shm

import "github.com/sluice-mpi/sluice/internal/base/peer"

// TurnTo looks only at a peer's lane, and has Next return its frame if one is ready. That is not allowed if the peer has
// no lane, or if the lane has had its batch: then Ready must give the other rings their turn.
func (t *Transport) TurnTo(from peer.ID) (ready, allowed bool) {
	p := t.peers.Get(from)
	if p == nil || p.in == nil {
		return false, false
	}
	r := p.in
	if !r.ready() {
		if r.tail != r.published {
			t.publish(r)
		}
		return false, true
	}
	if r.tail&r.batchMask == 0 && t.current.Get() != r {
		return false, false
	}
	t.current.Set(r)
	return true, true
}
