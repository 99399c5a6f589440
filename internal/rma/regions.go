package rma

import (
	"slices"
	"sort"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A region is memory that was attached to a dynamic window, at the offsets from start to end.
type region struct {
	start, end int
	base       unsafe.Pointer
	reach      int // the highest end of this region and those before it, since they may overlap
}

// regions are in the order of their starts.
type regions []region

// Attach adds memory to a dynamic window, at an offset in bytes. For C that is its address.
func (w *Window) Attach(base unsafe.Pointer, size, offset int) error {
	if size < 0 || size > maxPartBytes || offset < 0 || offset > datatype.MaxBytes {
		return fault.New(fault.Attach, "%d bytes at %#x are not a range of memory", size, offset)
	}
	return w.changeRegions(func() (int, error) {
		i := w.regions.after(offset)
		w.regions = slices.Insert(w.regions, i, region{start: offset, end: offset + size, base: base})
		return i, nil
	})
}

// Detach takes back the memory that was last attached at an offset. No access touches it afterwards.
func (w *Window) Detach(offset int) error {
	return w.changeRegions(func() (int, error) {
		i := w.regions.after(offset) - 1
		if i < 0 || w.regions[i].start != offset {
			return 0, fault.New(fault.Argument, "nothing is attached at %#x", offset)
		}
		w.regions = slices.Delete(w.regions, i, i+1)
		return i, nil
	})
}

// changeRegions runs change under the engine's lock, and then updates reach from the first region that it changed.
func (w *Window) changeRegions(change func() (first int, err error)) error {
	if w.flavor != Dynamic {
		return fault.New(fault.Flavor, "only a dynamic window takes attached memory")
	}
	if err := w.usable(); err != nil {
		return err
	}
	if err := w.dispatcher.port.Enter(); err != nil {
		return err
	}
	defer w.dispatcher.port.Leave(false)
	first, err := change()
	for i := first; i < len(w.regions); i++ {
		if w.regions[i].reach = w.regions[i].end; i > 0 {
			w.regions[i].reach = max(w.regions[i].end, w.regions[i-1].reach)
		}
	}
	return err
}

// after returns the first region that starts after an offset.
func (r regions) after(offset int) int {
	return sort.Search(len(r), func(i int) bool { return r[i].start > offset })
}

// find returns the memory at an offset, and how much of it follows there; none if nothing is attached.
func (r regions) find(offset int) (unsafe.Pointer, int) {
	last := r.after(offset) - 1
	if last < 0 || r[last].reach <= offset {
		return nil, 0
	}
	i := sort.Search(last, func(i int) bool { return r[i].reach == r[last].reach })
	return unsafe.Add(r[i].base, offset-r[i].start), r[i].end - offset
}
