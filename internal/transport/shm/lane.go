package shm

import (
	"math/bits"
	"slices"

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
	// A peer earns a lane with this many frames within one epoch of a rank's writes to inboxes.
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

// Dedicated implements transport.Transport.
func (t *Transport) Dedicated(from int32) bool { return t.byJobRank[from].in != nil }

// considerLane follows each frame written to an inbox.
func (t *Transport) considerLane(p *peer) {
	t.epoch++
	if epoch := t.epoch >> epochBits; p.epoch != epoch {
		p.epoch, p.inEpoch = epoch, 0
	}
	p.framesOut++
	if p.inEpoch++; p.inEpoch%framesForLane != 0 || len(t.lanesOut) == t.config.Lanes || p.rank == t.rank || p.displaced {
		return
	}
	// A burst is not enough where the traffic goes to many peers in turn, even if it is the first since a Trim.
	if p.framesOut >= max(t.epoch-t.epochAtTrim, uint32(framesForLane*t.config.Ranks))/uint32(2*t.config.Lanes) {
		t.openLane(p)
	}
}

func (t *Transport) openLane(p *peer) {
	lane := bits.TrailingZeros64(^p.entry.lanesLent.Load())
	if lane >= t.config.Lanes || p.entry.lanesLent.Or(1<<lane)&(1<<lane) != 0 {
		return
	}
	w := newWriter(t.lane(int(p.rank), lane), nil, t.config.Origin)
	t.populate(t.laneRegion(int(p.rank), lane)[:laneHeader+len(w.slots)*lineSize])
	w.read.reset(t.config.Origin)
	w.lane = lane
	if !t.sendNotice(p, laneOpens, lane, transport.Routine) {
		p.entry.lanesLent.And(^uint64(1 << lane))
		return
	}
	p.out, p.headAtTrim = &w, w.head-framesForLane
	t.lanesOut = append(t.lanesOut, p)
	t.openCells()
	t.grew()
}

// closeLane returns false when the inbox has no room for the notice.
func (t *Transport) closeLane(p *peer) bool {
	lane := p.out
	if p.out = &p.inbox; !t.sendNotice(p, laneCloses, lane.lane, transport.Urgent) {
		p.out = lane
		return false
	}
	t.warmth.writer = nil
	return true
}

func (t *Transport) sendNotice(p *peer, what uint8, lane int, urgency transport.Urgency) bool {
	h, _ := t.Reserve(p.jobRank, 0, false)
	if h == nil {
		return false
	}
	h.Kind, h.ID = what, uint32(lane)
	t.draft.Length |= isLaneNotice
	p.inEpoch = 0
	t.Publish(urgency)
	return true
}

// notice acts on a notice at the head of the inbox, or turns to a lane that must be emptied first.
func (t *Transport) notice(s *slot) {
	p := t.byJobRank[s.Source]
	if s.Kind == laneOpens {
		p.in = newReader(t.lane(int(t.rank), int(s.ID)), t.config.Origin)
		p.in.source, p.in.lane = p, int(s.ID)
		p.purse = t.purse(int(p.rank))
		t.readers = append(t.readers, p.in)
		t.grew()
		t.Consume()
		return
	}
	lane := p.in
	at := slices.Index(t.readers, lane)
	if lane.slot(lane.tail).Ready.Load() == stamp(lane.tail) {
		t.turn, t.current = at, lane
		return
	}
	t.readers, p.in = slices.Delete(t.readers, at, at+1), nil
	t.dropCells(p)
	t.wipeLane(int(t.rank), lane.lane)
	t.own.lanesLent.And(^uint64(1 << lane.lane))
	t.Consume()
}

// prepare sets how much of a lane's area to use in the coming lap. A large ring copies faster than one that
// stays in a core's cache, so it is whole while one lane is open, and is divided among the lanes of the busier end.
func (t *Transport) prepare(p *peer, bulk bool) {
	w, a := p.out, area(bulk)
	size := len(w.areas[a])
	if w.extent[a] != 0 && w.next[a]&uint32(size-1) > uint32(t.MaxPayload()) {
		return
	}
	lanes := max(len(t.lanesOut), bits.OnesCount64(p.entry.lanesLent.Load()))
	extent := max(size/lanes&^(lineSize-1), 2*t.MaxPayload())
	if w.extent[a] == 0 {
		t.populate(w.areas[a][:extent])
	}
	w.extent[a] = extent
}

// trimLanes closes the lanes that were nearly idle, and makes way for peers that are busier than a lane's.
func (t *Transport) trimLanes() {
	var busiestOut, busiestIn uint32
	for i := range t.peers {
		p := &t.peers[i]
		if p.out == &p.inbox && p.rank != t.rank {
			busiestOut = max(busiestOut, p.framesOut)
		}
		if p.in == nil && p.rank != t.rank {
			busiestIn = max(busiestIn, p.framesIn)
		}
		p.framesOut, p.framesIn, p.displaced = 0, 0, false
	}
	if len(t.lanesOut) < t.config.Lanes {
		busiestOut = 0
	}
	var kept []*peer
	for _, p := range t.lanesOut {
		frames := p.out.head - p.headAtTrim
		p.headAtTrim = p.out.head
		outranked := frames < busiestOut/busierBy
		if outranked {
			busiestOut = 0
		}
		p.displaced = outranked || p.out.read.evict.Load()
		if frames >= framesForLane && !p.displaced || !t.closeLane(p) {
			kept = append(kept, p)
		}
	}
	t.lanesOut = kept
	for _, lane := range t.readers[1:] {
		if len(t.readers) > t.config.Lanes && lane.tail-lane.tailAtTrim < busiestIn/busierBy {
			lane.read.evict.Store(true)
			busiestIn = 0
		}
		lane.tailAtTrim = lane.tail
	}
}
