package shm

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/peer"
	"github.com/sluice-mpi/sluice/internal/transport"
	"github.com/sluice-mpi/sluice/internal/transport/pace"
	"github.com/sluice-mpi/sluice/internal/transport/runqueue"
)

// An entry is one rank's row in the host's table. The table is packed, because a read maps 64 KiB around it.
// Words with different writers lie two lines apart, since processors fetch lines in pairs.
type entry struct {
	doorbell doorbell
	_        [lineSize - unsafe.Sizeof(doorbell{})]byte
	identity
	_ [lineSize - unsafe.Sizeof(identity{})]byte

	head      atomic.Uint64 // of the inbox: the next slot, the next byte of payload, and the buffer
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
	memory  []byte // the mapping, unless the ranks share a process
	heap    *heap  // if they do
	origin  uint32 // where the rings' positions start; zero in a mapping

	runQueues []runqueue.Queue // one for each rank, which is enough for the cores of a crowded host
}

// layout gives the offset of each kind of region, and the size of one.
type layout struct {
	entries, waiters, counters, inboxes, lanes, cells, regions, size int
	runQueues                                                        int
	waiterWords, maxPayload, cellSize, cellsSize                     int
	buffers, inboxSlots, inboxSize, laneSlots, laneSize              int
	inboxPartBits                                                    uint // an inbox has up to 64 parts of this size, each of whole pages
}

const (
	countersSize = int(unsafe.Sizeof([transport.CopyCounters]transport.CopyCounter{}))
	laneHeader   = 2 * lineSize
	fewestSlots  = 4
)

func wholePages(n int) int { return (n + 1<<pageBits - 1) >> pageBits << pageBits }

func newLayout(c Config) layout {
	l := layout{
		waiterWords: (c.Ranks + 63) / 64,
		maxPayload:  c.maxPayload(),
		buffers:     min(c.Ranks, mostBuffers),
		inboxSlots:  max(fewestSlots, c.InboxSize/4/lineSize),
		laneSlots:   max(fewestSlots, c.LaneSize/8/lineSize),
	}
	l.inboxSize = wholePages(l.inboxSlots*lineSize + c.InboxSize)
	l.inboxPartBits = uint(max(pageBits, bits.Len(uint(l.inboxSlots*lineSize+c.InboxSize-1))-6))
	l.laneSize = wholePages(laneHeader+l.laneSlots*lineSize) + wholePages(c.LaneSize) + wholePages(c.StagingSize)
	l.cellSize = min(longestCell, l.maxPayload)
	l.cellsSize = wholePages(cellsOfRank * l.cellSize)
	next := func(n int) int {
		l.size += wholePages(n)
		return l.size - wholePages(n)
	}
	next(int(unsafe.Sizeof(header{})))
	l.runQueues = next(c.Ranks * int(unsafe.Sizeof(runqueue.Queue{})))
	l.entries = next(c.Ranks * int(unsafe.Sizeof(entry{})))
	l.waiters = next(c.Ranks * l.waiterWords * 8)
	l.counters = next(c.Ranks * countersSize)
	l.inboxes = next(l.buffers * c.Ranks * l.inboxSize)
	l.lanes = next(c.Ranks * c.Lanes * l.laneSize)
	l.cells = next(c.Ranks * l.cellsSize)
	l.regions = next(c.Ranks * transport.CollectiveRegionSize)
	return l
}

// overlay sees the start of b as n values of a pointer-free type.
func overlay[T any](b []byte, n int) []T { return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n) }

func newSegment(c Config, memory []byte, h *heap) *Segment {
	l := newLayout(c)
	s := &Segment{config: c, layout: l, memory: memory, heap: h}
	s.header = &overlay[header](s.region(0, l.runQueues), 1)[0]
	s.runQueues = overlay[runqueue.Queue](s.region(l.runQueues, l.entries-l.runQueues), c.Ranks)
	s.entries = overlay[entry](s.region(l.entries, l.waiters-l.entries), c.Ranks)
	s.waiters = overlay[atomic.Uint64](s.region(l.waiters, l.counters-l.waiters), c.Ranks*l.waiterWords)
	return s
}

// region returns the same bytes whenever it is given the same offset.
func (s *Segment) region(offset, n int) []byte {
	if s.heap != nil {
		return s.heap.region(offset, n)
	}
	return s.memory[offset:][:n:n]
}

// populate maps pages in one step, which saves a fault for each.
//
//go:noinline
func (s *Segment) populate(pages []byte) {
	if s.heap == nil {
		goruntime.Enter(func() { populatePages(pages) })
	}
}

// unmap takes the pages between two offsets out of this process's resident size. They keep their contents.
func (s *Segment) unmap(from, to int) {
	if s.heap == nil {
		unmapPages(s.memory[from:to])
	}
}

// discard gives pages back to the system if it can, and reports whether it has. They then read as zeroes.
func (s *Segment) discard(pages []byte) bool { return s.heap == nil && removePages(pages) }

// Clear zeroes pages of the segment, and gives them back to the system. It needs the runtime, but no lock.
func (s *Segment) Clear(pages []byte) {
	if !s.discard(pages) {
		clear(pages)
	}
}

// roomWaiters has a bit for each rank that sleeps until this one frees room in a ring.
func (s *Segment) roomWaiters(index int32) []atomic.Uint64 {
	return s.waiters[int(index)*s.layout.waiterWords:][:s.layout.waiterWords]
}

// inboxOffset puts the first buffers of all inboxes side by side, because most never use another.
func (s *Segment) inboxOffset(index int32, buffer uint32) int {
	return s.layout.inboxes + (int(buffer)*s.config.Ranks+int(index))*s.layout.inboxSize
}

func (s *Segment) inboxRegion(index int32, buffer uint32) []byte {
	return s.region(s.inboxOffset(index, buffer), s.layout.inboxSize)
}

func (s *Segment) inboxRing(index int32, buffer uint32) ring {
	l, b := &s.layout, s.inboxRegion(index, buffer)
	return ring{
		slots: &overlay[slot](b, l.inboxSlots)[0], mask: uint32(l.inboxSlots - 1), buffer: buffer,
		areas: [2][]byte{b[l.inboxSlots*lineSize:][:s.config.InboxSize]},
		read:  &s.entries[index].read,
	}
}

func (s *Segment) laneRegion(index int32, lane int) []byte {
	return s.region(s.layout.lanes+(int(index)*s.config.Lanes+lane)*s.layout.laneSize, s.layout.laneSize)
}

func (s *Segment) laneRing(index int32, lane int) ring {
	l, b := &s.layout, s.laneRegion(index, lane)
	eager := b[wholePages(laneHeader+l.laneSlots*lineSize):]
	return ring{
		slots: &overlay[slot](b[laneHeader:], l.laneSlots)[0], mask: uint32(l.laneSlots - 1),
		areas: [2][]byte{eager[:s.config.LaneSize], eager[wholePages(s.config.LaneSize):][:s.config.StagingSize]},
		read:  &overlay[positions](b, 1)[0],
	}
}

func (s *Segment) cellsOffset(home int32) int { return s.layout.cells + int(home)*s.layout.cellsSize }

func (s *Segment) cellsOf(home int32) cellSet {
	return cellSet{memory: s.region(s.cellsOffset(home), s.layout.cellsSize), size: s.layout.cellSize, back: &s.entries[home].cellsBack}
}

// CopyCounters returns the counters with which senders share the copying of messages to a receiver. It needs no lock.
func (t *Transport) CopyCounters(receiver peer.ID) *[transport.CopyCounters]transport.CopyCounter {
	offset := t.layout.counters + int(t.indexOf(receiver))*countersSize
	return &overlay[[transport.CopyCounters]transport.CopyCounter](t.region(offset, countersSize), 1)[0]
}

// CollectiveRegion returns a rank's collective region. It needs no lock.
func (t *Transport) CollectiveRegion(id peer.ID) []byte {
	return t.region(t.layout.regions+int(t.indexOf(id))*transport.CollectiveRegionSize, transport.CollectiveRegionSize)
}

// Presence returns the word in which a rank shows its transport.Presence. It needs no lock.
func (t *Transport) Presence(id peer.ID) *atomic.Uint32 { return &t.entries[t.indexOf(id)].presence }

// Pacing returns the state through which the host's ranks share its link to the network.
func (s *Segment) Pacing() *pace.Host { return &s.header.pacing }

// AddCores adds CPUs to the host's tally of those on which its ranks may run.
func (s *Segment) AddCores(cpus []int) {
	for _, cpu := range cpus {
		s.header.cores[cpu%maxCores/64].Or(1 << (cpu % 64))
	}
}

// Cores returns the CPUs in the tally, in rising order.
func (s *Segment) Cores() (cpus []int) {
	for i := range s.header.cores {
		for set := s.header.cores[i].Load(); set != 0; set &= set - 1 {
			cpus = append(cpus, i*64+bits.TrailingZeros64(set))
		}
	}
	return cpus
}
