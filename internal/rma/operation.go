package rma

import (
	"bytes"
	"sync"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// MaxElement is the size of the largest element that can be changed atomically. It fits the shortest frame twice.
const MaxElement = 128

// Wide supplies the loops for which Go has no arithmetic, on packed elements of a size. It may return nil.
type Wide func(code op.Code, value datatype.Scalar, size int) op.Kernel

// An Operation is a predefined operation on one type of element. It never changes.
type Operation struct {
	code   op.Code
	size   int
	kernel op.Kernel // nil for Replace and NoOp
	wire   uint32    // all that a target needs to make it again

	addsWords bool
}

// NewOperation takes an index that is zero unless the element is a pair.
func NewOperation(code op.Code, value, index datatype.Scalar, wide Wide) (*Operation, error) {
	o := &Operation{code: code, size: value.Size + index.Size}
	if o.size < 1 || o.size > MaxElement {
		return nil, fault.New(fault.Type, "an element of %d bytes cannot be changed atomically; it may have 1 to %d", o.size, MaxElement)
	}
	o.wire = uint32(code) | uint32(value.Kind)<<4 | uint32(value.Size)<<8 | uint32(index.Kind)<<16 | uint32(index.Size)<<20
	allowed := op.Allowed(code, value.Kind)
	switch {
	case code == op.Replace || code == op.NoOp:
		return o, nil
	case index == datatype.Scalar{}:
		o.kernel = op.For(code, value)
		o.addsWords = code == op.Sum && o.size == 8 && (value.Kind == datatype.Signed || value.Kind == datatype.Unsigned)
	default:
		o.kernel = op.ForPairs(code, op.PairFormat{Value: value, Index: index, IndexOffset: value.Size, Stride: o.size})
		allowed = (code == op.MinLoc || code == op.MaxLoc) && value.Kind == datatype.Extended && index == datatype.Scalar{Kind: datatype.Signed, Size: 4}
	}
	if o.kernel == nil && allowed && wide != nil {
		o.kernel = wide(code, value, o.size)
	}
	if o.kernel == nil {
		return nil, fault.New(fault.Op, "the operation is not defined on this type of element, of %d bytes", o.size)
	}
	return o, nil
}

// operationOf makes the operation that a frame names. It needs the engine's lock.
func (w *Window) operationOf(wire uint32) (*Operation, error) {
	if o := w.operations[wire]; o != nil {
		return o, nil
	}
	scalar := func(bits uint32) datatype.Scalar {
		return datatype.Scalar{Kind: datatype.Kind(bits & 15), Size: int(bits >> 4 & 255)}
	}
	o, err := NewOperation(op.Code(wire&15), scalar(wire>>4), scalar(wire>>16), w.wide)
	const kept = 64
	if w.operations == nil || len(w.operations) == kept {
		w.operations = map[uint32]*Operation{}
	}
	if err == nil {
		w.operations[wire] = o
	}
	return o, err
}

// combine fills result, if it is not empty, with the target's packed elements, and then changes them.
func (o *Operation) combine(target, operand, result []byte) {
	copy(result, target)
	if o.kernel != nil {
		o.kernel(operand, target)
	} else if o.code == op.Replace {
		copy(target, operand)
	}
}

// swap is combine for a compare-and-swap. The result may be one of the operands.
func swap(target, operand, expected, result []byte) {
	var old [MaxElement]byte
	copy(old[:], target)
	if bytes.Equal(target, expected) {
		copy(target, operand)
	}
	copy(result, old[:len(target)])
}

// step is the most bytes that are accumulated under one hold of the guard.
const step = 16 << 10

var scratches = sync.Pool{New: func() any { return new([2][step]byte) }}

// apply is an accumulate on mapped memory. The operand is empty for NoOp, and the result if none is wanted.
func (o *Operation) apply(c *control, target, operand, result datatype.Buffer) {
	if target.Len <= step && target.Layout == nil && operand.Layout == nil && result.Layout == nil && (result.Len == 0 || operand.Base != result.Base) {
		c.enter()
		o.combine(target.Contiguous(), operand.Contiguous(), result.Contiguous())
		c.leave()
		return
	}
	scratch := scratches.Get().(*[2][step]byte)
	defer scratches.Put(scratch)
	packed := func(b datatype.Buffer, room []byte, offset int, inPlace bool) []byte {
		if b.Layout == nil && inPlace {
			return unsafe.Slice((*byte)(unsafe.Add(b.Base, offset)), len(room))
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
		c.enter()
		right := packed(target, scratch[1][:n], done, true)
		if result.Len > 0 {
			result.Unpack(right, done)
		}
		if o.combine(right, left, nil); target.Layout != nil && o.code != op.NoOp {
			target.Unpack(right, done)
		}
		c.leave()
	}
}
