package network

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// buffers is a free list. Links borrow from it, so that memory follows the traffic and not the number of peers.
type buffers struct {
	size  int
	free  [][]byte
	taken int
	used  bool // since the last trim
}

func (b *buffers) get() []byte {
	b.taken++
	b.used = true
	last := len(b.free) - 1
	if last < 0 {
		return make([]byte, 0, b.size)
	}
	buffer := b.free[last]
	b.free[last], b.free = nil, b.free[:last]
	return buffer
}

func (b *buffers) put(buffer []byte) {
	b.taken--
	b.free = append(b.free, buffer[:0])
}

// trim drops all but one, if none was needed lately, and reports whether a later call could drop more.
func (b *buffers) trim() bool {
	if !b.used && len(b.free) > 1 {
		for _, buffer := range b.free[1:] {
			release(buffer[:cap(buffer)])
		}
		b.free = [][]byte{b.free[0]}
	}
	b.used = false
	return len(b.free)+b.taken > 1
}

// release gives a buffer's whole pages back to the system, since the collector of a quiet program may never run.
func release(buffer []byte) {
	mask := os.Getpagesize() - 1
	buffer = buffer[min(len(buffer), -int(uintptr(unsafe.Pointer(unsafe.SliceData(buffer))))&mask):]
	_ = unix.Madvise(buffer[:len(buffer)&^mask], unix.MADV_DONTNEED) // if it fails, they only stay longer
}

// borrow has Trim called later, if there is then more than the one buffer that stays.
func (t *Transport) borrow(from *buffers) []byte {
	if from.taken > 0 {
		t.config.Grew()
	}
	return from.get()
}
