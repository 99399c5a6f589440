package bench

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-mpi/sluice/internal/base/params"
)

const (
	cacheLine = 64
	// assumedCache stands in where the system does not tell.
	assumedCache = 64 * params.MiB
)

// buffers are what a rank sends from and receives into. Every rank's out holds the same bytes.
type buffers struct {
	out, in []byte
	next    int // where the next cold message starts
}

func newBuffers(bytes int) *buffers {
	b := &buffers{out: make([]byte, bytes), in: make([]byte, bytes)}
	const period = 251 // a prime, so that a misplaced piece shows
	for i := range min(period, bytes) {
		b.out[i] = byte(i + 1)
	}
	for done := period; done < bytes; done *= 2 {
		copy(b.out[done:], b.out[:done])
	}
	clear(b.in) // make leaves fresh pages unmapped
	return b
}

// take returns the buffers for one message. Warm ones are always the same. Cold ones follow each other
// through all of the memory, so that each has left the caches when its turn comes again.
func (b *buffers) take(size int, cold bool) (out, in []byte) {
	start := 0
	if cold {
		if b.next+size <= len(b.out) {
			start = b.next
		}
		b.next = start + (size+cacheLine-1)&^(cacheLine-1)
	}
	return b.out[start:][:size], b.in[start:][:size]
}

// coldBytes is how much memory each of so many ranks must go through to keep its messages out of the caches.
// They may be on different hosts, so each takes at least a quarter of the cache.
func coldBytes(ranks, cache, longest int) int {
	return max(4*cache/min(ranks, 16), 2*longest)
}

// LargestCache returns the size of the processor's last cache.
func LargestCache() (largest int) {
	paths, _ := filepath.Glob("/sys/devices/system/cpu/cpu0/cache/index*/size") // only a bad pattern is an error
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if size, err := params.ParseSize(strings.TrimSpace(string(text))); err == nil {
			largest = max(largest, size)
		}
	}
	if largest == 0 {
		return assumedCache
	}
	return largest
}
