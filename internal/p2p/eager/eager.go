// Package eager sends messages within the credit that their receivers give, and matches them with receives.
//
// A message up to the eager limit travels whole, in one frame or in parts (parts.go). A longer one does so only if its
// receiver has invited that (invite.go). Otherwise it sends its envelope, and once that is matched, package rendezvous
// moves the bytes. Package credit decides what may leave and what matches.
//
// Invariants:
//
//  1. A message leaves only with credit, or as an offer, and never while its receiver is congested.
//  2. Its credit is released exactly once: on arrival if a receive is posted, or else when it leaves the unexpected queue.
//  3. An unexpected message takes the memory that its credit paid for, and no more.
//
// The caller holds the engine's lock. All works in a direct call, unless it says otherwise.
package eager

import (
	"time"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/params"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
	"github.com/sluice-mpi/sluice/internal/p2p/outbox"
	"github.com/sluice-mpi/sluice/internal/p2p/rendezvous"
	"github.com/sluice-mpi/sluice/internal/p2p/request"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A Protocol is one rank's.
type Protocol struct {
	Flow  *credit.Flow
	Limit int // the eager limit
	Sent  request.Traffic
	// NeedsCredit says that sends have gone into a backlog, and the rank should read its frames in case credit is among
	// them. The reader clears it.
	NeedsCredit bool
	// Queued counts the sends that have ever gone into a backlog.
	Queued uint
	// BlockedProbes counts the probes that wait. If there is any, WakeProbes is called inside the runtime whenever one may succeed.
	BlockedProbes int
	WakeProbes    func()
	// Dequeued tells diagnosis of the latest send to leave a backlog: its generation, and the table's clock when it left.
	Dequeued struct{ Send, Clock uint32 }

	requests   *request.Table
	out        *outbox.Outbox
	rendezvous *rendezvous.Protocol
	unexpectedStore
	partners peer.Map[partner]

	self                     peer.ID
	chunk, longestInvited    int
	longestStored            int // that keeps its sender invited
	crowded                  bool
	starvedSince, starvedFor time.Duration
}

// Config describes a rank.
type Config struct {
	Rank, Ranks int
	Settings    *params.Settings
	// Crowded says that ranks outnumber cores.
	Crowded bool
}

// Init prepares a protocol.
func (p *Protocol) Init(c Config, memory *slab.Memory, requests *request.Table, out *outbox.Outbox, r *rendezvous.Protocol) {
	p.requests, p.out, p.rendezvous = requests, out, r
	s := c.Settings
	p.self, p.chunk = peer.ID(c.Rank), s.ChunkSize
	p.Limit, p.longestInvited = min(s.EagerLimit, out.Router.MaxPayload()), s.LongestInvited()
	if p.longestStored, p.crowded = p.Limit, c.Crowded; c.Crowded {
		p.longestStored = storedWhenCrowded * p.Limit
	}
	p.Flow = credit.New(c.Ranks, int64(s.Budget), &requests.Pool, memory, (*wire)(p))
	p.Flow.EagerCost = credit.Cost(p.Limit)
	p.memory, p.blocks = memory, slab.NewPool(memory, unsafe.Sizeof(block{}))
}

// Handle takes a control frame of this package's.
func (p *Protocol) Handle(h *transport.Header, payload []byte) {
	switch b := outbox.ReadBody(payload); h.Kind {
	case outbox.Credit:
		p.Flow.Handle(h.Source, credit.Signal{
			Kind: credit.Kind(h.Flags >> 1), Flag: h.Flags&1 != 0, Context: h.Context, Tag: h.Tag, Amount: b.Size, Growth: b.Offset,
		})
		p.timeStarving()
	case outbox.Invite:
		p.partner(h.Source).hasInvited = h.Flags != 0
	case outbox.Cancel:
		goruntime.Enter(func() { p.cancelled(origin{h.Source, h.ID}) })
	case outbox.Move:
		goruntime.Enter(func() { p.moved(origin{h.Source, h.ID}, b.Address) })
	}
}

// Resume goes on with what lacked room on the way to a peer.
func (p *Protocol) Resume(to peer.ID) {
	p.Flow.Pump(to)
	p.timeStarving()
}

// timeStarving follows each step that may have changed whether any send lacks credit.
func (p *Protocol) timeStarving() {
	switch starving := p.Flow.StarvingPeers() > 0; {
	case starving && p.starvedSince == 0:
		p.starvedSince = goruntime.Now()
	case !starving && p.starvedSince != 0:
		p.starvedFor, p.starvedSince = p.CreditStall(), 0
	}
}

// CreditStall returns the time during which some send has lacked credit.
func (p *Protocol) CreditStall() time.Duration {
	if p.starvedSince == 0 {
		return p.starvedFor
	}
	return p.starvedFor + goruntime.Now() - p.starvedSince
}

// Trim gives back unused memory and credit, and reports whether a later call could give more. It needs the runtime.
func (p *Protocol) Trim() bool {
	if len(p.byOrigin) == 0 {
		p.byOrigin = nil
	}
	blocks, flow := p.TrimBlocks(), p.Flow.Trim()
	return blocks || flow
}

// TrimBlocks is the part of Trim that sends nothing.
func (p *Protocol) TrimBlocks() bool { return p.blocks.Trim() }

// wire is the protocol as package credit sees it.
type wire Protocol

func (w *wire) Signal(to peer.ID, s credit.Signal) {
	c := outbox.Control{
		Kind: outbox.Credit, Flags: uint8(s.Kind) << 1, Context: s.Context, Tag: s.Tag,
		Body: outbox.Body{Size: s.Amount, Offset: s.Growth},
		// The others go to a rank with sends waiting, whose helper already watches for them.
		Urgent: s.Kind == credit.Starving || s.Kind == credit.Reclaim || s.Kind == credit.Recall,
	}
	if s.Flag {
		c.Flags |= 1
	}
	w.out.Send(to, &c)
}

func (w *wire) Congested(to peer.ID) bool { return w.out.Congested(to) }

func (w *wire) Payload(message slab.ID) int {
	return (*Protocol)(w).payload(w.requests.At(message).Size)
}

func (w *wire) Emit(to peer.ID, message slab.ID, form credit.Form) bool {
	written := (*Protocol)(w).write(message, w.requests.At(message), form)
	if !written {
		w.out.Retry(to, outbox.Protocol)
	}
	return written
}

func (w *wire) Settle(message slab.ID, form credit.Form) {
	r := w.requests.At(message)
	w.Dequeued.Send, w.Dequeued.Clock = r.Generation, w.requests.Clock
	(*Protocol)(w).departed(message, r, form)
}

func (w *wire) Original(preview slab.ID) (slab.ID, int64) {
	m := (*Protocol)(w).unexpectedAt(preview)
	return m.remote, credit.Cost(int(m.size))
}

func (w *wire) Drop(preview slab.ID) {
	p := (*Protocol)(w)
	p.discard(preview, p.unexpectedAt(preview))
}

func (w *wire) Reprobe() { (*Protocol)(w).reprobe() }

func (p *Protocol) reprobe() {
	if p.requests.Events++; p.BlockedProbes > 0 {
		goruntime.Enter(p.WakeProbes)
	}
}

func keyOf(h *transport.Header) match.Key {
	return match.Key{Context: h.Context, Source: h.Source, Tag: h.Tag}
}
