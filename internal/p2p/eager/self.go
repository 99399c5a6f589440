package eager

import (
	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// deliverToSelf copies a message from this rank straight into a receive that it has posted, and reports whether it could.
// It declines while an earlier message to itself is on its way, and one that would keep the lock for long.
func (p *Protocol) deliverToSelf(e *Envelope, buf datatype.Buffer) bool {
	if buf.Layout != nil || buf.Len > p.chunk || p.requests.Observer != nil || p.Flow.Account(p.self).Backlogged() ||
		!p.out.Router.Host.HasReadOwn() {
		return false
	}
	id := p.Flow.Arrive(e.Key, 0)
	if id == 0 {
		return false
	}
	p.Sent.Add(int64(buf.Len))
	r := p.requests.At(id)
	if r.Kind == request.Matched {
		h := transport.Header{Source: p.self, Kind: outbox.Eager, Context: e.Context, Tag: e.Tag, Rank: e.Rank}
		p.setAside(id, r, p.store(&h, buf.Contiguous()))
		return true
	}
	r.Key, r.Rank, r.Size = e.Key, e.Rank, int64(buf.Len)
	if r.Flags&request.Gapped != 0 {
		p.requests.Buffer(id, r).Unpack(buf.Contiguous(), 0)
	} else {
		cacheline.Copy(r.Bytes()[:r.Length()], buf.Contiguous()[:r.Length()])
	}
	p.requests.Conclude(id, r)
	return true
}
