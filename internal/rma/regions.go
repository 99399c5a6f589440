package rma

import (
	"math/rand/v2"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Attach adds memory to a dynamic window, at an offset in bytes. For C that is its address.
func (w *Window) Attach(base unsafe.Pointer, size, offset int) error {
	if size < 0 || size > maxPartBytes || offset < 0 || offset > datatype.MaxBytes {
		return fault.New(fault.Attach, "%d bytes at %#x are not a range of memory", size, offset)
	}
	if err := w.enterRegions(); err != nil {
		return err
	}
	defer w.dispatcher.port.Leave(false)
	w.regions = w.regions.insert(&region{start: offset, end: offset + size, base: base, priority: rand.Uint32()})
	return nil
}

// Detach takes back the memory that was last attached at an offset. No access touches it afterwards.
func (w *Window) Detach(offset int) error {
	if err := w.enterRegions(); err != nil {
		return err
	}
	defer w.dispatcher.port.Leave(false)
	var found bool
	if w.regions, found = w.regions.remove(offset); !found {
		return fault.New(fault.Argument, "nothing is attached at %#x", offset)
	}
	return nil
}

// enterRegions takes the engine's lock, unless it returns an error.
func (w *Window) enterRegions() error {
	if w.flavor != Dynamic {
		return fault.New(fault.Flavor, "only a dynamic window takes attached memory")
	}
	if err := w.usable(); err != nil {
		return err
	}
	return w.dispatcher.port.Enter()
}

// A region is memory that was attached to a dynamic window, at the offsets from start to end. Regions may overlap.
//
// It is also the root of a treap: a search tree by start, and then by age, in which no child has a higher priority than
// its parent. Priorities are random, so the depth is logarithmic in whatever order regions come. Nil is the empty tree.
type region struct {
	start, end  int
	base        unsafe.Pointer
	left, right *region
	reach       int // the highest end in the tree
	priority    uint32
}

// with gives a region its children, and returns it.
func (r *region) with(left, right *region) *region {
	r.left, r.right, r.reach = left, right, r.end
	for _, child := range [...]*region{left, right} {
		if child != nil {
			r.reach = max(r.reach, child.reach)
		}
	}
	return r
}

func (r *region) insert(added *region) *region {
	switch {
	case r == nil || added.priority > r.priority:
		return added.with(r.split(added.start))
	case added.start < r.start:
		return r.with(r.left.insert(added), r.right)
	}
	return r.with(r.left, r.right.insert(added))
}

// split returns the regions that start at or before an offset, and the others.
func (r *region) split(offset int) (low, high *region) {
	if r == nil {
		return nil, nil
	}
	if r.start <= offset {
		low, high = r.right.split(offset)
		return r.with(r.left, low), high
	}
	low, high = r.left.split(offset)
	return low, r.with(high, r.right)
}

// remove returns the tree without the newest region that starts at an offset.
func (r *region) remove(offset int) (_ *region, found bool) {
	if r == nil {
		return nil, false
	}
	left, right := r.left, r.right
	if offset < r.start {
		left, found = left.remove(offset)
	} else if right, found = right.remove(offset); !found && offset == r.start {
		return join(left, right), true
	}
	return r.with(left, right), found
}

// join is the reverse of split.
func join(low, high *region) *region {
	switch {
	case low == nil:
		return high
	case high == nil:
		return low
	case low.priority > high.priority:
		return low.with(low.left, join(low.right, high))
	}
	return high.with(join(low, high.left), high.right)
}

// find returns the memory at an offset, and how much of it follows in the first region that has it; none if nothing is attached.
func (r *region) find(offset int) (unsafe.Pointer, int) {
	for r != nil {
		switch {
		case r.left != nil && r.left.reach > offset: // if that region starts too late, so do all after it
			r = r.left
		case r.start > offset:
			return nil, 0
		case r.end > offset:
			return unsafe.Add(r.base, offset-r.start), r.end - offset
		default:
			r = r.right
		}
	}
	return nil, 0
}
