//go:build !race

package cacheline

import "unsafe"

// Bypass is Copy with stores that go to memory and not to the cache. Unlike Stream, it never writes to src.
func Bypass(dst, src []byte) {
	head := int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst))) % line)
	if !CanStream() || len(src) < head+line {
		Copy(dst, src)
		return
	}
	tail := len(src) - (len(src)-head)%line
	copy(dst[:head], src)
	copy(dst[tail:len(src)], src[tail:])
	for done := head; done < tail; done += mostString {
		streamLines(&dst[done], &src[done], min(mostString, tail-done), false)
	}
}
