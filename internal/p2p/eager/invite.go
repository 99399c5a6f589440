package eager

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
)

// Within a host the eager limit follows the program. Where receives are posted before their messages are read, a handshake
// only delays both ranks. Where they are not, an eager message costs a third copy, and memory. So a receiver invites a
// sender to go above the limit when such a message has met its receive on arrival, and takes that back when it had to store one.
// An invitation is only advice: the message still needs credit and room, and otherwise goes by rendezvous.

// On a crowded host a handshake costs a turn of the run queue. That is more than the third copy, up to this many times the limit.
const storedWhenCrowded = 4

// A partner is a peer on this host with which there has been a message in parts, or an invitation.
type partner struct {
	arrival             arrival
	invited, hasInvited bool // this rank has invited it; it has invited this rank
}

func (p *Protocol) partner(id peer.ID) *partner {
	if known := p.partners.Get(id); known != nil {
		return known
	}
	goruntime.Enter(func() { p.partners.Add(id, new(partner)) })
	return p.partners.Get(id)
}

// invite follows an envelope that has met its receive on arrival.
func (p *Protocol) invite(from peer.ID, size int64) {
	if size > int64(p.Limit) && size <= int64(p.longestInvited) && p.out.Router.Host.Dedicated(from) {
		p.Flow.Widen(from, credit.Cost(int(size)))
		p.setInvited(from, p.partner(from), true)
	}
}

func (p *Protocol) setInvited(id peer.ID, sender *partner, invited bool) {
	if sender.invited == invited {
		return
	}
	c := outbox.Control{Kind: outbox.Invite}
	if sender.invited = invited; invited {
		c.Flags = 1
	}
	p.out.Send(id, &c)
}

// sendInvited reports whether a message above the eager limit could leave at once.
func (p *Protocol) sendInvited(e *Envelope, id slab.ID, r *request.Record, account *credit.Account) bool {
	if r.Size <= int64(max(p.Limit, credit.Inline)) || r.Size > int64(p.longestInvited) || r.Flags&request.Synchronous != 0 {
		return false
	}
	receiver, cost := p.partners.Get(r.Source), account.Spare(int(r.Size))
	if receiver == nil || !receiver.hasInvited || cost == 0 || p.out.Congested(r.Source) ||
		!p.out.Router.Host.HasRoom(r.Source, int(r.Size), p.requests.Pending > 1) {
		return false
	}
	p.writeParts(e, p.requests.Buffer(id, r))
	account.Spend(cost)
	p.departed(id, r, credit.Eager)
	return true
}
