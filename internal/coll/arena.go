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

// Each rank has a collective region in shared memory, which it gives out to teams in units.
const (
	unitBytes   = 512 << 10
	regionUnits = min(engine.CollectiveRegionSize/unitBytes, 64)
	// mostCommonUnits bounds the shared pages that a rank can come to map for one team.
	mostCommonUnits = 8
	noUnit          = 0xff
)

// commonUnits returns the size of the common area of a team of n ranks.
func commonUnits(n int) int { return min(n+1, mostCommonUnits) }

// worldMailboxUnits returns the size of the world's mailboxes. They grow with the job, so that a large
// Alltoall keeps to few rounds of long copies. Other teams have one unit, which leaves room for more of them.
func worldMailboxUnits(n int) int { return min(ceilDiv(n, 16), 4) }

// An arena is the shared memory of a team's ranks on one host: a common area in one rank's collective region, and a
// mailbox, which the others write, in every rank's. Calls use it one at a time, and only that call touches its fields.
type arena struct {
	*header
	commonArea   []byte
	mailboxes    []uint8 // the unit of each rank's; nil when all have unit 0
	mailboxUnits int
	others       []int32 // the peer IDs of the other members
	ownerRank    int     // among the members: whose collective region has the common area
	unit         int     // where it starts there

	expected uint64  // the counter's value once the round last joined is complete
	settled  bool    // this rank has seen the counter reach that value
	front    int     // which banks are being filled
	turned   [2]bool // for each common bank: its traded halves have changed places

	stream streaming

	attachKnown, canAttach bool

	short *shortCalls  // nil unless it is the whole team's
	holds atomic.Int32 // how many calls of leave are to have no effect

	wide    atomic.Bool // the mailbox has been used whole since it was trimmed
	widened time.Time   // when it last was
}

func (t *Team) newArena(owner, unit int, mailboxes []uint8) *arena {
	commonArea := t.engine.CollectiveRegion(int(t.near[owner]))[unit*unitBytes:][:commonUnits(len(t.near))*unitBytes]
	return &arena{
		header: headerOf(commonArea), commonArea: commonArea, mailboxes: mailboxes, ownerRank: owner, unit: unit, settled: true,
		others: slices.Delete(slices.Clone(t.near), t.nearRank, t.nearRank+1),
	}
}

// enter starts a round that is complete once the counter has gone up by counts.
func (a *arena) enter(counts uint64) {
	a.expected, a.settled, a.front = a.expected+counts, false, a.front^1
	a.turned[a.front] = !a.turned[a.front]
}

func (a *arena) mailboxUnit(rank int) int {
	if a.mailboxes == nil {
		return 0
	}
	return int(a.mailboxes[rank])
}

// A unitAllocator records which units of this rank's collective region are taken. Free units are zero.
type unitAllocator struct {
	mu      sync.Mutex
	taken   uint64
	leaving []*arena // arenas whose common area is here, which this rank has left and others may still use
}

func unitMask(unit, count int) uint64 { return (1<<count - 1) << unit }

// take returns the first of count free units in a row, or noUnit. The caller holds mu.
func (m *unitAllocator) take(count int) uint8 {
	for unit := 0; unit+count <= regionUnits; unit++ {
		if mask := unitMask(unit, count); m.taken&mask == 0 {
			m.taken |= mask
			return uint8(unit)
		}
	}
	return noUnit
}

func (m *unitAllocator) give(unit uint8, count int) {
	if unit == noUnit {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.taken &^= unitMask(int(unit), count)
}

// A reservation is what a rank has set aside for a new arena.
type reservation [3]uint8

const (
	reservedMailbox = iota
	reservedCommon
	unitsLeft // free units that would be left
)

func (m *unitAllocator) reserve(e *engine.Engine, commonSize int) reservation {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.leaving = slices.DeleteFunc(m.leaving, func(a *arena) bool {
		if !a.abandoned.Load() {
			return false
		}
		e.ClearRegion(a.commonArea[:os.Getpagesize()])
		m.taken &^= unitMask(a.unit, len(a.commonArea)/unitBytes)
		return true
	})
	return reservation{m.take(1), m.take(commonSize), uint8(regionUnits - bits.OnesCount64(m.taken))}
}

// accept turns everyone's reservations into an arena. It returns nil, on every rank, if a collective region is too full.
func (t *Team) accept(reservations []reservation) *arena {
	owner, mailboxes := -1, make([]uint8, len(t.near))
	for rank, o := range reservations {
		mailboxes[rank] = o[reservedMailbox]
		if o[reservedCommon] != noUnit && (owner < 0 || o[unitsLeft] > reservations[owner][unitsLeft]) {
			owner = rank
		}
	}
	units, mine := &t.runtime.units, reservations[t.nearRank]
	if slices.Contains(mailboxes, noUnit) {
		owner = -1
	}
	if owner != t.nearRank {
		units.give(mine[reservedCommon], commonUnits(len(t.near)))
	}
	if owner < 0 {
		units.give(mine[reservedMailbox], 1)
		return nil
	}
	return t.newArena(owner, int(reservations[owner][reservedCommon]), mailboxes)
}

// leave gives back this rank's part of the arena, after its last call in shared memory. Peers write a mailbox only
// in rounds that its owner waits for, so that is free at once. The last rank to leave clears the common
// area, but for the page with the header, which the owner clears when it next needs room.
func (t *Team) leave(a *arena) {
	if a.holds.Add(-1) >= 0 {
		return
	}
	e, units, unit := t.engine, &t.runtime.units, a.mailboxUnit(t.nearRank)
	e.ClearRegion(e.CollectiveRegion(e.Rank())[unit*unitBytes:][:a.mailboxUnits*unitBytes])
	units.give(uint8(unit), a.mailboxUnits)
	if a.left.Add(1) == uint32(len(t.near)) {
		e.ClearRegion(a.commonArea[os.Getpagesize():])
		a.abandoned.Store(true)
	}
	if a.ownerRank == t.nearRank {
		units.mu.Lock()
		defer units.mu.Unlock()
		units.leaving = append(units.leaving, a)
	}
}

// keepWide is how long a mailbox stays whole after its last use.
const keepWide = time.Second

// trimMailbox gives back all of an idle mailbox but its first unit. Peers write the rest only after this
// rank has joined the call.
func (t *Team) trimMailbox(a *arena) {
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
			e.ClearRegion(e.CollectiveRegion(e.Rank())[a.mailboxUnit(t.nearRank)*unitBytes:][unitBytes:t.mailbox])
			a.wide.Store(false)
			return
		}
	}
	e.Busy() // asks to be called again
}

// SharesMemory reports whether all of the team's ranks share an arena. Between the same two calls they get the same answer.
func (t *Team) SharesMemory() bool {
	t.mu.Lock()
	defer t.unlock()
	return t.arena != nil && t.placement == nil
}
