//go:build !race

package cacheline

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// On AMD's processors a line that one core wrote and another only read is three to seven times slower to write
// again than one that the reader also wrote to. So there the reader of a ring stores to each line, which
// changes no byte. Elsewhere that would cost a second round trip.
var owns = isAMD() && cpu.X86.HasAVX

func isAMD() bool

// Take is Copy from bytes that another core wrote and will overwrite, and that nobody else is using.
func Take(dst, src []byte) {
	if !owns || len(src) < line {
		Copy(dst, src)
		Own(src)
		return
	}
	takeLines(&dst[:len(src)][0], &src[0], len(src))
}

// Own does for such bytes what Take does, after they were read in some other way.
func Own(src []byte) {
	if owns && len(src) > 0 {
		ownLines(&src[0], len(src))
	}
}

// Relay is Copy to or from lines that go back and forth between two cores, each of which reads them and then writes them.
// Those need no store from their reader, and their writer has them in its cache. On AMD's processors a loop then
// beats a string instruction, which slows down when its operands are not aligned alike.
func Relay(dst, src []byte) {
	if !owns || len(src) < 4*line {
		Copy(dst, src)
		return
	}
	moveLines(&dst[:len(src)][0], &src[0], len(src))
}

// CanStream reports whether Stream differs from Take.
func CanStream() bool { return cpu.X86.HasAVX }

// Stream is Take with stores that go to memory and not to the cache.
func Stream(dst, src []byte) {
	head := int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst))) % line)
	if !CanStream() || len(src) < head+line {
		Take(dst, src)
		return
	}
	tail := len(src) - (len(src)-head)%line
	copy(dst[:head], src)
	copy(dst[tail:len(src)], src[tail:])
	streamLines(&dst[head], &src[head], tail-head, owns)
}

//go:noescape
func takeLines(dst, src *byte, n int)

//go:noescape
func moveLines(dst, src *byte, n int)

//go:noescape
func ownLines(src *byte, n int)

//go:noescape
func streamLines(dst, src *byte, n int, own bool)
