package rma

import (
	"encoding/binary"
	"strings"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// Frames of windows need no credit, so these limits bound the memory instead. A target executes a put or an
// accumulate at once and stores nothing. It stores a command only while it cannot send the reply.
const (
	maxAwaited    = 64       // commands to one target whose replies are outstanding
	maxReplyBytes = 64 << 10 // what the target may have to store for them; the last command may exceed it
	maxQueued     = 256      // operations that wait to be sent to one target; the next one blocks
	// turnBytes is how much a channel sends before the engine's other work gets a turn.
	turnBytes = 256 << 10
)

// A channel carries the active messages between this rank and one member of a window, in order. This file has
// the origin's side, and target.go the target's. Fields that are not atomic change only under the engine's lock.
type channel struct {
	*Window
	next    *channel // in the window's list
	rank    int      // the member's, in the window
	peer    int32
	stalled bool // it is on the dispatcher's list of that name
	closed  bool

	queue       fifo[transfer]
	awaited     fifo[awaitedResult]
	replyBytes  int   // the sum over awaited
	unflushed   bool  // a command that gets no reply has been sent since the last flush
	writes      int   // puts and accumulates since the last flush
	flushesEach bool  // the last flush followed a single write, so the next write carries thenFlush
	failure     error // a refusal, kept for the next request or synchronization that ends

	posts                    atomic.Uint64 // the member's calls of Post for this rank, if it is on another host
	issued, completed        atomic.Uint64 // operations that were submitted, and those known to be complete at the target
	syncsStarted, syncsEnded atomic.Uint64 // see flush.go
	failed                   atomic.Bool   // failure is set
	wasSlow                  atomic.Bool   // the last reply that timedWait saw
	shortCopies              atomic.Int32  // that copyByAttach has been asked for since the last flush
	shortCopiesLeft          atomic.Int32  // that it may still make

	targetSide
	rdmaTransfers
}

// A transfer is an operation whose frames have not all been sent. It points at the caller's buffers.
type transfer struct {
	kind            kind
	epoch           epoch
	place           datatype.Place // from the start of the target's part; its bounds are not set
	done            int            // bytes that have been sent or asked for
	operand, result datatype.Buffer
	expected        unsafe.Pointer // the second operand of a compare-and-swap
	operation       *Operation
	ending
}

// send submits an access that has been checked. The transfer has its kind and its operands.
func (w *Window) send(t *transfer, at *Where, a access, request bool) (engine.Request, error) {
	t.epoch, t.place.First = a.epoch, a.offset+at.First
	return w.submit(at.Rank, request, t)
}

// An ending says who waits for a transfer.
type ending struct {
	request engine.Request
	syncs   bool   // it counts in syncsEnded
	issued  uint64 // the operations that are then complete at the target; zero if it completes none
}

// An awaitedReply says what to do when a command's reply comes.
type awaitedReply struct {
	ending
	replyBytes int  // what the target stores for the command if it has to defer the reply
	follows    bool // it has no reply of its own, and completes with the entry before it
	rdma       bool // the reply is an envelope from which to read the result
	locks      bool // the reply grants a lock
}

// An awaitedResult is an awaitedReply with the buffer that takes the reply's bytes.
type awaitedResult struct {
	awaitedReply
	result datatype.Buffer
}

// await adds to the replies that are due.
func (ch *channel) await(e awaitedReply, result datatype.Buffer) {
	slot := ch.awaited.extend()
	slot.awaitedReply, slot.result.Len, slot.result.Skip = e, result.Len, result.Skip
	switch {
	case result.Len == 0:
	case goruntime.Direct() && result.Layout == nil: // C's memory is not the collector's
		*(*uintptr)(unsafe.Pointer(&slot.result.Base)) = uintptr(result.Base)
	default:
		goruntime.Enter(func() { slot.result = result })
	}
}

// endOldest ends the first of the replies that are due.
func (ch *channel) endOldest() {
	e := ch.awaited.front()
	goruntime.Forget(&e.result.Base)
	goruntime.Forget((*unsafe.Pointer)(unsafe.Pointer(&e.result.Layout)))
	ch.awaited.skip()
	ch.end(e.ending)
}

// channelTo needs the engine's lock.
func (w *Window) channelTo(rank int) *channel {
	t := &w.targets[rank]
	if t.channel.Load() == nil {
		goruntime.Enter(func() {
			ch := &channel{Window: w, next: w.channels.Load(), rank: rank, peer: w.jobRank(rank)}
			w.channels.Store(ch)
			t.channel.Store(ch)
		})
	}
	return t.channel.Load()
}

// submit sends what there is room for, and queues the rest.
func (w *Window) submit(rank int, request bool, t *transfer) (engine.Request, error) {
	port := w.dispatcher.port
	if err := port.Enter(); err != nil {
		return 0, err
	}
	ch := w.channelTo(rank)
	if t.kind.hasPlace() {
		ch.issued.Add(1)
	} else if t.syncs = t.kind.synchronizes(); t.syncs {
		if ch.syncsStarted.Add(1); t.kind != localFlush {
			t.issued = ch.issued.Load()
		}
	}
	if request {
		goruntime.Enter(func() { t.request = port.NewRequest() })
	}
	var drained engine.Request
	if budget := turnBytes; ch.queue.len > 0 || !ch.advance(t, &budget) {
		goruntime.Enter(func() {
			if ch.queue.push(t); ch.queue.len >= maxQueued {
				drained = port.NewRequest()
				ch.queue.push(&transfer{kind: drain, ending: ending{request: drained}})
			}
		})
	}
	port.Leave(t.place.Len > turnBytes)
	return t.request, w.wait(drained, nil)
}

// sendQueued needs the runtime.
func (ch *channel) sendQueued() {
	for budget := turnBytes; ch.queue.len > 0 && ch.advance(ch.queue.front(), &budget); {
		ch.queue.pop()
	}
}

// stall asks the engine to resume the channel later.
func (ch *channel) stall() {
	if ch.dispatcher.port.Retry(ch.peer); !ch.stalled {
		ch.stalled = true
		goruntime.Enter(func() { ch.dispatcher.enlist(ch) })
	}
}

// reserve returns a frame to the member, with the kind, the epoch, the window and the sender filled in.
// If there is no room, it stalls the channel and returns nil.
func (ch *channel) reserve(k kind, e epoch, n int) (*transport.Header, []byte) {
	h, payload := ch.dispatcher.port.Reserve(ch.peer, n)
	if h == nil {
		ch.stall()
		return nil, nil
	}
	h.Flags, h.Context, h.Rank, h.Tag, h.ID = uint8(k)|uint8(e)<<4, ch.targets[ch.rank].id, int32(ch.Window.rank), 0, 0
	return h, payload
}

// advance sends frames of a transfer, and reports whether it sent the last. If not, sendQueued continues once there
// is room or a reply has come.
func (ch *channel) advance(t *transfer, budget *int) (sent bool) {
	if t.kind >= flushFrame && t.kind != drain {
		ch.flushesEach, ch.writes = t.kind == flushFrame && ch.writes == 1, 0
	}
	switch {
	case t.kind == drain:
		ch.complete(t.request)
		return true
	case t.place.Layout != nil && goruntime.Direct(): // once, where each of its frames would enter twice
		goruntime.Enter(func() { sent = ch.advance(t, budget) })
		return sent
	case ch.usesRDMA(t):
		goruntime.Enter(func() { sent = ch.startRDMA(t) })
		return sent
	case ch.asOrigin > 0 && !t.kind.hasPlace(): // synchronization waits for RDMA
		return false
	case t.kind != localFlush && (t.kind != flushFrame || ch.unflushed): // it needs a frame
	case ch.awaited.len == 0 || ch.awaited.front().locks:
		// A flush with nothing to wait for. Lock is called only once the earlier operations are complete.
		ch.end(t.ending)
		return true
	default: // a flush that only has to wait for the replies that are due
		ch.await(awaitedReply{ending: t.ending, follows: true}, datatype.Buffer{})
		return true
	}
	for {
		if t.kind.hasReply() && (ch.awaited.len >= maxAwaited || ch.replyBytes >= maxReplyBytes) {
			return false
		}
		if *budget <= 0 {
			ch.stall()
			return false
		}
		p := ch.cut(t)
		p.last = t.done+p.n == t.place.Len
		p.flushes = p.last && t.kind.writes() && ch.flushesEach && ch.writes|ch.awaited.len == 0
		if !ch.emit(t, p) {
			return false
		}
		*budget -= p.n + p.where
		ch.sent(t, p)
		if t.done += p.n; p.last {
			return true
		}
	}
}

// A fragment is the share of a transfer that goes in one frame.
type fragment struct {
	n       int // bytes of the target's part
	where   int // bytes of payload that say where those lie
	last    bool
	flushes bool // it carries thenFlush
}

// sent records the reply that a frame will get, or completes the request if it gets none.
func (ch *channel) sent(t *transfer, p fragment) {
	e, result := awaitedReply{}, t.result
	switch t.kind {
	case postFrame:
		return
	case putFrame, accumulateFrame:
		if ch.unflushed = !p.flushes; p.last {
			ch.writes++
			ch.complete(t.request)
		}
		if !p.flushes {
			return
		}
	case getFrame:
		result, e.replyBytes = result.Slice(t.done, p.n), p.where
	case fetchFrame, swapFrame:
		result, e.replyBytes = result.Slice(t.done, p.n), p.n
	case flushFrame, completeFrame, unlockFrame:
		ch.unflushed = false
	case lockFrame:
		e.locks = true
	default:
	}
	if p.last && !p.flushes {
		e.ending = t.ending
	}
	ch.replyBytes += e.replyBytes
	ch.await(e, result)
	ch.dispatcher.port.Expect(1)
}

// emit sends a frame, and reports whether there was room.
func (ch *channel) emit(t *transfer, p fragment) bool {
	code, wire := op.Replace, uint32(0)
	if t.operation != nil {
		code, wire = t.operation.code, t.operation.wire
	}
	h, payload := ch.reserve(t.kind, t.epoch, p.where+operandBytes(t.kind, code, p.n))
	if h == nil {
		return false
	}
	if h.Tag, h.ID = int32(wire), uint32(p.n); p.flushes {
		h.Flags |= thenFlush
	}
	if p.where == offsetBytes {
		binary.LittleEndian.PutUint64(payload, uint64(t.place.First+t.done))
	} else if p.where > 0 {
		goruntime.Enter(func() { t.encodeStripes(payload, p.n) })
	}
	if operands := payload[p.where:]; t.kind == swapFrame {
		copy(operands[copy(operands, t.operand.Contiguous()):], bytesAt(t.expected, p.n))
	} else if len(operands) > 0 {
		ch.dispatcher.port.Pack(operands, t.operand, t.done)
	}
	// A network may hold an access back for a moment, to send it with the next of a burst. It wakes the target for any frame.
	batches := ch.awaited.len > 0 && t.kind.hasPlace() && ch.targets[ch.rank].sync == nil
	ch.dispatcher.port.Publish(t.kind.hasReply() && !batches || p.flushes)
	return true
}

// encodeStripes says where the transfer's next n bytes lie.
func (t *transfer) encodeStripes(where []byte, n int) {
	t.place.Stripes(t.done, n, func(offset, size, count, stride int) bool {
		stripe{offset, size, count, stride * int(flag(count > 1))}.encode(where)
		where = where[stripeBytes:]
		return true
	})
}

// cut returns the next fragment of a transfer: as many whole elements as fit a frame.
func (ch *channel) cut(t *transfer) (p fragment) {
	if !t.kind.hasPlace() {
		return p
	}
	element := 1
	if t.operation != nil {
		element = t.operation.size
	}
	if p.n = min(t.place.Len-t.done, ch.maxPayload-offsetBytes); t.place.Layout == nil {
		if p.where = offsetBytes; t.done+p.n < t.place.Len {
			p.n -= p.n % element
		}
		return p
	}
	goruntime.Enter(func() { p = t.cutStripes(p.n, element, ch.maxPayload) })
	return p
}

// cutStripes is cut for a place with gaps, of which at most n bytes fit.
func (t *transfer) cutStripes(n, element, room int) (p fragment) {
	fit := 0
	t.place.Stripes(t.done, n, func(_, size, count, _ int) bool {
		room -= stripeBytes
		taken := max(0, min(size*count, room-2*stripeBytes)) // cutting a stripe short may take two more
		fit, room = fit+taken, room-taken
		return taken == size*count
	})
	p.n = fit - fit%element
	t.place.Stripes(t.done, p.n, func(_, _, _, _ int) bool {
		p.where += stripeBytes
		return true
	})
	return p
}

// takeReply handles a reply or a refusal, which belongs to the oldest command that awaits one.
func (ch *channel) takeReply(k kind, class int32, payload []byte) {
	if ch.awaited.len == 0 {
		return
	}
	e := ch.awaited.front()
	if e.rdma || k != replyFrame || len(payload) != e.result.Len {
		goruntime.Enter(func() { ch.takeRareReply(e, k, class, payload) })
	} else {
		ch.dispatcher.port.Unpack(e.result, payload)
	}
	ch.replyBytes -= e.replyBytes
	ch.dispatcher.port.Expect(-1)
	for more := true; more; more = ch.awaited.len > 0 && ch.awaited.front().follows {
		ch.endOldest()
	}
	if ch.queue.len > 0 {
		goruntime.Enter(ch.sendQueued)
	}
}

// takeRareReply handles an envelope for RDMA, a refusal, or a reply of the wrong length.
func (ch *channel) takeRareReply(e *awaitedResult, k kind, class int32, payload []byte) {
	switch {
	case e.rdma && ch.readRemote(e, k, payload):
		return
	case ch.failure != nil:
	case k == refusalFrame && uint(class) < uint(len(refusals)):
		ch.failure = &refusal{refusals[class], strings.ToValidUTF8(string(payload), "?")}
	default:
		ch.failure = ch.dispatcher.errMalformed("the length of its answer", len(payload))
	}
	ch.failed.Store(true)
}

// takeFailure needs the runtime.
func (ch *channel) takeFailure() (err error) {
	if err, ch.failure = ch.failure, nil; err != nil {
		ch.failed.Store(false)
	}
	return err
}

// end tells whoever waits that a transfer has its reply.
func (ch *channel) end(e ending) {
	if e.issued != 0 {
		ch.completed.Store(e.issued)
	}
	if e.syncs {
		ch.syncsEnded.Add(1)
	}
	if e.request != 0 {
		goruntime.Enter(func() { ch.dispatcher.port.Complete(e.request, ch.takeFailure()) })
	}
}

// complete finishes a request that needs no reply, if there is one.
func (ch *channel) complete(q engine.Request) {
	if q != 0 {
		goruntime.Enter(func() { ch.dispatcher.port.Complete(q, nil) })
	}
}
