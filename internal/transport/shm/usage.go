package shm

import (
	"math/bits"
	"os"
	"unsafe"
)

// mappedLimit caps the pages of other ranks' inboxes that stay mapped. Each counts in full in this rank's
// resident size, so without a cap that would grow with the job.
const mappedLimit = 6 << 20

type usage struct {
	mapped      int // bytes of other ranks' inboxes
	epochAtTrim uint32
}

// touch counts the pages of an inbox that a frame is about to be written to.
func (t *Transport) touch(p *peer, at place, n int) {
	w := &p.inbox
	slots := len(w.slots) * lineSize
	grain := max(pageBits, bits.Len(uint(slots+len(w.areas[0])-1))-6)
	parts := uint64(1) << (uintptr(at.slot&uint32(len(w.slots)-1)) * unsafe.Sizeof(slot{}) >> grain)
	if n > inlineSize {
		first := slots + int(at.data)&(len(w.areas[0])-1)
		parts |= 2<<((first+n-1)>>grain) - 1<<(first>>grain)
	}
	if parts&^p.touched == 0 || p.rank == t.rank {
		return
	}
	// Where all inboxes fit under the cap, mapping an area in one step saves a fault for each of its pages.
	whole := n > inlineSize && t.config.Ranks*t.layout.inboxSize <= mappedLimit
	if whole {
		parts = 2<<((t.layout.inboxSize-1)>>grain) - 1
		t.populate(t.inboxRegion(int(p.rank)))
	}
	if t.mapped >= mappedLimit {
		t.unmapPeers()
	}
	if t.mapped == 0 {
		t.grew()
	}
	t.mapped += bits.OnesCount64(parts&^p.touched) << grain
	p.touched |= parts
}

var pageBits = bits.TrailingZeros(uint(os.Getpagesize()))

func (t *Transport) unmapPeers() {
	t.forgetInboxes(int(t.rank))
	t.mapped = 0
	for i := range t.peers {
		t.peers[i].touched = 0
	}
}

// Trim implements transport.Transport.
func (t *Transport) Trim() bool {
	if t.epoch == t.epochAtTrim && t.mapped > 0 {
		t.unmapPeers()
	}
	t.epochAtTrim = t.epoch
	t.trimLanes()
	t.trimCells()
	return t.mapped > 0 || len(t.lanesOut) > 0 || len(t.readers) > 1 || t.cells.memory != nil
}
