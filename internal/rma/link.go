package rma

import (
	"encoding/binary"
	"strings"
	"sync/atomic"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A target stores nothing of a put or an accumulate. It has to store a request only when it lacks room for
// the answer, and an origin keeps within these bounds, so that is never much.
const (
	mostAwaited = 64
	mostOwed    = 64 << 10 // bytes, which one more frame may pass
	// mostQueued is how many operations may wait to leave for one target. The next one blocks.
	mostQueued = 256
	// turnBytes is how much a link sends before other work gets a turn.
	turnBytes = 256 << 10
)

// A link joins this rank to one member of a window. It is under the engine's lock. This file has the
// origin's side, and serve.go the target's.
type link struct {
	*Window
	rank    int // the member's
	peer    int32
	stalled bool
	closed  bool

	queue       fifo[transfer]
	awaited     fifo[expectation]
	owed        int
	unflushed   bool  // a frame without an answer has left since the last flush
	writes      int   // puts and accumulates since then
	flushesEach bool  // the last flush followed a single one, so the next brings its flush along
	failure     error // for the next request that finishes
	posts       atomic.Uint64

	serving
	lending
}

// A transfer is an operation whose frames have not all left. It points at the caller's buffers.
type transfer struct {
	kind            kind
	epoch           epoch
	place           datatype.Place // from the start of the target's part
	done            int
	operand, result datatype.Buffer
	operation       *Operation
	request         engine.Request
}

func newTransfer(k kind, at *Where, a access, n int) transfer {
	return transfer{kind: k, epoch: a.epoch, place: datatype.Place{Len: n, First: a.offset + at.First, Layout: at.Layout}}
}

// An expectation is an answer that is due, or else a request that finishes with the one before.
type expectation struct {
	result  datatype.Buffer
	request engine.Request
	owed    int
	follows bool
	borrows bool
	locks   bool
}

func (w *Window) linkTo(rank int) *link {
	t := &w.targets[rank]
	if t.link == nil {
		t.link = &link{Window: w, rank: rank, peer: w.jobRank(rank)}
	}
	return t.link
}

// submit sends what there is room for, and queues the rest.
func (w *Window) submit(rank int, request bool, t *transfer) (engine.Request, error) {
	port := w.service.port
	if err := port.Enter(); err != nil {
		return 0, err
	}
	l := w.linkTo(rank)
	if t.kind.hasPlace() {
		w.targets[rank].issued.Add(1)
	}
	if request {
		t.request = port.NewRequest()
	}
	if budget := turnBytes; l.queue.len > 0 || !l.advance(t, &budget) {
		l.queue.push(t)
	}
	var drained engine.Request
	if l.queue.len >= mostQueued {
		drained = port.NewRequest()
		l.queue.push(&transfer{kind: drain, request: drained})
	}
	port.Leave(t.place.Len > turnBytes)
	return t.request, w.wait(drained, nil)
}

func (l *link) pump() {
	for budget := turnBytes; l.queue.len > 0 && l.advance(l.queue.front(), &budget); {
		l.queue.pop()
	}
}

// stall has the service come back to the link.
func (l *link) stall() {
	if l.service.port.Retry(l.peer); !l.stalled {
		l.stalled = true
		l.service.stalled[l.peer] = append(l.service.stalled[l.peer], l)
	}
}

// reserve returns a frame to the member, with the header's kind, epoch and addresses filled in.
func (l *link) reserve(k kind, e epoch, n int) (*transport.Header, []byte) {
	h, payload := l.service.port.Reserve(l.peer, n)
	if h == nil {
		l.stall()
		return nil, nil
	}
	h.Flags, h.Context, h.Rank, h.Tag, h.ID = uint8(k)|uint8(e)<<4, l.targets[l.rank].id, int32(l.Window.rank), 0, 0
	return h, payload
}

// advance sends frames of a transfer, and reports whether the last has left. If not, room or an answer will call pump.
func (l *link) advance(t *transfer, budget *int) bool {
	port := l.service.port
	if t.kind >= flushFrame && t.kind != drain {
		l.flushesEach, l.writes = t.kind == flushFrame && l.writes == 1, 0
	}
	switch {
	case t.kind == drain:
		port.Complete(t.request, nil)
		return true
	case l.pulls(t):
		return l.startPull(t)
	case l.asOrigin > 0 && !t.kind.hasPlace():
		return false
	case t.kind != localFlush && (t.kind != flushFrame || l.unflushed):
	case l.awaited.len == 0 || l.awaited.front().locks: // a lock is asked for only when all is complete
		l.finish(t.request)
		return true
	default:
		l.awaited.push(&expectation{request: t.request, follows: true})
		return true
	}
	for {
		if t.kind.hasAnswer() && (l.awaited.len >= mostAwaited || l.owed >= mostOwed) {
			return false
		}
		if *budget <= 0 {
			l.stall()
			return false
		}
		p := l.cut(t)
		p.last = t.done+p.n == t.place.Len
		p.flushes = p.last && t.kind.writes() && l.flushesEach && l.writes|l.awaited.len == 0
		if !l.emit(t, p) {
			return false
		}
		*budget -= p.n + p.where
		l.sent(t, p)
		if t.done += p.n; p.last {
			return true
		}
	}
}

// A part is what one frame has of a transfer.
type part struct {
	n, where      int // the target's bytes that it concerns, and the bytes that say where those are
	last, flushes bool
}

// sent notes what a frame leaves outstanding.
func (l *link) sent(t *transfer, p part) {
	e := expectation{result: t.result}
	switch t.kind {
	case postFrame:
		return
	case putFrame, accumulateFrame:
		if l.unflushed = !p.flushes; p.last {
			l.writes++
			l.service.port.Complete(t.request, nil)
		}
		if !p.flushes {
			return
		}
	case getFrame:
		e.result, e.owed = t.result.Slice(t.done, p.n), p.where
	case fetchFrame, swapFrame:
		e.result, e.owed = t.result.Slice(t.done, p.n), p.n
	case flushFrame, completeFrame, unlockFrame:
		l.unflushed = false
	case lockFrame:
		e.locks = true
	default:
	}
	if p.last && !p.flushes {
		e.request = t.request
	}
	l.owed += e.owed
	l.awaited.push(&e)
	l.service.port.Expect(1)
}

// emit sends a frame, and reports whether there was room.
func (l *link) emit(t *transfer, p part) bool {
	var o Operation
	if t.operation != nil {
		o = *t.operation
	}
	h, payload := l.reserve(t.kind, t.epoch, p.where+operandBytes(t.kind, o.code, p.n))
	if h == nil {
		return false
	}
	if h.Tag, h.ID = int32(o.wire), uint32(p.n); p.flushes {
		h.Flags |= thenFlush
	}
	if p.where == offsetBytes {
		binary.LittleEndian.PutUint64(payload, uint64(t.place.First+t.done))
	} else if p.where > 0 {
		rest := payload
		t.place.Stripes(t.done, p.n, func(offset, size, count, stride int) bool {
			stripe{offset, size, count, stride * int(flag(count > 1))}.encode(rest)
			rest = rest[stripeBytes:]
			return true
		})
	}
	if operands := payload[p.where:]; len(operands) > 0 {
		pack(operands, t.operand, t.done)
	}
	l.service.port.Publish(t.kind.hasAnswer() || p.flushes)
	return true
}

// cut returns as many whole elements as fit the next frame.
func (l *link) cut(t *transfer) (p part) {
	if !t.kind.hasPlace() {
		return p
	}
	element := 1
	if t.operation != nil {
		element = t.operation.size
	}
	if p.n = min(t.place.Len-t.done, l.frame-offsetBytes); t.place.Layout == nil {
		if p.where = offsetBytes; t.done+p.n < t.place.Len {
			p.n -= p.n % element
		}
		return p
	}
	fit, room := 0, l.frame
	t.place.Stripes(t.done, p.n, func(_, size, count, _ int) bool {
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

// answered takes the answer to the oldest request.
func (l *link) answered(k kind, class int32, payload []byte) {
	if l.awaited.len == 0 {
		return
	}
	e := l.awaited.front()
	switch {
	case e.borrows && l.borrow(e, k, payload):
	case k == replyFrame && len(payload) == e.result.Len:
		unpack(e.result, payload)
	case l.failure != nil:
	case k == refusalFrame && uint(class) < uint(len(refusals)):
		l.failure = &refusal{refusals[class], strings.ToValidUTF8(string(payload), "?")}
	default:
		l.failure = errMalformed("the length of its answer", len(payload))
	}
	l.owed -= e.owed
	l.service.port.Expect(-1)
	for more := true; more; more = l.awaited.len > 0 && l.awaited.front().follows {
		l.finish(l.awaited.front().request)
		l.awaited.pop()
	}
	l.pump()
}

func (l *link) finish(q engine.Request) {
	if q != 0 {
		l.service.port.Complete(q, l.failure)
		l.failure = nil
	}
}

func pack(dst []byte, from datatype.Buffer, offset int) {
	if from.Layout != nil {
		from.Pack(dst, offset)
	} else {
		cacheline.Copy(dst, from.Contiguous()[offset:][:len(dst)])
	}
}

func unpack(into datatype.Buffer, src []byte) {
	if into.Layout != nil {
		into.Unpack(src, 0)
	} else {
		cacheline.Copy(into.Contiguous(), src)
	}
}
