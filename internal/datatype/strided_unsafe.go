package datatype

import "unsafe"

// copyStrided copies a positive count of runs of size bytes. A short run is one or two moves, not a call.
func copyStrided(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int) {
	switch {
	case size == 8:
		copyWords[[8]byte](dst, dstStride, src, srcStride, count)
	case size == 4:
		copyWords[[4]byte](dst, dstStride, src, srcStride, count)
	case size == 16:
		copyWords[[16]byte](dst, dstStride, src, srcStride, count)
	case size == 24:
		copyTriples[[16]byte, [8]byte](dst, dstStride, src, srcStride, count)
	case size == 12:
		copyTriples[[8]byte, [4]byte](dst, dstStride, src, srcStride, count)
	case size == 1:
		copyWords[[1]byte](dst, dstStride, src, srcStride, count)
	case size < 4:
		copyEnds[[2]byte](dst, dstStride, src, srcStride, size, count)
	case size < 8:
		copyEnds[[4]byte](dst, dstStride, src, srcStride, size, count)
	case size < 16:
		copyEnds[[8]byte](dst, dstStride, src, srcStride, size, count)
	case size <= 32:
		copyEnds[[16]byte](dst, dstStride, src, srcStride, size, count)
	default:
		copyLongRuns(dst, dstStride, src, srcStride, size, count)
	}
}

func copyEachRun(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int) {
	for i := range count {
		to, from := unsafe.Add(dst, i*dstStride), unsafe.Add(src, i*srcStride)
		copy(unsafe.Slice((*byte)(to), size), unsafe.Slice((*byte)(from), size))
	}
}

// A word is what one instruction moves, at any alignment.
type word interface {
	[1]byte | [2]byte | [4]byte | [8]byte | [16]byte
}

// copyWords copies a positive count of runs of one word. The pointers never step past the last run.
func copyWords[W word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	for ; count > 4; count -= 4 {
		*(*W)(dst) = *(*W)(src)
		*(*W)(unsafe.Add(dst, dstStride)) = *(*W)(unsafe.Add(src, srcStride))
		dst, src = unsafe.Add(dst, 2*dstStride), unsafe.Add(src, 2*srcStride)
		*(*W)(dst) = *(*W)(src)
		*(*W)(unsafe.Add(dst, dstStride)) = *(*W)(unsafe.Add(src, srcStride))
		dst, src = unsafe.Add(dst, 2*dstStride), unsafe.Add(src, 2*srcStride)
	}
	for i := range count {
		*(*W)(unsafe.Add(dst, i*dstStride)) = *(*W)(unsafe.Add(src, i*srcStride))
	}
}

// copyTriples copies runs of three numbers, such as points in space, as a word of two and a word of one.
func copyTriples[Two, One word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, count int) {
	for ; ; dst, src = unsafe.Add(dst, dstStride), unsafe.Add(src, srcStride) {
		third := len(*(*Two)(src))
		*(*Two)(dst) = *(*Two)(src)
		*(*One)(unsafe.Add(dst, third)) = *(*One)(unsafe.Add(src, third))
		if count--; count == 0 {
			return
		}
	}
}

// copyEnds copies runs of one to two words.
func copyEnds[W word](dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, size, count int) {
	for ; count > 1; count-- {
		copyRunEnds[W](dst, src, size)
		dst, src = unsafe.Add(dst, dstStride), unsafe.Add(src, srcStride)
	}
	copyRunEnds[W](dst, src, size)
}

// copyRunEnds copies a run of one to two words, as a first and a last word that may overlap.
func copyRunEnds[W word](dst, src unsafe.Pointer, size int) {
	last := size - len(*(*W)(src))
	*(*W)(dst) = *(*W)(src)
	*(*W)(unsafe.Add(dst, last)) = *(*W)(unsafe.Add(src, last))
}

// A list of single numbers is copied by these two loops, which read nothing but its offsets.
func gatherWords[W word](packed []byte, base unsafe.Pointer, offsets []int32) {
	words := unsafe.Slice((*W)(unsafe.Pointer(unsafe.SliceData(packed))), len(offsets))
	for i, offset := range offsets {
		words[i] = *(*W)(unsafe.Add(base, offset))
	}
}

func scatterWords[W word](packed []byte, base unsafe.Pointer, offsets []int32) {
	words := unsafe.Slice((*W)(unsafe.Pointer(unsafe.SliceData(packed))), len(offsets))
	for i, offset := range offsets {
		*(*W)(unsafe.Add(base, offset)) = words[i]
	}
}
