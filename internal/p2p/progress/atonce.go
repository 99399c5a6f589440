package progress

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Most waits are for one message that is about to come. So while the rank has nothing else to do, a call first spins
// for a moment, and takes the next frame if that is its message. It keeps the lock, so nothing changes meanwhile.

// nextAtOnce returns the next frame, unless none comes in a moment.
func (c *Core) nextAtOnce() (h *transport.Header, payload []byte) {
	goruntime.InlineOuter(func() {
		for tries := spinsBetweenClocks; !c.Router.Spin(c.spins); tries-- {
			if !c.spins || tries == 0 || c.Contended() {
				return
			}
		}
		h, payload = c.Router.Next()
	})
	return h, payload
}

// ReceiveAtOnce is the first step of a blocking receive. Like a send that can leave at once, one whose message comes
// at once needs no request.
func (c *Core) ReceiveAtOnce(pattern match.Key, buf datatype.Buffer) (request.Status, bool) {
	if c.polling || !c.Eager.Flow.Empty() || c.hasWork() || c.Requests.Observer != nil {
		return request.Status{}, false
	}
	h, payload := c.nextAtOnce()
	if h == nil || !c.Eager.ReceiveFrame(pattern, buf, h, payload) {
		return request.Status{}, false
	}
	status := request.Status{Source: int(h.Rank), Tag: int(h.Tag), Bytes: len(payload)}
	c.Router.Consume()
	return status, true
}

// WaitAtOnce is the first step of a wait for a pending request. It collects the oldest posted receive, if that is the
// request and its message comes at once.
func (c *Core) WaitAtOnce(q request.Handle) (request.Status, bool) {
	if c.polling || c.helperArmedForFrames || c.hasWork() || c.Requests.Observer != nil || c.Err != nil {
		return request.Status{}, false
	}
	id, r, _ := c.Requests.Resolve(q)
	if id != c.Eager.Flow.OldestPosted() || !r.IsPlainReceive() {
		return request.Status{}, false
	}
	h, payload := c.nextAtOnce()
	if h == nil || !c.Eager.FillOldest(r, h, payload) {
		return request.Status{}, false
	}
	status := request.Status{Source: int(h.Rank), Tag: int(h.Tag), Bytes: len(payload)}
	c.Router.Consume()
	c.Requests.Collect(q, id, r)
	return status, true
}
