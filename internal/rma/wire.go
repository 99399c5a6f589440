package rma

import (
	"encoding/binary"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// The header of a frame holds:
//
//	Context  the ID by which the receiver knows the window
//	Rank     the sender's rank in the window
//	Flags    the kind in bits 0 to 3, the origin's epoch in bits 4 to 6, and thenFlush
//	Tag      the encoding of an Operation
//	ID       how many bytes of the target's part it accesses
//
// The payload says where those bytes lie, as one offset or a list of stripes, and then has the operands.
// So each frame stands alone, and a target keeps nothing of an origin's datatypes.

type kind uint8

const (
	putFrame kind = iota
	accumulateFrame
	postFrame
	rdmaPutFrame // a Put that the target reads by RDMA: a range, and the envelope of the origin's buffer

	// Each of these gets one reply, and the replies keep their order.
	getFrame
	fetchFrame
	swapFrame
	flushFrame
	completeFrame
	lockFrame
	tryLockFrame
	unlockFrame
	rdmaGetFrame // a Get that the origin reads by RDMA: a range, whose envelope is the reply

	replyFrame   // the bytes that were asked for, if any
	refusalFrame // the text of an error, with its class in Tag

	// These only mark a place in the origin's queue, and are never sent.
	drain      // completes when all before it have been sent
	localFlush // completes when all before it have been sent and have their replies
)

// thenFlush on a put or an accumulate asks for a flush after it, which saves a frame.
const thenFlush = 1 << 7

func (k kind) writes() bool { return k <= accumulateFrame }

func (k kind) hasReply() bool { return getFrame <= k && k <= rdmaGetFrame }

func (k kind) synchronizes() bool {
	return k == flushFrame || k == completeFrame || k == unlockFrame || k == localFlush
}

func (k kind) hasPlace() bool { return k <= swapFrame && k != postFrame && k != rdmaPutFrame }

// operandBytes returns the size of the operands in a frame that accesses n bytes.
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

// A command is a decoded frame from an origin. Its lengths are consistent, but its range is not yet checked.
type command struct {
	kind            kind
	epoch           epoch
	operation       uint32
	length          int
	where, operands []byte
}

//go:noinline
func (d *dispatcher) errMalformed(what string, value int) error {
	return d.newError(func() error { return fault.New(fault.Range, "a malformed request: %s is %d", what, value) })
}

// measure returns how many bytes a frame with a place accesses, and how many of its payload say where. It rejects one
// that has or accesses more than limit.
func (d *dispatcher) measure(h *transport.Header, payload []byte, limit int) (n, where int, _ error) {
	k, n := kind(h.Flags&15), int(h.ID)
	if n < 1 || n > limit || k == swapFrame && n > MaxElement {
		return 0, 0, d.errMalformed("its number of bytes", n)
	}
	where = len(payload) - operandBytes(k, op.Code(h.Tag&15), n)
	if len(payload) > limit || where != offsetBytes && (where < stripeBytes || where%stripeBytes != 0) {
		return 0, 0, d.errMalformed("its length", len(payload))
	}
	return n, where, nil
}

// nextStripe decodes the first stripe of where, which may cover at most left bytes. It bounds each number, so
// that no sum of them overflows.
func (d *dispatcher) nextStripe(where []byte, left int) (s stripe, rest []byte, err error) {
	const most = 2 * datatype.MaxBytes
	s = stripe{offset: int(binary.LittleEndian.Uint64(where)), size: left, count: 1}
	if len(where) > offsetBytes {
		s.stride = int(binary.LittleEndian.Uint64(where[8:]))
		s.size, s.count = int(binary.LittleEndian.Uint32(where[16:])), int(binary.LittleEndian.Uint32(where[20:]))
		rest = where[stripeBytes:]
	}
	switch {
	case s.size < 1 || s.size > left:
		err = d.errMalformed("the size of a run", s.size)
	case s.count < 1 || s.count > left || s.count*s.size > left:
		err = d.errMalformed("a number of runs", s.count)
	case s.offset < -most || s.offset > most:
		err = d.errMalformed("an offset", s.offset)
	case s.stride != 0 && (s.stride < -most/s.count || s.stride > most/s.count):
		err = d.errMalformed("a stride", s.stride)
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
