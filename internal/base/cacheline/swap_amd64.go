//go:build !race

package cacheline

import "golang.org/x/sys/cpu"

// Swap copies shared to dst and src to shared, which are all of one length and do not overlap. Each line of shared is
// written while it is still at hand from being read.
func Swap(dst, shared, src []byte) {
	done := 0
	if cpu.X86.HasAVX && len(shared) >= line {
		done = len(shared) &^ (line - 1)
		swapLines(&dst[:done][0], &shared[0], &src[:done][0], done)
	}
	copy(dst[done:], shared[done:])
	copy(shared[done:], src[done:])
}

//go:noescape
func swapLines(dst, shared, src *byte, n int)
