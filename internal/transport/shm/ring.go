package shm

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/transport"
)

// A ring is an array of slots, one for each frame, and areas for the payloads that do not fit a slot.
// In a lane, a payload of a few cache lines may instead spill from its slot into the next ones.
//
// Invariants:
//
//  1. Positions count up and wrap at 2^32. A position's place is its value modulo the size, a power of two.
//  2. A slot and its payload belong to the writer from when it reserves them until it stores Ready, and then to the
//     reader until it publishes a position past them.
//  3. Slots and payloads are reserved together and in one order. A payload never wraps; it skips to the start.
//  4. Each word of positions is written by the reader alone. The head word of an inbox is changed only by
//     compare-and-swap.
//  5. The reader zeroes the ready words that a payload has spilled over before it frees them, so stale bytes cannot
//     pass for a frame. A frame that spills lies within one quarter of the ring.
type ring struct {
	slots  *slot
	mask   uint32    // one less than the number of slots
	buffer uint32    // which of an inbox's this is
	areas  [2][]byte // for eager and for bulk payloads; an inbox has only the first
	read   *positions
}

const (
	lineSize   = 64
	inlineSize = transport.InlineSize
	// The lines of slots this far ahead are fetched early, so that a run of sends does not stall on each.
	prefetchDistance = 4
	// So are those of payloads up to this long. The processor finds the lines of a longer one by itself.
	longestPrefetched = 1 << 10
)

// A slot is one cache line, so that a small message arrives with its ready word. Inline holds the payload,
// or a cellPayload, or its position and how much of its area is in use.
type slot = transport.Short

// The high bits of a slot's length.
const (
	inStaging = 1 << (31 - iota)
	inCell
	isUrgent
	spills
	isLaneNotice
	lengthMask = isLaneNotice - 1
)

// stamp returns the ready word of the frame at a position. It is never zero, as a fresh slot's is.
func stamp(position uint32) uint32 { return 2*position + 1 }

// positions says how far the reader has come.
type positions struct {
	slotAndEager atomic.Uint64
	bulk         atomic.Uint32
	evict        atomic.Bool // the reader has a better use for this lane
}

func pack(slot, data uint32) uint64 { return uint64(data)<<32 | uint64(slot) }

// unpackHead splits an inbox's head word. Payloads start on cache lines, which leaves the low bits for the buffer.
func unpackHead(word uint64) (slot, data, buffer uint32) {
	return uint32(word), uint32(word>>32) &^ (lineSize - 1), uint32(word>>32) % lineSize
}

func area(bulk bool) int {
	if bulk {
		return 1
	}
	return 0
}

func (r *ring) size() uint32 { return r.mask + 1 }

func (r *ring) slot(position uint32) *slot {
	return (*slot)(unsafe.Add(unsafe.Pointer(r.slots), uintptr(position&r.mask)*lineSize))
}

func (r *ring) payload(position uint32, n int, bulk bool) []byte {
	a := r.areas[area(bulk)]
	return a[position&uint32(len(a)-1):][:n]
}

// spilledSlots returns how many slots after its own a payload of n bytes spills into.
func spilledSlots(n uint32) uint32 { return (n + lineSize - 1 - inlineSize) / lineSize }

func padded(n int) uint32 { return uint32(n+lineSize-1) &^ (lineSize - 1) }

type writer struct {
	head, limit uint32         // the next slot, and the first that was not free when last seen
	sharedHead  *atomic.Uint64 // an inbox's head word; nil for a lane
	ring
	next, seen [2]uint32 // in each area: the next byte, and the reader's position when last seen
	extent     [2]int    // how much of each area is in use; zero until it is first needed
	gap        [2]uint32 // to leave before the next payload, if there is room
	lane       int
	unread     [forRoom + 1]mark
}

func newWriter(r ring, sharedHead *atomic.Uint64, origin uint32) writer {
	start := origin &^ (lineSize - 1)
	w := writer{
		ring: r, sharedHead: sharedHead, head: origin, limit: origin + r.size(),
		next: [2]uint32{start, start}, seen: [2]uint32{start, start},
	}
	if sharedHead != nil {
		w.extent[0] = len(r.areas[0])
	}
	return w
}

func (w *writer) isInbox() bool { return w.sharedHead != nil }

// A place is where a frame goes.
type place struct{ slot, data, buffer uint32 }

// reserve takes room for a frame with n bytes of payload.
func (w *writer) reserve(n int, bulk bool) (place, bool) {
	if n <= inlineSize && !w.isInbox() && w.head != w.limit {
		w.head++
		return place{slot: w.head - 1}, true
	}
	a := area(bulk)
	for refreshed := false; ; {
		var was uint64
		var buffer uint32
		if w.isInbox() {
			// Others may have gone round many times, so what was last seen says nothing.
			w.refresh()
			was, refreshed = w.sharedHead.Load(), true
			w.head, w.next[0], buffer = unpackHead(was)
		}
		at, end := w.fit(n, a)
		if int32(w.limit-w.head) <= 0 || !w.free(end, a) {
			if refreshed && w.gap[a] == 0 {
				return place{}, false
			}
			w.refresh()
			refreshed, w.gap[a] = true, 0
			continue
		}
		if !w.isInbox() || w.sharedHead.CompareAndSwap(was, pack(w.head+1, end|buffer)) {
			if w.head, w.next[a] = w.head+1, end; n > inlineSize {
				w.gap[a] = 0
			}
			return place{w.head - 1, at, buffer}, true
		}
	}
}

// free reports whether an area is known to be free up to a position.
func (w *writer) free(end uint32, a int) bool { return end-w.seen[a] <= uint32(len(w.areas[a])) }

// fit returns the positions between which a payload would lie.
func (w *writer) fit(n, a int) (at, end uint32) {
	at = w.next[a]
	if n <= inlineSize {
		return at, at
	}
	at += w.gap[a]
	size, length := uint32(len(w.areas[a])), padded(n)
	if at&(size-1)+length > uint32(w.extent[a]) {
		at = (at | (size - 1)) + 1
	}
	return at, at + length
}

// prefetchPayload fetches the lines that the frame after the next would fill, if all were n bytes long.
func (w *writer) prefetchPayload(n uint32) {
	prefetchLines((*byte)(w.line(w.next[0]+n)), int(n))
}

// prefetchPayload fetches the lines of the frame after the next, if it is there.
func (r *reader) prefetchPayload() {
	if next := r.slot(r.tail + 1); next.Ready.Load() != stamp(r.tail+1) || next.Length&spills != 0 {
		return
	}
	prefetch(r.slot(r.tail + prefetchDistance))
	s := r.slot(r.tail + 2)
	if s.Ready.Load() != stamp(r.tail+2) || s.Length <= inlineSize || s.Length > longestPrefetched {
		return
	}
	for at, n := binary.LittleEndian.Uint32(s.Inline[:]), uint32(0); n < s.Length; n += lineSize {
		prefetch((*slot)(r.line(at + n)))
	}
}

// line returns the address of a position in the eager area.
func (r *ring) line(position uint32) unsafe.Pointer {
	return unsafe.Add(unsafe.Pointer(unsafe.SliceData(r.areas[0])), position&uint32(len(r.areas[0])-1))
}

func (w *writer) refresh() {
	word := w.read.slotAndEager.Load()
	w.limit, w.seen[0] = uint32(word)+w.size(), uint32(word>>32)
	w.seen[1] = w.read.bulk.Load()
}

type reader struct {
	first           goruntime.Unowned[slot] // the one at tail
	tail, published uint32
	batchMask       uint32 // the position is published four times a lap
	isInbox         bool
	next            *reader // in the order of polling
	ring
	passed, told [2]uint32 // in each area: the end of the last payload consumed, and what was published
	mapped       [2]bool

	// Of a lane.
	source         *neighbour
	lane           int
	tailAtTrim     uint32
	skips, backoff int // calls of awaitBatch: those left to skip, and how many the last failure cost
}

func newReader(of ring, origin uint32) reader {
	start := origin &^ (lineSize - 1)
	r := reader{
		ring: of, published: origin, tailAtTrim: origin, batchMask: of.size()/4 - 1,
		isInbox: of.areas[1] == nil, passed: [2]uint32{start, start}, told: [2]uint32{start, start},
	}
	r.seek(origin)
	return r
}

func (r *reader) seek(tail uint32) {
	r.tail = tail
	r.first.Set(r.slot(tail))
}

func (r *reader) ready() bool { return r.first.Get().Ready.Load() == stamp(r.tail) }

// pass notes that a consumed slot's payload is free, and reports whether it is time to publish.
func (r *reader) pass(s *slot) bool {
	if n := int(s.Length & lengthMask); n > inlineSize && s.Length&(inCell|spills) == 0 {
		a := area(s.Length&inStaging != 0)
		r.passed[a] = binary.LittleEndian.Uint32(s.Inline[:]) + padded(n)
		if r.passed[a]-r.told[a] >= uint32(len(r.areas[0])/4) {
			return true
		}
	}
	return r.tail&r.batchMask == 0
}

func (r *reader) publish() {
	if r.passed[1] != r.told[1] {
		r.read.bulk.Store(r.passed[1])
	}
	r.read.slotAndEager.Store(pack(r.tail, r.passed[0]))
	r.published, r.told = r.tail, r.passed
}

// reset puts the positions at the origin, before anyone uses the ring.
func (p *positions) reset(origin uint32) {
	start := origin &^ (lineSize - 1)
	p.slotAndEager.Store(pack(origin, start))
	p.bulk.Store(start)
	p.evict.Store(false)
}
