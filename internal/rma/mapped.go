package rma

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/cacheline"
)

// The Try methods make a contiguous access to a part that is mapped here. If the part is not mapped, or the access
// is empty or wrong, they move no data and return false, and the general method then does the work or returns the
// error. Both use the same checks and the same copies. No argument of a Try method escapes to the heap.

// TryPut is Put of n bytes.
func (w *Window) TryPut(from unsafe.Pointer, n, rank, displacement int) bool {
	a := w.locate(rank, displacement, 0, n)
	if !a.isMapped() {
		return false
	}
	copyBytes(a.memory(), from, n)
	return true
}

// TryGet is Get of n bytes.
func (w *Window) TryGet(into unsafe.Pointer, n, rank, displacement int) bool {
	a := w.locate(rank, displacement, 0, n)
	if !a.isMapped() {
		return false
	}
	copyBytes(into, a.memory(), n)
	return true
}

// TryFetchAndOp is GetAccumulate on one element. With a nil result it is Accumulate. NoOp ignores the operand.
func (w *Window) TryFetchAndOp(operand, result unsafe.Pointer, rank, displacement int, o *Operation) bool {
	a := w.locate(rank, displacement, 0, o.size)
	if !a.isMapped() {
		return false
	}
	o.applyToElement(a.sync, a.memory(), operand, result)
	return true
}

// TryCompareAndSwap is CompareAndSwap on an element of n bytes.
func (w *Window) TryCompareAndSwap(operand, expected, result unsafe.Pointer, n, rank, displacement int) bool {
	a := w.locate(rank, displacement, 0, n)
	if !a.isMapped() || n > MaxElement {
		return false
	}
	a.sync.lockAccumulate()
	swap(a.memory(), operand, expected, result, n)
	a.sync.unlockAccumulate()
	return true
}

// copyBytes allows the two ranges to overlap, as they may when a rank accesses its own part.
func copyBytes(to, from unsafe.Pointer, n int) {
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
	switch {
	case n == 8:
		return *(*uint64)(p)
	case n == 4:
		return uint64(*(*uint32)(p))
	case n == 2:
		return uint64(*(*uint16)(p))
	}
	return uint64(*(*uint8)(p))
}

func storeWord(p unsafe.Pointer, n int, value uint64) {
	switch {
	case n == 8:
		*(*uint64)(p) = value
	case n == 4:
		*(*uint32)(p) = uint32(value)
	case n == 2:
		*(*uint16)(p) = uint16(value)
	default:
		*(*uint8)(p) = uint8(value)
	}
}
