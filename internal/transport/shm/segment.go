package shm

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
)

// An entry is one rank's row in the host's table. The table is packed, because a read maps 64 KiB around it.
// Words with different writers lie two lines apart, since processors fetch lines in pairs.
type entry struct {
	bell bell
	_    [lineSize - 8]byte
	identity
	_ [lineSize - unsafe.Sizeof(identity{})]byte

	claimed   atomic.Uint64 // the inbox's head
	lanesLent atomic.Uint64 // a writer sets a lane's bit, and this rank clears it
	_         [lineSize - 16]byte
	cellsBack atomic.Uint32 // peers set the bits of the cells that they give back, and this rank clears them
	_         [lineSize - 4]byte

	read       positions   // of the inbox
	roomWanted atomic.Bool // a bit is set among this rank's room waiters
	_          [lineSize - 20]byte
	presence   atomic.Uint32
	_          [lineSize - 4]byte
}

// header is what the ranks of a host have in common.
type header struct {
	cores  [maxCores / 64]atomic.Uint64
	pacing pace.Host
}

const maxCores = 8192

// A Segment is all of the memory that a host's ranks share. It starts as zeroes and is sparse.
// Regions of one kind lie side by side, so that touching every rank's costs few page tables.
type Segment struct {
	config  Config
	layout  layout
	header  *header
	entries []entry
	waiters []atomic.Uint64
	backing
}

// backing is where a segment's memory comes from, and how its ranks wake and attach to each other.
type backing interface {
	// region returns the same bytes whenever it is given the same offset.
	region(offset, n int) []byte
	// populate makes pages resident in one step, Clear zeroes them and gives them back, and forget unmaps
	// them from this process alone.
	populate(pages []byte)
	Clear(pages []byte)
	forget(offset, n int)

	// wait returns when word may no longer hold level. A brief one returns early and keeps its P.
	wait(rank int32, who transport.Sleeper, word *atomic.Uint32, level uint32, brief bool)
	wake(rank int32, who transport.Sleeper, word *atomic.Uint32)

	allowAttach(ptracer int32)
	attach(write bool, pid int, local unsafe.Pointer, remote uintptr, n int) error
}

// layout gives the offset of each kind of region, and the size of one.
type layout struct {
	entries, waiters, claims, inboxes, lanes, cells, boards, size int
	cellSize, cellsSize                                           int
	waiterWords, inboxSlots, inboxSize, laneSlots, laneSize       int
}

const (
	claimsSize  = int(unsafe.Sizeof([transport.Claims]transport.Claim{}))
	laneHeader  = 2 * lineSize
	fewestSlots = 4
)

func wholePages(n int) int { return (n + 1<<pageBits - 1) >> pageBits << pageBits }

func newLayout(c Config) layout {
	l := layout{
		waiterWords: (c.Ranks + 63) / 64,
		inboxSlots:  max(fewestSlots, c.InboxSize/4/lineSize),
		laneSlots:   max(fewestSlots, c.LaneSize/8/lineSize),
	}
	l.inboxSize = wholePages(l.inboxSlots*lineSize + c.InboxSize)
	l.laneSize = wholePages(laneHeader+l.laneSlots*lineSize) + wholePages(c.LaneSize) + wholePages(c.StagingSize)
	l.cellSize = min(longestCell, c.maxPayload())
	l.cellsSize = wholePages(cellsOfRank * l.cellSize)
	next := func(n int) int {
		l.size += wholePages(n)
		return l.size - wholePages(n)
	}
	next(int(unsafe.Sizeof(header{})))
	l.entries = next(c.Ranks * int(unsafe.Sizeof(entry{})))
	l.waiters = next(c.Ranks * l.waiterWords * 8)
	l.claims = next(c.Ranks * claimsSize)
	l.inboxes = next(c.Ranks * l.inboxSize)
	l.lanes = next(c.Ranks * c.Lanes * l.laneSize)
	l.cells = next(c.Ranks * l.cellsSize)
	l.boards = next(c.Ranks * transport.BoardSize)
	return l
}

// overlay sees the start of b as n values of a pointer-free type.
func overlay[T any](b []byte, n int) []T { return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n) }

func newSegment(c Config, b backing) *Segment {
	l := newLayout(c)
	return &Segment{
		config: c, layout: l, backing: b,
		header:  &overlay[header](b.region(0, l.entries), 1)[0],
		entries: overlay[entry](b.region(l.entries, l.waiters-l.entries), c.Ranks),
		waiters: overlay[atomic.Uint64](b.region(l.waiters, l.claims-l.waiters), c.Ranks*l.waiterWords),
	}
}

// roomWaiters has a bit for each rank that sleeps until this one frees room in a ring.
func (s *Segment) roomWaiters(rank int) []atomic.Uint64 {
	return s.waiters[rank*s.layout.waiterWords:][:s.layout.waiterWords]
}

func (s *Segment) inboxRegion(rank int) []byte {
	return s.region(s.layout.inboxes+rank*s.layout.inboxSize, s.layout.inboxSize)
}

func (s *Segment) inbox(rank int) ring {
	l, b := &s.layout, s.inboxRegion(rank)
	return ring{
		slots: overlay[slot](b, l.inboxSlots),
		areas: [2][]byte{b[l.inboxSlots*lineSize:][:s.config.InboxSize]},
		read:  &s.entries[rank].read,
	}
}

// forgetInboxes unmaps every inbox but one rank's from this process.
func (s *Segment) forgetInboxes(except int) {
	l := &s.layout
	s.forget(l.inboxes, except*l.inboxSize)
	s.forget(l.inboxes+(except+1)*l.inboxSize, (s.config.Ranks-except-1)*l.inboxSize)
}

func (s *Segment) laneRegion(rank, lane int) []byte {
	return s.region(s.layout.lanes+(rank*s.config.Lanes+lane)*s.layout.laneSize, s.layout.laneSize)
}

func (s *Segment) lane(rank, lane int) ring {
	b := s.laneRegion(rank, lane)
	eager := b[wholePages(laneHeader+s.layout.laneSlots*lineSize):]
	return ring{
		read:  &overlay[positions](b, 1)[0],
		slots: overlay[slot](b[laneHeader:], s.layout.laneSlots),
		areas: [2][]byte{eager[:s.config.LaneSize], eager[wholePages(s.config.LaneSize):][:s.config.StagingSize]},
	}
}

func (s *Segment) cellsOffset(rank int) int { return s.layout.cells + rank*s.layout.cellsSize }

func (s *Segment) purse(home int) purse {
	return purse{memory: s.region(s.cellsOffset(home), s.layout.cellsSize), size: s.layout.cellSize, back: &s.entries[home].cellsBack}
}

func (s *Segment) wipeLane(rank, lane int) { s.Clear(s.laneRegion(rank, lane)) }

// Claims implements transport.Host.
func (t *Transport) Claims(receiver int32) *[transport.Claims]transport.Claim {
	offset := t.layout.claims + int(t.byJobRank[receiver].rank)*claimsSize
	return &overlay[[transport.Claims]transport.Claim](t.region(offset, claimsSize), 1)[0]
}

// Board implements transport.Host.
func (t *Transport) Board(jobRank int32) []byte {
	return t.region(t.layout.boards+int(t.byJobRank[jobRank].rank)*transport.BoardSize, transport.BoardSize)
}

// Presence implements transport.Host.
func (t *Transport) Presence(jobRank int32) *atomic.Uint32 {
	return &t.byJobRank[jobRank].entry.presence
}

// Pacing returns the state through which the host's ranks share its link to the network.
func (s *Segment) Pacing() *pace.Host { return &s.header.pacing }

// AddCores adds CPUs to the host's tally of those on which its ranks may run.
func (s *Segment) AddCores(cpus []int) {
	for _, cpu := range cpus {
		s.header.cores[cpu%maxCores/64].Or(1 << (cpu % 64))
	}
}

// Cores returns the number of CPUs in the tally.
func (s *Segment) Cores() (n int) {
	for i := range s.header.cores {
		n += bits.OnesCount64(s.header.cores[i].Load())
	}
	return n
}
