package rma

import (
	"sync/atomic"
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
			w.copyMapped(to, from, n)
			done = true
		}
	})
	return done
}

// TryGet is Get of n bytes.
func (w *Window) TryGet(into unsafe.Pointer, n, rank, displacement int) (done bool) {
	goruntime.InlineOuter(func() {
		if _, from := w.reach(n, rank, displacement); from != nil {
			w.copyMapped(into, from, n)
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

// TryAccumulate is GetAccumulate on n bytes of whole elements. With a nil result it is Accumulate. For NoOp the operand is
// nil. Unlike those of the other Try methods, these arguments escape.
func (w *Window) TryAccumulate(operand, result unsafe.Pointer, n, rank, displacement int, o *Operation) bool {
	if n == o.size {
		return w.TryFetchAndOp(operand, result, rank, displacement, o)
	}
	t, target := w.reach(n, rank, displacement)
	if target == nil || operand == result {
		return false
	}
	o.applyToArray(t.sync, bytesAt(target, n), bytesAt(operand, n*int(flag(operand != nil))), bytesAt(result, n*int(flag(result != nil))))
	return true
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

// copyMapped is a Put or Get on a mapped part. It is split in two so that the copy of one word is inlined.
func (w *Window) copyMapped(to, from unsafe.Pointer, n int) {
	if n == 8 {
		*(*uint64)(to) = *(*uint64)(from)
	} else {
		w.copyOther(to, from, n)
	}
}

func (w *Window) copyOther(to, from unsafe.Pointer, n int) {
	switch {
	case isWord(n):
		storeWord(to, n, loadWord(from, n))
	case uintptr(to) < uintptr(from)+uintptr(n) && uintptr(from) < uintptr(to)+uintptr(n): // a rank accesses its own part
		copy(bytesAt(to, n), bytesAt(from, n))
	case n >= longCopy && w.floods(n):
		cacheline.Bypass(bytesAt(to, n), bytesAt(from, n))
	default:
		cacheline.Copy(bytesAt(to, n), bytesAt(from, n))
	}
}

// Nobody may read what a Put or Get has copied before the next synchronization. If more than a cache can hold is copied
// until then, fetching the lines that are overwritten only wastes the memory's bandwidth.
const (
	cachedBytes = 16 << 20 // with their sources, they would fill a large last-level cache
	longCopy    = 32 << 10 // bypassing the cache ends with a fence, which is too dear for a shorter copy
)

// A volume counts the bytes of long copies. Threads may upset it, which costs only time.
type volume struct {
	period            atomic.Uint32 // the window's count of memory barriers when current began
	current, previous atomic.Int64
}

// floods counts a long copy, and reports whether those since the last synchronization, or those before it, exceed the cache.
func (w *Window) floods(n int) bool {
	v := &w.copied
	if period := w.memoryBarriers.Load(); period != v.period.Load() {
		v.period.Store(period)
		v.previous.Store(v.current.Swap(0))
	}
	return max(v.current.Add(int64(n)), v.previous.Load()) > cachedBytes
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
