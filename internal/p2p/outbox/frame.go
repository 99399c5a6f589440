package outbox

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
)

// The kinds of frame. Unless it says otherwise, a frame's ID names the send's record, and its payload is a Body.
const (
	// Package eager reads these.
	Eager    = iota // a message with its payload
	Part            // the next bytes of such a message, in a lane
	LastPart        // and the last ones
	Envelope        // a message without, which starts a rendezvous: Size and Address
	Credit          // a credit.Signal
	Invite          // to a sender: Flags says whether it may go above the eager limit
	Cancel          // to the receiver: drop the message, unless it is matched
	Move            // to the receiver: the message is at this Address too, unless it is matched

	// Package rendezvous reads these.
	Cancelled  // the answer to Cancel
	Moved      // the answer to Move
	Done       // to the sender: nothing more is needed of it, nor of the sends in the body, which Flags counts
	Clear      // to the sender: stage the bytes from Offset to Size for the Record
	Data       // staged bytes, at the header's offset; ID names the receive
	EarlyData  // Data for the latest envelope; dropped unless that was matched on arrival and is staged
	Share      // to the sender: copy too, to the Address, by the counter in Flags with the Serial
	Copied     // to the receiver: the last chunk is in place; ID names the receive
	Register   // to the sender: register Size bytes for the Record to pull
	Registered // to the receiver, which ID names: pull from Offset to Size, at the Address, with the key in Context and Tag
	Deregister // to the sender: close the registration with the Serial
	Pulled     // from the transport: Data that is in place, with the registration's serial in Rank

	// Active, plus the ID of its handler, is an active message. The rest of the header and the payload are the handler's.
	Active
)

// A Body is the payload of a control frame or an envelope. It fits a short frame.
type Body struct {
	Size, Offset int64
	Address      uint64
	Record       slab.ID
	Serial       uint32
}

// BodySize is the length of Bytes.
const BodySize = int(unsafe.Sizeof(Body{}))

// Bytes returns the body as a payload.
func (b *Body) Bytes() []byte { return (*[BodySize]byte)(unsafe.Pointer(b))[:] }

// ReadBody is the inverse of Bytes.
func ReadBody(payload []byte) (b Body) {
	copy(b.Bytes(), payload)
	return b
}

// A Control frame belongs to a protocol, and not to the program. It needs no credit, and is queued when there is no room.
type Control struct {
	Body
	ID          uint32
	Context     uint32
	Tag         int32
	Kind, Flags uint8
	Urgent      bool // it holds up its sender until it is read
}

// MoreDone reads the body of a Done frame, which lists further sends that are done.
func (b *Body) MoreDone() *[BodySize / 4]slab.ID { return (*[BodySize / 4]slab.ID)(unsafe.Pointer(b)) }

// absorb merges the next Done frame into a queued one, if it can. A rank that shares its core reads at most one full
// inbox in each time slice, so fewer frames mean more progress.
func (c *Control) absorb(next *Control) bool {
	if c.Kind != Done || next.Kind != Done || int(c.Flags) == len(c.MoreDone()) {
		return false
	}
	c.MoreDone()[c.Flags] = next.ID
	c.Flags++
	return true
}
