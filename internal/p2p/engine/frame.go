package engine

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
)

// The kinds of frame. Unless it says otherwise, a frame's ID names the send's record, and its payload is a body.
const (
	frameEager    = iota // a message with its payload; Flags has the bits of an offer, and wantsAck
	frameEnvelope        // a message without: size and address
	frameSignal          // a credit.Signal
	frameDone            // to the sender: nothing more is needed of it, nor of the sends in the body, which Flags counts
	frameClear           // to the sender: stage the bytes from offset to size for the record; see partOnly and afterLead
	frameData            // staged bytes, at the offset in Context and Tag; ID names the receive
	frameLead            // the same for the last envelope, and dropped unless that is being staged
	frameHelp            // to the sender: copy too, to the address, by the claim in Flags with the serial
	frameCopied          // to the receiver: the last piece is in place; ID names the receive
	frameRetract         // to the receiver: drop the message, unless it is matched
	frameRetracted
	frameMove // to the receiver: the message is at this address too, unless it is matched
	frameMoved
	frameQuery // a cycle.Query, and the answer
	frameReport
	frameWarning // its payload is the text
	frameAside   // a part of an aside; ID tells the asides of a rank apart
	frameAdd     // add size to the counter that ID names, and the answer; address is the asker's request
	frameSum
	frameService // the rest of the header and the payload are the Service's
	frameExpose  // to the sender: expose size bytes for the record
	frameExposed // to the receiver, which ID names: pull from offset to size, at the address, with the key in Context and Tag
	frameConceal // to the sender: close the exposure with the serial
	framePulled  // from the transport: frameData that is in place, with the exposure's serial in Rank
)

const (
	wantsAck  = 1 << 7
	partOnly  = 1 // attach failed for this part; the send is not over when it is staged
	afterLead = 2 // the lead was taken, so go on from its end
)

// A body is the payload of a control frame. It fits a slot.
type body struct {
	size, offset int64
	address      uint64
	record       slab.ID
	serial       uint32
}

const bodySize = int(unsafe.Sizeof(body{}))

func (b *body) bytes() []byte { return (*[bodySize]byte)(unsafe.Pointer(b))[:] }

func readBody(payload []byte) (b body) {
	copy(b.bytes(), payload)
	return b
}

// A note is a control frame. It needs no credit, and is queued when there is no room.
type note struct {
	body
	id          uint32
	context     uint32
	tag         int32
	kind, flags uint8
	urgent      bool
}

// moreDone is the body of a frameDone.
func (n *note) moreDone() *[bodySize / 4]slab.ID {
	return (*[bodySize / 4]slab.ID)(unsafe.Pointer(&n.body))
}

// absorb has a frameDone stand for the next one too, if it can. A crowded rank takes one inbox of frames
// for each turn on a core, so the number of frames sets the pace.
func (n *note) absorb(next *note) bool {
	if n.kind != frameDone || next.kind != frameDone || int(n.flags) == len(n.moreDone()) {
		return false
	}
	n.moreDone()[n.flags] = next.id
	n.flags++
	return true
}

func signalNote(s credit.Signal) note {
	n := note{
		kind: frameSignal, flags: uint8(s.Kind) << 1, context: s.Context, tag: s.Tag,
		body: body{size: s.Amount, offset: s.Growth},
		// The others go to a rank with sends waiting, whose helper already watches for them.
		urgent: s.Kind == credit.Starved || s.Kind == credit.Reclaim,
	}
	if s.Flag {
		n.flags |= 1
	}
	return n
}

func (n *note) signal() credit.Signal {
	return credit.Signal{
		Kind: credit.Kind(n.flags >> 1), Flag: n.flags&1 != 0,
		Context: n.context, Tag: n.tag, Amount: n.size, Growth: n.offset,
	}
}
