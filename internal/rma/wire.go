package rma

import (
	"encoding/binary"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A frame's header has the receiver's ID of the window in Context, the sender's rank in Rank, the kind, the epoch
// and thenFlush in Flags, an Operation in Tag, and in ID the number of the target's bytes that it concerns.
// The payload says where those lie, and then has the operands. Where is one offset, or else a list of stripes.
// So each frame stands alone, and a target keeps nothing of an origin's datatypes.

type kind uint8

const (
	putFrame kind = iota
	accumulateFrame
	postFrame
	lendFrame // a Put for the target to pull: a range and a ticket

	// Each of these has one answer, and they are answered in order.
	getFrame
	fetchFrame
	swapFrame
	flushFrame
	completeFrame
	lockFrame
	tryLockFrame
	unlockFrame
	borrowFrame // a Get for the origin to pull: a range, and in the answer a ticket

	replyFrame   // the bytes that were asked for, if any
	refusalFrame // the text of an error, with its class in Tag

	// These are never sent.
	drain      // ends when all before it have left
	localFlush // and have been answered
)

// thenFlush makes a put or an accumulate stand for a flushFrame too.
const thenFlush = 1 << 7

func (k kind) writes() bool { return k <= accumulateFrame }

func (k kind) hasAnswer() bool { return getFrame <= k && k <= borrowFrame }

func (k kind) hasPlace() bool { return k <= swapFrame && k != postFrame && k != lendFrame }

// operandBytes returns how much of a frame on n bytes is operands.
func operandBytes(k kind, code op.Code, n int) int {
	switch {
	case k == swapFrame:
		return 2 * n
	case k == putFrame, (k == accumulateFrame || k == fetchFrame) && code != op.NoOp:
		return n
	}
	return 0
}

const offsetBytes, stripeBytes = 8, 24

// A stripe is count runs of size bytes, the first at offset and each stride bytes after the last.
type stripe struct{ offset, size, count, stride int }

func (s stripe) encode(b []byte) {
	binary.LittleEndian.PutUint64(b, uint64(s.offset))
	binary.LittleEndian.PutUint64(b[8:], uint64(s.stride))
	binary.LittleEndian.PutUint32(b[16:], uint32(s.size))
	binary.LittleEndian.PutUint32(b[20:], uint32(s.count))
}

// A request is a frame to a target, whose lengths agree.
type request struct {
	kind            kind
	epoch           epoch
	operation       uint32
	length          int
	where, operands []byte
}

func errMalformed(what string, value int) error {
	return fault.New(fault.Range, "a malformed request: %s is %d", what, value)
}

// decode takes frames that concern at most limit bytes. The request has its kind even after an error.
func decode(h *transport.Header, payload []byte, limit int) (request, error) {
	r := request{kind: kind(h.Flags & 15), epoch: epoch(h.Flags >> 4 & 7), operation: uint32(h.Tag)}
	if !r.kind.hasPlace() {
		return r, nil
	}
	n := int(h.ID)
	if n < 1 || n > limit || r.kind == swapFrame && n > MaxElement {
		return r, errMalformed("its number of bytes", n)
	}
	where := len(payload) - operandBytes(r.kind, op.Code(r.operation&15), n)
	if len(payload) > limit || where != offsetBytes && (where < stripeBytes || where%stripeBytes != 0) {
		return r, errMalformed("its length", len(payload))
	}
	r.length, r.where, r.operands = n, payload[:where], payload[where:]
	return r, nil
}

// nextStripe decodes the first of where, which may have at most left bytes. No sum of its numbers overflows.
func nextStripe(where []byte, left int) (s stripe, rest []byte, err error) {
	const most = 2 * datatype.MaxBytes
	s = stripe{offset: int(binary.LittleEndian.Uint64(where)), size: left, count: 1}
	if len(where) > offsetBytes {
		s.stride = int(binary.LittleEndian.Uint64(where[8:]))
		s.size, s.count = int(binary.LittleEndian.Uint32(where[16:])), int(binary.LittleEndian.Uint32(where[20:]))
		rest = where[stripeBytes:]
	}
	switch {
	case s.size < 1 || s.size > left:
		err = errMalformed("the size of a run", s.size)
	case s.count < 1 || s.count > left || s.count*s.size > left:
		err = errMalformed("a number of runs", s.count)
	case s.offset < -most || s.offset > most:
		err = errMalformed("an offset", s.offset)
	case s.stride != 0 && (s.stride < -most/s.count || s.stride > most/s.count):
		err = errMalformed("a stride", s.stride)
	}
	return s, rest, err
}

// refusals numbers the classes of error that a target reports.
var refusals = [...]fault.Class{fault.Range, fault.Epoch, fault.Op, fault.Type}

// A refusal is an error that a target reported.
type refusal struct {
	class fault.Class
	text  string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.class }
