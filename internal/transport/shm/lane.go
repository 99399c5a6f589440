package shm

import (
	"math/bits"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A writer borrows a free lane of a peer by itself, and gives it up by itself. It says so in the peer's
// inbox, which keeps the order: the reader polls a lane only after the notice that opens it, and empties it
// before it passes the notice that closes it.
const (
	laneOpens = iota
	laneCloses
)

const (
	// A peer earns a lane with this many frames within one epoch, which is 2^epochBits frames to any inbox.
	framesForLane = 16
	epochBits     = 8
	// Another peer takes a lane's place when it is this many times as busy.
	busierBy = 2
)

// traffic counts the frames that go to and come from a peer through inboxes.
type traffic struct {
	epoch, inEpoch      uint32
	framesOut, framesIn uint32 // since the last Trim
	headAtTrim          uint32 // of its lane
	displaced           bool   // its lane went to a busier peer, and it takes none until the next Trim
}

// Dedicated reports whether a peer has a lane to this rank, which bulk frames need to be fast.
func (t *Transport) Dedicated(from peer.ID) bool {
	p := t.peers.Get(from)
	return p != nil && p.in != nil
}

// considerLane follows each frame written to an inbox.
func (t *Transport) considerLane(p *neighbour) {
	t.inboxFrames++
	if epoch := t.inboxFrames >> epochBits; p.epoch != epoch {
		p.epoch, p.inEpoch = epoch, 0
	}
	p.framesOut++
	if p.inEpoch++; p.inEpoch%framesForLane != 0 || len(t.lanesOut) == t.config.Lanes || p.index == t.index || p.displaced {
		return
	}
	// A burst is not enough where the traffic goes to many peers in turn, even if it is the first since a Trim.
	if p.framesOut >= max(t.inboxFrames-t.inboxFramesAtTrim, uint32(framesForLane*t.config.Ranks))/uint32(2*t.config.Lanes) {
		goruntime.Enter(func() { t.openLane(p) })
	}
}

func (t *Transport) openLane(p *neighbour) {
	lane := bits.TrailingZeros64(^p.entry.lanesLent.Load())
	if lane >= t.config.Lanes || p.entry.lanesLent.Or(1<<lane)&(1<<lane) != 0 {
		return
	}
	w := newWriter(t.laneRing(p.index, lane), nil, t.origin)
	t.populate(t.laneRegion(p.index, lane)[:laneHeader+int(w.size())*lineSize])
	w.read.reset(t.origin)
	w.lane = lane
	if !t.sendNotice(p, laneOpens, lane, transport.Routine) {
		p.entry.lanesLent.And(^uint64(1 << lane))
		return
	}
	p.out, p.headAtTrim = &w, w.head-framesForLane
	t.lanesOut = append(t.lanesOut, p)
	t.openCells()
	t.options.Grew()
}

// closeLane returns false when the inbox has no room for the notice.
func (t *Transport) closeLane(p *neighbour) bool {
	lane := p.out
	if p.out = &p.inbox; !t.sendNotice(p, laneCloses, lane.lane, transport.Urgent) {
		p.out = lane
		return false
	}
	t.ahead.writer.Set(nil)
	return true
}

func (t *Transport) sendNotice(p *neighbour, what uint8, lane int, urgency transport.Urgency) bool {
	h, _ := t.Reserve(p.id, 0, false)
	if h == nil {
		return false
	}
	h.Kind, h.ID = what, uint32(lane)
	t.draft.Get().Length |= isLaneNotice
	p.inEpoch = 0
	t.Publish(urgency)
	return true
}

// onNotice acts on the current frame, which is a notice, or turns to a lane that must be emptied first.
//
//go:noinline
func (t *Transport) onNotice(s *slot) {
	goruntime.Enter(func() {
		switch p := t.neighbour(s.Source); {
		case s.Kind == laneOpens:
			t.addLane(p, int(s.ID))
		case p.in.ready():
			t.current.Set(p.in)
			return
		default:
			t.removeLane(p)
		}
		t.Consume()
	})
}

func (t *Transport) addLane(p *neighbour, lane int) {
	p.in = new(newReader(t.laneRing(t.index, lane), t.origin))
	p.in.source, p.in.lane, p.in.next = p, lane, t.inbox.next
	p.cells = t.cellsOf(p.index)
	t.inbox.next = p.in
	t.lanesIn++
	t.options.Grew()
}

func (t *Transport) removeLane(p *neighbour) {
	lane, before := p.in, &t.inbox
	for before.next != lane {
		before = before.next
	}
	before.next, p.in = lane.next, nil
	t.lanesIn--
	t.dropCells(p)
	t.Clear(t.laneRegion(t.index, lane.lane))
	t.own.lanesLent.And(^uint64(1 << lane.lane))
}

// setExtent sets how much of a lane's area to use in the coming lap. A large ring copies faster than one that
// stays in a core's cache, so it is whole while one lane is open, and is divided among the lanes of the busier end.
func (t *Transport) setExtent(p *neighbour, a int) {
	w := p.out
	lanes := max(len(t.lanesOut), bits.OnesCount64(p.entry.lanesLent.Load()))
	extent := max(len(w.areas[a])/lanes&^(lineSize-1), 2*t.MaxPayload())
	if w.extent[a] == 0 {
		t.populate(w.areas[a][:extent])
	}
	w.extent[a] = extent
}

// trimLanes closes the lanes that were nearly idle, and makes way for peers that are busier than a lane's.
func (t *Transport) trimLanes() {
	var busiestOut, busiestIn uint32
	for _, p := range t.peers.All() {
		if p.out == &p.inbox && p.index != t.index {
			busiestOut = max(busiestOut, p.framesOut)
		}
		if p.in == nil && p.index != t.index {
			busiestIn = max(busiestIn, p.framesIn)
		}
		p.framesOut, p.framesIn, p.displaced = 0, 0, false
	}
	if len(t.lanesOut) < t.config.Lanes {
		busiestOut = 0
	}
	var kept []*neighbour
	for _, p := range t.lanesOut {
		frames := p.out.head - p.headAtTrim
		p.headAtTrim = p.out.head
		lessBusy := frames < busiestOut/busierBy
		if lessBusy {
			busiestOut = 0
		}
		p.displaced = lessBusy || p.out.read.evict.Load()
		if frames >= framesForLane && !p.displaced || !t.closeLane(p) {
			kept = append(kept, p)
		}
	}
	t.lanesOut = kept
	for lane := t.inbox.next; !lane.isInbox; lane = lane.next {
		if t.lanesIn == t.config.Lanes && lane.tail-lane.tailAtTrim < busiestIn/busierBy {
			lane.read.evict.Store(true)
			busiestIn = 0
		}
		lane.tailAtTrim = lane.tail
	}
}
