// Package datatype describes where a message's bytes lie in memory.
//
// A [Type] is an MPI datatype: bounds, a signature and the recipe that made it. A [Buffer] is what the
// rest of the library sees: memory that is read and written as a packed stream. Types and layouts never
// change once made, so any number of goroutines may use them, and the collector frees them.
package datatype

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
)

// A Buffer is user memory seen as a stream of Len packed bytes.
type Buffer struct {
	Base   unsafe.Pointer // the first packed byte, before Skip
	Len    int
	Layout *Layout // nil when the bytes lie side by side from Base
	Skip   int     // packed bytes before the stream starts; 0 without a Layout
}

// Bytes returns b as a buffer.
func Bytes(b []byte) Buffer { return Buffer{Base: unsafe.Pointer(unsafe.SliceData(b)), Len: len(b)} }

// Values returns the memory of values that hold no pointers.
func Values[T any](values []T) Buffer {
	return Buffer{Base: unsafe.Pointer(unsafe.SliceData(values)), Len: len(values) * int(unsafe.Sizeof(values[0]))}
}

// Contiguous returns the bytes of a buffer that has no Layout.
func (b Buffer) Contiguous() []byte { return unsafe.Slice((*byte)(b.Base), b.Len) }

// Slice returns the n packed bytes that start at offset.
func (b Buffer) Slice(offset, n int) Buffer {
	if offset|n < 0 || n > b.Len-offset {
		panic("datatype: slice out of range")
	}
	b.Len = n
	if b.Layout != nil {
		b.Skip += offset
	} else if n > 0 { // an empty tail would point past the memory
		b.Base = unsafe.Add(b.Base, offset)
	}
	return b
}

// FirstRun returns leading bytes of b that lie side by side: all of it, or its first block. Skip must be 0.
func (b Buffer) FirstRun() Buffer {
	n, l := b.Len, b.Layout
	for ; l != nil && l.blocks != nil; l = l.blocks[0].layout {
		n = min(n, l.blocks[0].end)
	}
	if l != nil {
		n = min(n, l.size)
	}
	return Buffer{Base: b.Base, Len: n}
}

// Pack fills dst with the packed bytes that start at offset. Like copy, it stops at the end of either.
func (b Buffer) Pack(dst []byte, offset int) {
	if b.Layout == nil {
		copy(dst, unsafe.Slice((*byte)(b.Base), b.Len)[offset:])
	} else {
		b.gather(dst, offset)
	}
}

// Unpack stores src as the packed bytes that start at offset. Like copy, it stops at the end of either.
func (b Buffer) Unpack(src []byte, offset int) {
	if b.Layout == nil {
		copy(unsafe.Slice((*byte)(b.Base), b.Len)[offset:], src)
	} else {
		b.scatter(src, offset)
	}
}

// gather and scatter stay out of line, which leaves Pack and Unpack small enough to be inlined.
//
//go:noinline
func (b Buffer) gather(dst []byte, offset int) { b.stream(dst, offset, true) }

//go:noinline
func (b Buffer) scatter(src []byte, offset int) { b.stream(src, offset, false) }

func (b Buffer) stream(packed []byte, offset int, packing bool) {
	goruntime.Inline(func() {
		if offset < 0 {
			panic("datatype: negative offset")
		}
		if packed = packed[:min(len(packed), b.Len-offset)]; b.Layout.nesting == 0 {
			b.Layout.moveFlat(b.Base, b.Skip+offset, packed, packing)
		} else {
			b.Layout.move(b.Base, b.Skip+offset, packed, packing)
		}
	})
}

// Copy moves min(dst.Len, src.Len) packed bytes, with no whole temporary copy.
func Copy(dst, src Buffer) {
	switch {
	case dst.Layout == nil:
		src.Pack(dst.Contiguous(), 0)
	case src.Layout == nil:
		dst.scatter(src.Contiguous(), 0)
	default:
		relay(dst, src)
	}
}

// relayBytes is the piece in which data passes between two layouts; it fits the stack of a direct call.
const relayBytes = 2048

func relay(dst, src Buffer) {
	var piece [relayBytes]byte
	for done, total := 0, min(dst.Len, src.Len); done < total; done += relayBytes {
		part := piece[:min(relayBytes, total-done)]
		src.gather(part, done)
		dst.scatter(part, done)
	}
}

// Strided returns count blocks of size bytes, the first at base and each stride bytes after the last.
// The caller has checked that they lie in its memory.
func Strided(base unsafe.Pointer, count, size, stride int) Buffer {
	s := span{size: size}.times(count, stride)
	return Buffer{Base: base, Len: s.size, Layout: s.layout}
}
