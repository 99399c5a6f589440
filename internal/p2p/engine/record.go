package engine

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/p2p/credit"
	"github.com/sluice-mpi/sluice/internal/p2p/match"
)

// A record is a request, a held message, a queued control frame or a part of a send.
// It is freed when its work is over and no handle names it.
type record struct {
	match.Node
	generation uint32 // nonzero while a handle names it
	kind       kind
	stage      stage
	flags      flags
	claim      uint8   // which of the receiver's claims divides its copying
	rank       int32   // the sender's number in the communicator
	remote     slab.ID // the peer's record of the same message
	size       int64   // of the message

	// A held message keeps a short payload here instead.
	capacity int64  // of the buffer
	skip     int64  // the buffer's Skip
	address  uint64 // the peer's buffer; bytes yet to be staged; or a held payload's first block
	spare    slab.Block
	notify   uint32 // who is told when it finishes
	serial   uint32 // of its claim; or, while posted, the number of possible sources; see also ownContext
}

// Credit counts a record at its true size.
var (
	_ [credit.EnvelopeCost]byte = [unsafe.Sizeof(record{})]byte{}
	_ [credit.Inline]byte       = [unsafe.Sizeof(record{}) - unsafe.Offsetof(record{}.capacity)]byte{}
)

type kind uint8

const (
	kindSend kind = iota
	kindReceive
	kindMatched // a matched probe's handle, which becomes a receive
	kindLoan
	kindManual
	kindTask
	kindWatch
	kindPersistent
	kindInternal
)

type stage uint8

const (
	stageOver      stage = iota
	stageQueued          // a send in the backlog, a posted receive, or any other operation under way
	stageSent            // a send that the receiver has, and may not have matched
	stageStaging         // matched, and its bytes go in frames
	stageUnclaimed       // a matched receive that waits for a free claim
	stageCopying         // matched, with pieces left to claim
	stageCopied          // matched, and the rest is up to the peer or to a copy under way
	stageClaimed         // a matched probe that has its message
)

type flags uint8

const (
	finished    flags = 1 << iota // as the user sees it; a rescued send finishes before its work is over
	synchronous                   // a send, or a held message, that wants to hear of its match
	cancelled
	pinned
	asked     // a send that is being cancelled, or a receive that cannot be
	moving    // a send whose receiver was told of its spare copy
	shared    // a transfer that both sides copy, or that is pulled
	payload   // a held message that came eagerly; or a transfer that is timed
	timed     = payload
	bypassing = moving // a receive whose bytes are stored past the cache
)

// A pin keeps alive what a record refers to, since records are invisible to the collector.
type pin struct {
	base    unsafe.Pointer // of the buffer; or the record's operation
	layout  *datatype.Layout
	sources *int32 // of a receive from any source
}

const pinsInChunk = 4 * slab.ChunkRecords

type pinChunk [pinsInChunk]pin

func (e *Engine) at(id slab.ID) *record { return (*record)(e.records.At(id)) }

func (e *Engine) pinOf(id slab.ID) *pin { return &e.pins[id/pinsInChunk][id%pinsInChunk] }

func (e *Engine) pin(id slab.ID, r *record) *pin {
	if e.unpinnable(id) {
		e.growPins(id)
	}
	r.flags |= pinned
	return e.pinOf(id)
}

func (e *Engine) unpinnable(id slab.ID) bool {
	c := int(id / pinsInChunk)
	return c >= len(e.pins) || e.pins[c] == nil
}

func (e *Engine) growPins(id slab.ID) {
	c := int(id / pinsInChunk)
	for c >= len(e.pins) {
		e.pins = append(e.pins, nil)
	}
	e.pins[c] = new(pinChunk)
}

// trimPins drops the pins of unmapped records. They are all nil, so their pages can go back at once; the
// collector alone would keep them for minutes.
func (e *Engine) trimPins() {
	const size = int(unsafe.Sizeof(pinChunk{}))
	for c, chunk := range e.pins {
		if first := slab.ID(c * pinsInChunk); chunk != nil && !e.records.Mapped(first, first+pinsInChunk) {
			if size%os.Getpagesize() == 0 && !e.config.InProcess {
				_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(chunk)), size), unix.MADV_DONTNEED)
			}
			e.pins[c] = nil
		}
	}
}

func (e *Engine) setBuffer(id slab.ID, r *record, buf datatype.Buffer) {
	p := e.pin(id, r)
	p.base, p.layout = buf.Base, buf.Layout
	r.capacity, r.skip = int64(buf.Len), int64(buf.Skip)
}

func (e *Engine) buffer(id slab.ID, r *record) datatype.Buffer {
	p := e.pinOf(id)
	return datatype.Buffer{Base: p.base, Len: int(r.capacity), Layout: p.layout, Skip: int(r.skip)}
}

// length returns how many bytes of the message are moved.
func (r *record) length() int64 { return min(r.size, r.capacity) }

func (r *record) inline() *[credit.Inline]byte {
	return (*[credit.Inline]byte)(unsafe.Pointer(&r.capacity))
}

// newRecord returns a record with no handle.
func (e *Engine) newRecord(k kind, s stage, f flags) (slab.ID, *record) {
	id, p := e.records.Get()
	r := (*record)(p)
	r.kind, r.stage, r.flags, r.spare, r.notify = k, s, f, 0, 0
	return id, r
}

// handle gives a record a new handle, which makes every earlier one stale.
func (e *Engine) handle(id slab.ID, r *record) Request {
	if e.generation++; e.generation == 0 {
		e.generation++
	}
	r.generation = e.generation
	return Request(r.generation)<<32 | Request(id)
}

// lookup returns the record that a handle names, or nil if it is null or stale.
func (e *Engine) lookup(q Request) *record {
	if r := (*record)(e.records.Lookup(q.Index())); r != nil && r.generation == uint32(q>>32) && r.generation != 0 {
		return r
	}
	return nil
}

// finish lets the user have the result.
func (e *Engine) finish(r *record) {
	r.flags |= finished
	e.events++
	if r.notify != 0 {
		e.tell(r)
	}
}

// conclude ends a pending request's work.
func (e *Engine) conclude(id slab.ID, r *record) {
	if e.observer != nil {
		e.concluded(id, r)
	}
	e.pending--
	r.stage = stageOver
	if r.spare != 0 {
		e.dropSpare(r)
	}
	if r.flags&finished == 0 {
		e.finish(r)
	}
	if r.generation == 0 {
		e.free(id, r)
	}
}

// release gives up a record's handle.
func (e *Engine) release(id slab.ID, r *record) {
	r.generation = 0
	if r.stage == stageOver {
		e.free(id, r)
	}
}

func (e *Engine) free(id slab.ID, r *record) {
	if r.flags&pinned != 0 {
		p := e.pinOf(id)
		if r.kind >= kindManual {
			e.recycle((*operation)(p.base))
		}
		*p = pin{}
	}
	e.records.Put(id, e.records.At(id))
}
