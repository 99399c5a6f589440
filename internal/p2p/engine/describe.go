package engine

import "github.com/sluice-mpi/sluice/internal/base/peer"

// ContextInfo is what diagnosis needs to know of the context on which a rank receives.
type ContextInfo struct {
	Name   string
	Tagged bool      // its tags are the program's
	Peers  []peer.ID // that may send on it; nil if that is not known
}

// DescribeContexts gives ContextInfo its source, which may be called under the engine's lock.
func (e *Engine) DescribeContexts(describe func(id uint32) ContextInfo) { e.contexts.Store(&describe) }

// ContextInfo describes a context.
func (e *Engine) ContextInfo(id uint32) ContextInfo {
	if describe := e.contexts.Load(); describe != nil && id != OwnContextID {
		return (*describe)(id)
	}
	return ContextInfo{}
}

// Observed reports whether the rank counts for a report or a trace. That is settled before its first request.
func (e *Engine) Observed() bool { return e.core.Requests.Observer != nil }

// CountShared counts bytes that reach a rank of a context through shared memory as a message. The rank must be Observed.
func (e *Engine) CountShared(c *Context, rank, bytes int) {
	e.core.Lock()
	defer e.core.Unlock()
	e.core.Requests.Observer.Shared(c.ID, c.Peers[rank], int64(bytes))
}
