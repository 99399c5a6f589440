package request

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/slab"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A pin keeps alive what a record refers to, since the collector does not see records.
type pin struct {
	object unsafe.Pointer // the buffer, or the Operation
	layout unsafe.Pointer
	skip   int
}

const pinsInChunk = 4 * slab.ChunkRecords

type pins struct {
	chunks    []*[pinsInChunk]pin // by the index of the record
	inProcess bool
}

func (p *pins) pinAt(id slab.ID) *pin { return &p.chunks[id/pinsInChunk][id%pinsInChunk] }

// Pin keeps a buffer of Go's alive until the record is freed. It needs the runtime.
func (p *pins) Pin(id slab.ID, r *Record, object unsafe.Pointer) {
	goruntime.Inline(func() {
		if c := int(id / pinsInChunk); c >= len(p.chunks) || p.chunks[c] == nil {
			p.grow(c)
		}
		r.Flags |= pinned
		p.pinAt(id).object = object
	})
}

//go:noinline
func (p *pins) grow(c int) {
	for c >= len(p.chunks) {
		p.chunks = append(p.chunks, nil)
	}
	p.chunks[c] = new([pinsInChunk]pin)
}

// unpin skips the write barrier only for a request that has passed its layout to no other.
func (t *Table) unpin(id slab.ID, r *Record) {
	switch {
	case r.Kind < PersistentSend:
		t.unpinBuffer(id)
	case r.Kind.hasOperation():
		t.dropOperation(id)
	default: // its last start may still be going on, and pinLayout counts on this barrier
		goruntime.Enter(func() { *t.pinAt(id) = pin{} })
	}
}

func (p *pins) unpinBuffer(id slab.ID) {
	pin := p.pinAt(id)
	goruntime.Forget(&pin.object)
	goruntime.Forget(&pin.layout)
}

// trimPins drops the pins of unmapped records. They are all nil, so their pages can go back at once; the
// collector alone would keep them for minutes.
func (t *Table) trimPins() {
	const size = int(unsafe.Sizeof([pinsInChunk]pin{}))
	for c, chunk := range t.chunks {
		if first := slab.ID(c * pinsInChunk); chunk != nil && !t.Pool.Mapped(first, first+pinsInChunk) {
			if size%os.Getpagesize() == 0 && !t.inProcess {
				_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(chunk)), size), unix.MADV_DONTNEED)
			}
			t.chunks[c] = nil
		}
	}
}

// SetBuffer pins only a buffer with gaps. Any other that is Go's must be on the heap, and the caller keeps it alive.
func (t *Table) SetBuffer(id slab.ID, r *Record, buf datatype.Buffer) {
	goruntime.Inline(func() {
		if r.base, r.Capacity = uintptr(buf.Base), int64(buf.Len); buf.Layout != nil {
			t.pinLayout(id, r, buf)
		}
	})
}

// pinLayout needs no write barrier in a direct call. Its caller keeps the buffer and the layout reachable until it
// returns, and the barrier on the later removal of those references shows them to a collection that is under way.
func (t *Table) pinLayout(id slab.ID, r *Record, buf datatype.Buffer) {
	if c := int(id / pinsInChunk); goruntime.Direct() && c < len(t.chunks) && t.chunks[c] != nil {
		p := t.pinAt(id)
		*(*uintptr)(unsafe.Pointer(&p.object)) = uintptr(buf.Base)
		*(*uintptr)(unsafe.Pointer(&p.layout)) = uintptr(unsafe.Pointer(buf.Layout))
	} else {
		goruntime.Enter(func() {
			t.Pin(id, r, buf.Base)
			t.pinAt(id).layout = unsafe.Pointer(buf.Layout)
		})
	}
	t.pinAt(id).skip = buf.Skip
	r.Flags |= pinned | Gapped
}

// Base returns the start of a buffer.
func (r *Record) Base() unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&r.base)) }

// Bytes returns a buffer that has no gaps.
func (r *Record) Bytes() []byte { return unsafe.Slice((*byte)(r.Base()), r.Capacity) }

// Address returns where a peer can attach to the buffer, or zero if it has gaps.
func (r *Record) Address() uint64 {
	if r.Flags&Gapped != 0 {
		return 0
	}
	return uint64(r.base)
}

// Buffer returns what SetBuffer was given.
func (t *Table) Buffer(id slab.ID, r *Record) (buf datatype.Buffer) {
	goruntime.Inline(func() {
		if buf.Base, buf.Len = r.Base(), int(r.Capacity); r.Flags&Gapped != 0 {
			p := t.pinAt(id)
			buf.Layout, buf.Skip = (*datatype.Layout)(p.layout), p.skip
		}
	})
	return buf
}
