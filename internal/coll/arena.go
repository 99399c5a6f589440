package coll

import (
	"math/bits"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A board is handed out in units.
const (
	unitBytes  = 512 << 10
	boardUnits = min(engine.BoardSize/unitBytes, 64)
	// mostCommonUnits bounds the shared pages that a rank can come to map for one team.
	mostCommonUnits = 8
	noUnit          = 0xff
)

// commonUnits returns the size of the common region of a team of n ranks.
func commonUnits(n int) int { return min(n+1, mostCommonUnits) }

// worldInboxUnits returns the size of the world's inboxes. They grow with the job, so that a large
// Alltoall keeps to few rounds of long copies. Other teams have one unit, which leaves room for more of them.
func worldInboxUnits(n int) int { return min(ceilDiv(n, 16), 4) }

// An arena is the shared memory of a team's ranks on one host: a common region on one rank's board, and an
// inbox on every rank's. Only the direct call whose turn it is uses its fields.
type arena struct {
	*header
	region  []byte
	inboxes []uint8 // the unit of each rank's; nil when all have unit 0
	others  []int32 // the job ranks of the other members
	owner   bool    // the region is on this rank's board
	unit    int     // where it starts there

	expected uint64  // the counter's value once the round last joined is complete
	settled  bool    // and it has been seen
	front    int     // which banks are being filled
	turned   [2]bool // for each common bank: its traded halves have changed places

	attachKnown, canAttach bool

	wide    atomic.Bool // the inbox has been used whole since it was trimmed
	widened time.Time   // when it last was
}

func (t *Team) newArena(owner, unit int, inboxes []uint8) *arena {
	region := t.engine.Board(int(t.near[owner]))[unit*unitBytes:][:commonUnits(len(t.near))*unitBytes]
	return &arena{
		header: headerOf(region), region: region, inboxes: inboxes, owner: owner == t.nearRank, unit: unit, settled: true,
		others: slices.Delete(slices.Clone(t.near), t.nearRank, t.nearRank+1),
	}
}

// enter starts a round that is complete once the counter has gone up by counts.
func (a *arena) enter(counts uint64) {
	a.expected, a.settled, a.front = a.expected+counts, false, a.front^1
	a.turned[a.front] = !a.turned[a.front]
}

func (a *arena) inboxUnit(rank int) int {
	if a.inboxes == nil {
		return 0
	}
	return int(a.inboxes[rank])
}

// An allotment is the record of which units of this rank's board are taken. Free units are zero.
type allotment struct {
	mu      sync.Mutex
	taken   uint64
	leaving []*arena // regions on this board that this rank has left, and others may not have
}

func unitMask(unit, count int) uint64 { return (1<<count - 1) << unit }

// take returns the first of count free units in a row, or noUnit. The caller holds mu.
func (m *allotment) take(count int) uint8 {
	for unit := 0; unit+count <= boardUnits; unit++ {
		if mask := unitMask(unit, count); m.taken&mask == 0 {
			m.taken |= mask
			return uint8(unit)
		}
	}
	return noUnit
}

func (m *allotment) give(unit uint8, count int) {
	if unit == noUnit {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taken &^= unitMask(int(unit), count)
}

// An offer is what a rank has set aside for a new arena.
type offer [3]uint8

const (
	offeredInbox = iota
	offeredRegion
	offeredRoom // free units that would be left
)

func (m *allotment) offer(e *engine.Engine, regionUnits int) offer {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leaving = slices.DeleteFunc(m.leaving, func(a *arena) bool {
		if !a.abandoned.Load() {
			return false
		}
		e.ClearBoard(a.region[:os.Getpagesize()])
		m.taken &^= unitMask(a.unit, len(a.region)/unitBytes)
		return true
	})
	return offer{m.take(1), m.take(regionUnits), uint8(boardUnits - bits.OnesCount64(m.taken))}
}

// accept turns everyone's offers into an arena. It returns nil, on every rank, if a board is too full.
func (t *Team) accept(offers []offer) *arena {
	owner, inboxes := -1, make([]uint8, len(t.near))
	for rank, o := range offers {
		inboxes[rank] = o[offeredInbox]
		if o[offeredRegion] != noUnit && (owner < 0 || o[offeredRoom] > offers[owner][offeredRoom]) {
			owner = rank
		}
	}
	board, mine := &t.runtime.board, offers[t.nearRank]
	if slices.Contains(inboxes, noUnit) {
		owner = -1
	}
	if owner != t.nearRank {
		board.give(mine[offeredRegion], commonUnits(len(t.near)))
	}
	if owner < 0 {
		board.give(mine[offeredInbox], 1)
		return nil
	}
	return t.newArena(owner, int(offers[owner][offeredRegion]), inboxes)
}

// leave gives back this rank's part of the arena, after its last direct call. Peers write an inbox only
// in rounds that its owner waits for, so that is free at once. The last rank to leave clears the common
// region, but for the page with the header, which the owner clears when it next needs room.
func (t *Team) leave(a *arena) {
	e, board, unit := t.engine, &t.runtime.board, a.inboxUnit(t.nearRank)
	e.ClearBoard(e.Board(e.Rank())[unit*unitBytes:][:t.inbox])
	board.give(uint8(unit), t.inbox/unitBytes)
	if a.left.Add(1) == uint32(len(t.near)) {
		e.ClearBoard(a.region[os.Getpagesize():])
		a.abandoned.Store(true)
	}
	if a.owner {
		board.mu.Lock()
		defer board.mu.Unlock()
		board.leaving = append(board.leaving, a)
	}
}

// keepWide is how long an inbox stays whole after its last use.
const keepWide = time.Second

// trimInbox gives back all of an idle inbox but its first unit. Peers write the rest only after this
// rank has joined the call.
func (t *Team) trimInbox(a *arena) {
	if !a.wide.Load() {
		return
	}
	e := t.engine
	if t.mu.TryLock() {
		defer t.unlock()
		if t.freed.Load() {
			return
		}
		if t.last.Load() == nil && time.Since(a.widened) >= keepWide {
			e.ClearBoard(e.Board(e.Rank())[a.inboxUnit(t.nearRank)*unitBytes:][unitBytes:t.inbox])
			a.wide.Store(false)
			return
		}
	}
	e.Busy() // asks to be called again
}
