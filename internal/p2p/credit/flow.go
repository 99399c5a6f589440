// Package credit is the protocol that matches messages with receives within a fixed budget of memory.
// It is a pure state machine, with no I/O, clock or lock; docs/internals/flow-control.md gives an overview.
//
// A receiver splits its budget into windows, one for each sender, and a pool. A message takes credit when it
// leaves and gives it back when it is matched. Without credit it waits in the sender's backlog, and the sender is
// starving. It says so, and the receiver either grants more or, if it has none to give, counts the sender as stuck.
//
// A receive may match a message deep in a backlog while the window is full of others. So the receiver announces
// each pattern once to a stuck sender (Want), and the sender offers the oldest message that fits, one at a
// time and free of credit. The receiver takes it or keeps nothing of it. A copy of the posted receives at each
// sender would be simpler, but its memory would grow with the receives of every peer.
//
// Invariants:
//
//  1. For each pair: window = credit + in flight + held + owed. Windows, previews and the pool add up to the budget.
//  2. Frames between two ranks arrive in order. Messages that use credit leave in the order of sending, and
//     none passes a message whose offer is unanswered.
//  3. An offered message is the oldest of its context and tag in the backlog. It is taken only by the
//     oldest receive that matches it, and by one for any tag only if it is the oldest of its context.
//     So each match is one that delivery in order would also have made.
//  4. If a pattern was announced to a sender and matches its backlog, the oldest such message is a candidate
//     for an offer, or is on offer, or was refused when nothing with that pattern was waiting.
//  5. A starving sender gets a grant or becomes stuck, and every pattern is announced to a stuck one.
//
// By 4 and 5, a receive is matched even if no credit ever comes. Windows only decide the speed.
package credit

import (
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A Wire is what a Flow needs of its surroundings. None of its methods calls back into the Flow.
type Wire interface {
	// Signal sends s, or queues it behind earlier signals.
	Signal(to peer.ID, s Signal)
	// Congested reports whether signals are queued. Pump must be called when they have left.
	Congested(to peer.ID) bool
	// Payload returns the bytes that a message would carry if it went eagerly, or a negative number if it may not.
	Payload(message slab.ID) int
	// Emit sends a message of the backlog, or returns false for lack of room. Then Pump must be called again.
	Emit(to peer.ID, message slab.ID, form Form) bool
	// Settle says that a message has left the backlog for good: with the form that it had, or zero if withdrawn.
	Settle(message slab.ID, form Form)
	// Reprobe says that a Probe that found nothing should be repeated.
	Reprobe()
	// Original returns the sender's record of a preview, and the preview's cost.
	Original(preview slab.ID) (message slab.ID, cost int64)
	// Drop frees a preview that was not taken.
	Drop(preview slab.ID)
}

// A Form says how a message travels. It is zero for one that cannot.
type Form uint8

// A message is Eager or an Envelope; the other bits go with an offer or a preview.
const (
	Eager    Form = 1 << iota // with its payload
	Envelope                  // a rendezvous: its payload is fetched after the match
	Offer                     // uses no credit, and needs an answer
	First                     // the oldest of its context
	Final                     // it is being cancelled, and this is the last chance to take it
	Preview                   // not an offer, but a copy that the receiver may cache: see preview.go
)

// A Kind says what a Signal is.
type Kind uint8

// Starving, Return and Recall go from a sender to a receiver, the others the other way.
const (
	Grant      Kind = iota + 1 // Amount of credit, and the window changes by Growth; Flag: it cannot grow now
	Starving                   // the next message lacks credit; Amount is how many grants have come
	Reclaim                    // give back what is unused above the base window
	Return                     // Amount of credit, which leaves the window
	Want                       // a receive or probe waits for Context and Tag; Flag: all earlier Wants are void; Amount of room for previews
	Taken                      // the offer is matched
	Refused                    // nothing wants the offer
	Probed                     // a probe may report the offer, so only a Final offer can cancel it
	Earlier                    // a receive for any tag comes first: offer the oldest of the context
	TakenAhead                 // the preview of the record Amount is matched
	Recall                     // drop all previews
	Recalled                   // they are dropped
)

// A Signal is the content of a control frame. It needs no credit.
type Signal struct {
	Amount, Growth int64
	Context        uint32
	Tag            int32
	Kind           Kind
	Flag           bool
}

// What an unexpected message costs its receiver.
const (
	// EnvelopeCost is the size of a record, which has room for a payload of up to Inline bytes.
	EnvelopeCost = 128
	Inline       = 40
	// Longer payloads lie in chained blocks of BlockCost bytes, with BlockPayload in each.
	BlockCost    = 256
	BlockPayload = BlockCost - 8
)

// MinimumBudget holds one small message, whatever the number of ranks.
const MinimumBudget = 512

// Cost returns the credit that an eager message of n bytes takes.
func Cost(n int) int64 {
	if n <= Inline {
		return EnvelopeCost
	}
	return EnvelopeCost + int64(uint(n+BlockPayload-1)/BlockPayload)*BlockCost
}

// A Flow is one rank's side of the protocol with every peer, itself included. The Source in the key of a message
// to be sent is its destination. All methods but Trim work in a direct call, if those of the Wire do.
type Flow struct {
	pool     *slab.Pool
	wire     Wire
	accounts peer.Map[Account]
	latest   goruntime.Unowned[Account] // that was looked up

	posted       match.Receives
	unexpected   match.List
	index        match.Envelopes // of unexpected
	previews     previews
	stuck        stuckList
	probes       map[match.Key]pendingProbe
	probeResults int // how many of probes have found a message
	blocked      blockedProbes
	windows

	backlogs      match.Envelopes
	starvingPeers int
}

// New returns the state of a rank at the start of a job of so many ranks, which must all have the same budget.
func New(ranks int, budget int64, pool *slab.Pool, memory *slab.Memory, wire Wire) *Flow {
	return &Flow{
		pool: pool, wire: wire, windows: newWindows(ranks, budget), stuck: stuckList{head: none, tail: none},
		posted: match.NewReceives(pool, memory), index: match.NewEnvelopes(pool, memory), backlogs: match.NewEnvelopes(pool, memory),
		blocked: blockedProbes{asleep: match.NewProbes(pool, memory)}, previews: previews{index: match.NewEnvelopes(pool, memory)},
	}
}

func (f *Flow) node(id slab.ID) *match.Node { return match.At(f.pool, id) }

// Handle acts on a signal from a peer.
func (f *Flow) Handle(from peer.ID, s Signal) {
	a := f.Account(from)
	switch s.Kind {
	case Starving:
		f.starving(a, uint32(s.Amount))
		return
	case Return:
		f.returned(a, s.Amount)
		return
	case Recall:
		f.dropPreviews(from)
		f.wire.Signal(from, Signal{Kind: Recalled})
		return
	case Recalled:
		f.recalled(&a.out)
	case TakenAhead:
		f.endPreview(&a.out, slab.ID(s.Amount))
		f.taken(&a.out, slab.ID(s.Amount), Offer|Eager)
	case Grant:
		a.out.granted(s)
	case Reclaim:
		f.giveBack(a)
	case Want:
		f.wanted(a, s)
	default:
		f.answered(&a.out, s.Kind)
	}
	f.drain(a)
}

// Pump goes on with whatever lacked room on the wire to a peer.
func (f *Flow) Pump(to peer.ID) {
	if a := f.accounts.Get(to); a != nil {
		f.announceRest(a)
		f.drain(a)
	}
}

// Trim takes credit back from idle senders and shrinks the tables. It reports whether a later Trim could do more.
func (f *Flow) Trim() bool {
	more := f.reclaim(len(f.accounts.All()))
	f.trimProbes()
	f.dropPreviews(match.Any)
	for _, large := range []bool{f.backlogs.Trim(), f.posted.Trim(), f.index.Trim(), f.previews.index.Trim(), f.blocked.asleep.Trim()} {
		more = more || large
	}
	return more
}
