package rma

import (
	"bytes"
	"math"
	"sync"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// MaxElement is the size of the largest element that can be changed atomically. The two operands of a
// compare-and-swap must fit the smallest frame.
const MaxElement = 128

// Wide supplies the loops that Go cannot compute, such as those on long double. size is the bytes of a packed
// element. It returns nil if it has no such loop.
type Wide func(code op.Code, value datatype.Scalar, size int) op.Kernel

// An Operation is a predefined operation on one type of element. It never changes.
type Operation struct {
	code   op.Code
	size   int
	loop   op.Loop   // none for Replace and NoOp, and if Go lacks the arithmetic
	wide   op.Kernel // in that last case
	wire   uint32    // its encoding in a frame, from which the target makes it again
	onWord wordOperation
}

// A wordOperation is one that applyToElement computes in registers, which is faster than calling a kernel.
type wordOperation uint8

const (
	needsKernel wordOperation = iota
	readWord
	replaceWord
	addIntegers
	addFloat32
	addFloat64
)

func wordOperationOf(code op.Code, value, index datatype.Scalar) wordOperation {
	switch {
	case !isWord(value.Size + index.Size):
	case code == op.NoOp:
		return readWord
	case code == op.Replace:
		return replaceWord
	case code != op.Sum:
	case value.Kind == datatype.Signed || value.Kind == datatype.Unsigned:
		return addIntegers
	case value.Kind == datatype.Float && value.Size == 4:
		return addFloat32
	case value.Kind == datatype.Float && value.Size == 8:
		return addFloat64
	}
	return needsKernel
}

func errElementSize(n int) error {
	return errSizes(fault.Type, "an element of %d bytes cannot be changed atomically; it may have 1 to %d", n, MaxElement)
}

// NewOperation returns an operation on elements of one type. index is zero unless the element is a pair, as for MinLoc.
func NewOperation(code op.Code, value, index datatype.Scalar, wide Wide) (*Operation, error) {
	o := &Operation{code: code, size: value.Size + index.Size, onWord: wordOperationOf(code, value, index)}
	if o.size < 1 || o.size > MaxElement {
		return nil, errElementSize(o.size)
	}
	o.wire = uint32(code) | uint32(value.Kind)<<4 | uint32(value.Size)<<8 | uint32(index.Kind)<<16 | uint32(index.Size)<<20
	defined := op.Allowed(code, value.Kind)
	switch {
	case code == op.Replace || code == op.NoOp:
		return o, nil
	case index == datatype.Scalar{}:
		o.loop = op.For(code, value)
	default:
		o.loop = op.ForPairs(code, op.PairFormat{Value: value, Index: index, IndexOffset: value.Size, Stride: o.size})
		defined = (code == op.MinLoc || code == op.MaxLoc) && value.Kind == datatype.Extended && index == datatype.Scalar{Kind: datatype.Signed, Size: 4}
	}
	if !o.loop.Exists() && defined && wide != nil {
		o.wide = wide(code, value, o.size)
	}
	if !o.loop.Exists() && o.wide == nil {
		return nil, fault.New(fault.Op, "the operation is not defined on this type of element, of %d bytes", o.size)
	}
	return o, nil
}

// operationOf decodes the operation of a frame. It needs the engine's lock.
func (w *Window) operationOf(wire uint32) (*Operation, error) {
	for _, o := range w.operations {
		if o != nil && o.wire == wire {
			return o, nil
		}
	}
	err := w.dispatcher.newError(func() error {
		scalar := func(bits uint32) datatype.Scalar {
			return datatype.Scalar{Kind: datatype.Kind(bits & 15), Size: int(bits >> 4 & 255)}
		}
		o, err := NewOperation(op.Code(wire&15), scalar(wire>>4), scalar(wire>>16), w.wide)
		if err == nil {
			copy(w.operations[1:], w.operations[:])
			w.operations[0] = o
		}
		return err
	})
	return w.operations[0], err
}

// combine copies the target's packed elements to result, which may be empty, and then applies the operation to them.
func (o *Operation) combine(target, operand, result []byte) {
	if len(result) > 0 {
		copy(result, target)
	}
	switch {
	case o.loop.Exists():
		o.loop.Run(operand, target)
	case o.wide != nil:
		goruntime.Enter(func() { o.wide(operand, target) })
	case o.code == op.Replace:
		copy(target, operand)
	}
}

// swap is a compare-and-swap of n bytes, under the accumulate lock. The result may be one of the operands.
func swap(target, operand, expected, result unsafe.Pointer, n int) {
	if isWord(n) {
		old := loadWord(target, n)
		if old == loadWord(expected, n) {
			storeWord(target, n, loadWord(operand, n))
		}
		storeWord(result, n, old)
		return
	}
	var old [MaxElement]byte
	copy(old[:], bytesAt(target, n))
	if bytes.Equal(old[:n], bytesAt(expected, n)) {
		copy(bytesAt(target, n), bytesAt(operand, n))
	}
	copy(bytesAt(result, n), old[:])
}

// applyToElement is an accumulate on one mapped element. The result may be nil, or the same as the operand.
func (o *Operation) applyToElement(s *syncState, target, operand, result unsafe.Pointer) {
	if o.onWord == needsKernel {
		o.applyKernel(s, target, operand, result)
		return
	}
	n, value, isNaN := o.size, uint64(0), false
	if o.onWord != readWord {
		value = loadWord(operand, n)
	}
	s.lockAccumulate()
	old := loadWord(target, n)
	switch o.onWord {
	case addIntegers:
		value += old
	case addFloat32:
		sum := math.Float32frombits(uint32(value)) + math.Float32frombits(uint32(old))
		value, isNaN = uint64(math.Float32bits(sum)), math.IsNaN(float64(sum))
	case addFloat64:
		sum := math.Float64frombits(value) + math.Float64frombits(old)
		value, isNaN = math.Float64bits(sum), math.IsNaN(sum)
	default:
	}
	if o.onWord != readWord && !isNaN {
		storeWord(target, n, value)
	}
	s.unlockAccumulate()
	if isNaN { // the kernel gives the same NaN on every processor
		o.applyKernel(s, target, operand, result)
	} else if result != nil {
		storeWord(result, n, old)
	}
}

// applyKernel is applyToElement for any operation. The kernel gets a copy of the operand, so that the caller's
// variable need not escape to the heap.
//
//go:noinline
func (o *Operation) applyKernel(s *syncState, target, operand, result unsafe.Pointer) {
	s.lockAccumulate()
	if o.code != op.NoOp {
		copy(s.operand[:], bytesAt(operand, o.size))
	}
	if result != nil {
		copy(bytesAt(result, o.size), bytesAt(target, o.size))
	}
	o.combine(bytesAt(target, o.size), s.operand[:o.size], nil)
	s.unlockAccumulate()
}

// step is the most bytes that are accumulated in one hold of the accumulate lock.
const step = 16 << 10

var scratches = sync.Pool{New: func() any { return new([2][step]byte) }}

// apply is an accumulate on mapped memory. The operand is empty for NoOp, and the result if none is wanted.
func (o *Operation) apply(s *syncState, target, operand, result datatype.Buffer) {
	switch contiguous := target.Layout == nil && operand.Layout == nil && result.Layout == nil; {
	case contiguous && target.Len == o.size:
		o.applyToElement(s, target.Base, operand.Base, result.Base)
	case contiguous && (result.Len == 0 || operand.Base != result.Base):
		o.applyToArray(s, target.Contiguous(), operand.Contiguous(), result.Contiguous())
	default:
		goruntime.Enter(func() { o.applyPacked(s, target, operand, result) })
	}
}

// applyToArray is apply for contiguous bytes, where the result is not the operand.
func (o *Operation) applyToArray(s *syncState, target, operand, result []byte) {
	for len(target) > step {
		n := step / o.size * o.size
		operands, results := min(n, len(operand)), min(n, len(result))
		s.lockAccumulate()
		o.combine(target[:n], operand[:operands], result[:results])
		s.unlockAccumulate()
		target, operand, result = target[n:], operand[operands:], result[results:]
	}
	s.lockAccumulate()
	o.combine(target, operand, result)
	s.unlockAccumulate()
}

// applyPacked is apply for any buffers.
func (o *Operation) applyPacked(s *syncState, target, operand, result datatype.Buffer) {
	scratch := scratches.Get().(*[2][step]byte)
	defer scratches.Put(scratch)
	packed := func(b datatype.Buffer, room []byte, offset int, inPlace bool) []byte {
		if b.Layout == nil && inPlace {
			return bytesAt(unsafe.Add(b.Base, offset), len(room))
		}
		b.Pack(room, offset)
		return room
	}
	for done, n := 0, 0; done < target.Len; done += n {
		n = min(target.Len-done, step/o.size*o.size)
		var left []byte
		if operand.Len > 0 {
			left = packed(operand, scratch[0][:n], done, operand.Base != result.Base)
		}
		s.lockAccumulate()
		right := packed(target, scratch[1][:n], done, true)
		if result.Len > 0 {
			result.Unpack(right, done)
		}
		if o.combine(right, left, nil); target.Layout != nil && o.code != op.NoOp {
			target.Unpack(right, done)
		}
		s.unlockAccumulate()
	}
}
