package coll

import (
	"sync/atomic"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A header starts an arena's common area. Every member writes each of its words.
type header struct {
	counter   atomic.Uint64 // arrivals, and one for each result published
	_         [2 * inlineBytes]byte
	lengths   [2]atomic.Uint32 // for each bank: the size of the call, as some rank has it
	_         [cacheLine]byte
	left      atomic.Uint32 // members that are done with the arena
	abandoned atomic.Bool   // the last of them has cleared it
}

func headerOf(commonArea []byte) *header { return (*header)(unsafe.Pointer(&commonArea[0])) }

// node returns the count of arrivals at a node of the tree.
func (a *arena) node(i int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&a.commonArea[nodeOffset+i*cacheLine]))
}

// positionWords is how many positions each rank has for its streams.
const positionWords = 3

func (a *arena) positions(rank int) *[positionWords]atomic.Uint64 {
	return (*[positionWords]atomic.Uint64)(unsafe.Pointer(&a.commonArea[positionOffset(len(a.others)+1)+rank*cacheLine]))
}

func (a *arena) streamLength(i int) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&a.commonArea[lengthOffset(len(a.others)+1)+i*lengthBytes]))
}

// addressOf returns where a buffer is. Buffers are never on a stack, so they do not move.
func addressOf(b datatype.Buffer) uint64 { return uint64(uintptr(b.Base)) }

// firstMismatch is the Combiner of mismatches: that of the lowest rank wins.
type firstMismatch struct{}

func (firstMismatch) Combine(left, right unsafe.Pointer, _ int) {
	if l := (*mismatch)(left); l.found != 0 {
		*(*mismatch)(right) = *l
	}
}

// bounceBytes is about how much of each operand is rearranged at a time.
const bounceBytes = 32 << 10

// A threeOperandCombiner can put its result in a third place, which may be either operand. It may decline.
type threeOperandCombiner interface {
	RunInto(dst, left, right []byte) bool
}

// combineInto sets dst = left op right. If dst is left, it may change right.
func (o *operation) combineInto(dst, left, right datatype.Buffer) {
	if sameStart(dst, right) {
		o.combine(left, dst)
		return
	}
	if f, ok := o.op.Func.(threeOperandCombiner); ok && dst.Layout == nil && left.Layout == nil && right.Layout == nil &&
		f.RunInto(dst.Contiguous(), left.Contiguous(), right.Contiguous()) {
		return
	}
	// The second pass over each batch finds it in the nearest cache.
	for done, batch := 0, o.pieceSize(longestChunk); done < dst.Len; done += batch {
		n := min(batch, dst.Len-done)
		if d, l, r := dst.Slice(done, n), left.Slice(done, n), right.Slice(done, n); sameStart(d, l) {
			o.combine(l, r)
			datatype.Copy(d, r)
		} else {
			datatype.Copy(d, r)
			o.combine(l, d)
		}
	}
}

func sameStart(a, b datatype.Buffer) bool { return a.Base == b.Base && a.Skip == b.Skip }

// combine sets right = left op right.
func (o *operation) combine(left, right datatype.Buffer) {
	op := &o.op
	count := 1
	if left.Len != op.Size {
		count = left.Len / op.Size
	}
	if op.Shape == nil && left.Layout == nil && right.Layout == nil {
		op.Func.Combine(left.Base, right.Base, count)
		return
	}
	o.combineRearranged(left, right, count)
}

// combineRearranged copies the operands, a batch at a time, into the layout that the Op wants.
func (o *operation) combineRearranged(left, right datatype.Buffer, count int) {
	size, shape := o.op.Size, Shape{Extent: o.op.Size, TrueExtent: o.op.Size}
	if o.op.Shape != nil {
		shape = *o.op.Shape
	}
	batch := min(count, max(1, bounceBytes/max(size, shape.Extent, -shape.Extent)))
	reach := (batch - 1) * shape.Extent
	lowest := (shape.TrueLower + min(reach, 0)) &^ (cacheLine - 1) // keeps the origin aligned
	span := roundUp(shape.TrueLower+shape.TrueExtent+max(reach, 0)-lowest+1, cacheLine)
	memory := o.engine.Scratch(2 * span)
	defer o.engine.ReleaseScratch(memory)
	view := func(at, count int) (unsafe.Pointer, datatype.Buffer) {
		origin := unsafe.Add(unsafe.Pointer(&memory[at]), -lowest)
		if shape.View == nil {
			return origin, datatype.Buffer{Base: origin, Len: count * size}
		}
		return origin, shape.View(origin, count)
	}
	for done := 0; done < count; done += batch {
		n := min(batch, count-done)
		leftOrigin, leftCopy := view(0, n)
		rightOrigin, rightCopy := view(span, n)
		result := right.Slice(done*size, n*size)
		datatype.Copy(leftCopy, left.Slice(done*size, n*size))
		datatype.Copy(rightCopy, result)
		o.op.Func.Combine(leftOrigin, rightOrigin, n)
		datatype.Copy(result, rightCopy)
	}
}
