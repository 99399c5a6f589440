//go:build !race

package cacheline

import (
	"sync/atomic"
	"unsafe"
)

// Release64 is Release for a long word.
func Release64(word *atomic.Uint64, value uint64) { *(*uint64)(unsafe.Pointer(word)) = value }
