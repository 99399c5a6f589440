//go:build !race

package cacheline

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	// Below leastString a string instruction takes longer to start than it saves.
	leastString = 2 << 10
	// mostString bounds one instruction, during which the goroutine cannot be preempted.
	mostString = 1 << 20
	page       = 4096
	line       = 64
)

// Copy is copy for slices of equal length that do not overlap, of which one is in another core's cache.
// A string instruction overwrites whole lines without fetching them first, and keeps more reads in
// flight. Go's own copy uses it on Intel processors only.
func Copy(dst, src []byte) {
	if len(src) < leastString {
		copy(dst, src)
		return
	}
	// The instruction crawls when dst seems to lie just after src, to judge by the low bits.
	ahead := (uintptr(unsafe.Pointer(&dst[0])) - uintptr(unsafe.Pointer(&src[0]))) % page
	if !cpu.X86.HasERMS || ahead > 0 && ahead < line {
		copy(dst, src)
		return
	}
	for done := 0; done < len(src); done += mostString {
		n := min(mostString, len(src)-done)
		moveString(&dst[done:][:n][0], &src[done], n)
	}
}

//go:noescape
func moveString(dst, src *byte, n int)

// Pause belongs between two looks at a word that another core is about to write. It leaves the line
// with the writer for longer.
func Pause()

// Release stores a word after all earlier stores. Unlike an atomic store it is no fence: it does not wait
// for the line, and a later load may pass it. On amd64 a plain store does that, and the compiler keeps their order.
func Release(word *atomic.Uint32, value uint32) { *(*uint32)(unsafe.Pointer(word)) = value }
