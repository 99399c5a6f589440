package rma

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// The Try methods make a contiguous access to a part that is mapped here. If the part is not mapped, or the access
// is empty or wrong, they move no data and return false, and the general method then does the work or returns the
// error. Both use the same checks and the same copies. No argument of a Try method escapes to the heap.

// TryPut is Put of n bytes.
func (w *Window) TryPut(from unsafe.Pointer, n, rank, displacement int) (done bool) {
	goruntime.InlineOuter(func() {
		if _, to := w.reach(n, rank, displacement); to != nil {
			copyBytes(to, from, n)
			done = true
		}
	})
	return done
}

// TryGet is Get of n bytes.
func (w *Window) TryGet(into unsafe.Pointer, n, rank, displacement int) (done bool) {
	goruntime.InlineOuter(func() {
		if _, from := w.reach(n, rank, displacement); from != nil {
			copyBytes(into, from, n)
			done = true
		}
	})
	return done
}

// TryFetchAndOp is GetAccumulate on one element. With a nil result it is Accumulate. NoOp ignores the operand.
func (w *Window) TryFetchAndOp(operand, result unsafe.Pointer, rank, displacement int, o *Operation) (done bool) {
	goruntime.InlineOuter(func() {
		if t, element := w.reach(o.size, rank, displacement); element != nil {
			o.applyToElement(t.sync, element, operand, result)
			done = true
		}
	})
	return done
}

// TryCompareAndSwap is CompareAndSwap on an element of n bytes.
func (w *Window) TryCompareAndSwap(operand, expected, result unsafe.Pointer, n, rank, displacement int) (done bool) {
	goruntime.InlineOuter(func() {
		if t, element := w.reach(n, rank, displacement); element != nil && n <= MaxElement {
			t.sync.lockAccumulate()
			swap(element, operand, expected, result, n)
			t.sync.unlockAccumulate()
			done = true
		}
	})
	return done
}

// reach returns the address of n bytes of a part, or nil unless they are mapped here and may be accessed.
func (w *Window) reach(n, rank, displacement int) (t *target, address unsafe.Pointer) {
	goruntime.Inline(func() {
		if targets := w.targets; uint(rank) < uint(len(targets)) && n > 0 {
			if t = &targets[rank]; t.base != nil && w.mayAccess(t) && t.holds(displacement, 0, n) {
				address = unsafe.Add(t.base, displacement*t.unit)
			}
		}
	})
	return t, address
}

// IsMapped reports whether the rank is a member whose part is mapped here.
func (w *Window) IsMapped(rank int) bool {
	return uint(rank) < uint(len(w.targets)) && w.targets[rank].base != nil
}

// AllMapped reports whether every member's part is mapped here.
func (w *Window) AllMapped() bool { return w.allMapped }

// copyBytes allows the two ranges to overlap, as they may when a rank accesses its own part.
// It is split in two so that the copy of one word is inlined.
func copyBytes(to, from unsafe.Pointer, n int) {
	if n == 8 {
		*(*uint64)(to) = *(*uint64)(from)
	} else {
		copyOther(to, from, n)
	}
}

func copyOther(to, from unsafe.Pointer, n int) {
	switch {
	case isWord(n):
		storeWord(to, n, loadWord(from, n))
	case uintptr(to) < uintptr(from)+uintptr(n) && uintptr(from) < uintptr(to)+uintptr(n):
		copy(bytesAt(to, n), bytesAt(from, n))
	default:
		cacheline.Copy(bytesAt(to, n), bytesAt(from, n))
	}
}

func bytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }

// isWord reports whether one instruction can load n bytes, where n is positive.
func isWord(n int) bool { return n <= 8 && n&(n-1) == 0 }

func loadWord(p unsafe.Pointer, n int) uint64 {
	switch n {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	}
	return uint64(*(*uint8)(p))
}

func storeWord(p unsafe.Pointer, n int, value uint64) {
	switch n {
	case 8:
		*(*uint64)(p) = value
	case 4:
		*(*uint32)(p) = uint32(value)
	case 2:
		*(*uint16)(p) = uint16(value)
	default:
		*(*uint8)(p) = uint8(value)
	}
}
