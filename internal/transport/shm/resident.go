package shm

import (
	"math/bits"
	"os"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// mappedLimit caps the pages of other ranks' inboxes that stay mapped. Each counts in full in this rank's
// resident size, so without a cap that would grow with the number of ranks on the host.
const mappedLimit = 6 << 20

var pageBits = bits.TrailingZeros(uint(os.Getpagesize()))

// touch counts the parts of an inbox that a frame is about to be written to.
func (t *Transport) touch(p *neighbour, at place, n int) {
	w, partBits := &p.inbox, t.layout.inboxPartBits%64
	parts := uint64(1) << (uint(at.slot&w.mask) * lineSize >> partBits % 64)
	if n > inlineSize {
		first := int(w.size())*lineSize + int(at.data)&(len(w.areas[0])-1)
		parts |= 2<<((first+n-1)>>partBits) - 1<<(first>>partBits)
	}
	if parts&^p.touched != 0 && p.index != t.index {
		t.countMapped(p, parts, n > inlineSize)
	}
}

//go:noinline
func (t *Transport) countMapped(p *neighbour, parts uint64, hasPayload bool) {
	goruntime.Enter(func() {
		l := &t.layout
		// Where all inboxes fit under the cap, mapping one in a single step saves a fault for each of its pages.
		if hasPayload && t.config.Ranks*l.inboxSize <= mappedLimit {
			parts = 2<<((l.inboxSize-1)>>l.inboxPartBits) - 1
			t.populate(t.inboxRegion(p.index, p.inbox.buffer))
		}
		if t.mapped >= mappedLimit {
			t.unmapPeers()
		}
		if t.mapped == 0 {
			t.options.Grew()
		}
		t.mapped += bits.OnesCount64(parts&^p.touched) << l.inboxPartBits
		p.touched |= parts
	})
}

// unmapPeers unmaps every inbox buffer from this process but the one that it reads.
func (t *Transport) unmapPeers() {
	own := t.inboxOffset(t.index, t.inbox.buffer)
	t.unmap(t.layout.inboxes, own)
	t.unmap(own+t.layout.inboxSize, t.layout.lanes)
	t.mapped = 0
	for _, p := range t.peers.All() {
		p.touched = 0
	}
}
