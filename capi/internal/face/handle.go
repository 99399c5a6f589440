package face

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
)

// A Handle is how C names an object. The predefined ones are each ABI's own. The others are alike in both:
// two set bits, four of kind, four that count the reuses of the index, and the index.
type Handle uint32

const (
	madeBits  = 3 << 30
	kindShift = 26
	indexBits = 22
	indexMask = 1<<indexBits - 1
)

// The kinds are MPICH's.
const (
	commKind       = 1
	groupKind      = 2
	datatypeKind   = 3
	errhandlerKind = 5
	opKind         = 6
	infoKind       = 7
	winKind        = 8
	keyvalKind     = 9
	requestKind    = 11
	sessionKind    = 14
)

// word is the handle as a C integer or pointer holds it.
func (h Handle) word() int { return int(int32(h)) }

func (h Handle) isPredefined() bool { return h&madeBits != madeBits }

// next returns the handle that follows h in its slot.
func (h Handle) next() Handle {
	const reuses = 1<<kindShift - 1 - indexMask
	return h&^reuses | (h+1<<indexBits)&reuses
}

const predefinedSlots = 256

func (h Handle) namedSlot() uint8 { return uint8(h ^ h>>24&0x80) }

// slot numbers the objects of one kind densely, the predefined first. The shim's function fact is its twin.
func (h Handle) slot() int {
	if h.isPredefined() {
		return int(h.namedSlot())
	}
	return predefinedSlots + int(h&indexMask)
}

// An object is the first field of whatever has a handle.
type object struct{ handle Handle }

func (o *object) identity() *object { return o }

// A handleKind is what the handles of one kind of object have in common.
type handleKind struct {
	kind, null            Handle
	noun, class, nullName string
}

// A registry finds the objects of one kind by their handles, with no lock.
type registry[T any, P interface {
	*T
	identity() *object
}] struct {
	handleKind
	slots atomic.Pointer[[]entry[T]]
	named [predefinedSlots]struct { // changes only while MPI starts and ends
		handle Handle
		object *T
	}

	mu     spinlock.Mutex // covers changes to slots, and what follows
	used   int
	vacant []Handle // oldest first, so that a stale handle stays invalid for long
	// A direct call may still be reading slots that have been outgrown, and the collector would not know.
	outgrown []*[]entry[T]
	spares   spares
}

type entry[T any] struct {
	handle atomic.Uint32
	spare  uint32 // its way plus one, if the object is among the spares
	object atomic.Pointer[T]
}

func (r *registry[T, P]) entry(h Handle) *entry[T] { return &(*r.slots.Load())[h.slot()] }

// open names the kind, its null handle and its class of error.
func (r *registry[T, P]) open(kind Handle, noun, null, class string) {
	r.kind, r.noun, r.nullName, r.null, r.class = kind, noun, null, Handle(constant(null)), class
	slots := make([]entry[T], predefinedSlots)
	r.slots.Store(&slots)
}

// define gives o the predefined handle of that name, and reports whether the ABI has one.
func (r *registry[T, P]) define(name string, o P) bool {
	value, ok := constants[name]
	if ok {
		h := Handle(value)
		r.place(h, o)
		r.named[h.namedSlot()].handle, r.named[h.namedSlot()].object = h, o
	}
	return ok
}

func (r *registry[T, P]) place(h Handle, o P) {
	o.identity().handle = h
	e := r.entry(h)
	e.object.Store(o)
	e.handle.Store(uint32(h))
}

// add gives o a new handle.
func (r *registry[T, P]) add(o P) (P, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.vacant) > 0 {
		r.place(r.vacant[0].next(), o)
		if len(r.vacant) == 1 {
			r.vacant = r.vacant[:0] // which keeps its room
		} else {
			r.vacant = r.vacant[1:]
		}
		return o, nil
	}
	if r.used > indexMask {
		return nil, fault.New(fault.Limit, "%d %s handles are in use, which is the limit; free some", r.used, r.noun)
	}
	h := madeBits | r.kind<<kindShift | Handle(r.used)
	r.used++
	if old := *r.slots.Load(); h.slot() == len(old) {
		grown := make([]entry[T], 2*len(old))
		for i := range old {
			grown[i].object.Store(old[i].object.Load())
			grown[i].handle.Store(old[i].handle.Load())
			grown[i].spare = old[i].spare
		}
		r.outgrown = append(r.outgrown, r.slots.Swap(&grown))
	}
	r.place(h, o)
	return o, nil
}

// remove ends o's handle, unless it has ended already. It may run in a direct call.
func (r *registry[T, P]) remove(o *T) { r.end(r.handleOf(o), o) }

func (r *registry[T, P]) end(h Handle, o *T) {
	r.mu.Lock()
	if e := r.entry(h); e.handle.Load() == uint32(h) && e.object.Load() == o {
		if cacheline.Release(&e.handle, 0); e.spare != 0 {
			r.spares.ways[e.spare-1].idle = true
		} else {
			goruntime.Enter(func() { r.vacate(h) })
		}
	}
	r.mu.Unlock()
}

// vacate empties the slot of a handle that has ended.
func (r *registry[T, P]) vacate(h Handle) {
	r.entry(h).object.Store(nil)
	for _, old := range r.outgrown {
		if h.slot() < len(*old) {
			(*old)[h.slot()].object.Store(nil)
		}
	}
	if h.isPredefined() {
		r.named[h.namedSlot()].object = nil
	} else {
		r.vacant = append(r.vacant, h)
	}
}

// predefined is find for the predefined objects alone. It is small enough to be inlined.
func (r *registry[T, P]) predefined(h Handle) *T {
	if e := &r.named[h.namedSlot()]; e.handle == h {
		return e.object
	}
	return nil
}

// find returns nil for the null handle, and for any other that names no object.
//
//go:noinline
func (r *registry[T, P]) find(h Handle) *T { return r.findInline(h) }

// findInline is find for a caller that is not itself within goruntime.Inline.
func (r *registry[T, P]) findInline(h Handle) (o *T) {
	goruntime.Inline(func() {
		if slots, i := *r.slots.Load(), h.slot(); uint(i) < uint(len(slots)) && slots[i].handle.Load() == uint32(h) {
			o = slots[i].object.Load()
		}
	})
	return o
}

// invalid is the error for a handle that find did not know.
func (r *handleKind) invalid(h Handle) error {
	return goruntime.NewError(func() error {
		if h == r.null {
			return fail(r.class, "%s is not allowed here", r.nullName)
		}
		return fail(r.class, "%#x is not the handle of any %s; it may have been freed", uint32(h), r.noun)
	})
}

// handleOf gives the null handle for nil. A method of P would be an indirect call, which a direct call may not make.
func (r *registry[T, P]) handleOf(o *T) Handle {
	if o == nil {
		return r.null
	}
	return (*object)(unsafe.Pointer(o)).handle
}
