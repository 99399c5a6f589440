//go:build !amd64 || race

package cacheline

import "sync/atomic"

// Release64 is an atomic store.
func Release64(word *atomic.Uint64, value uint64) { word.Store(value) }
