package face

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A loop is a predefined operation on packed elements of one type.
type loop struct {
	kernel op.Kernel
	size   int
}

func (l *loop) Combine(left, right unsafe.Pointer, count int) {
	l.kernel(unsafe.Slice((*byte)(left), count*l.size), unsafe.Slice((*byte)(right), count*l.size))
}

// loops has the reductions of a predefined type, with nil for those that are not defined on it.
type loops [op.MaxLoc + 1]*loop

func loopsOn(t *datatype.Type) *loops {
	var all loops
	value, index := t.Scalars()
	for code := range op.Code(len(all)) {
		var kernel op.Kernel
		if index.Kind != 0 {
			kernel = pairKernel(code, t, true)
		} else if kernel = op.For(code, value); kernel == nil && op.Allowed(code, value.Kind) {
			kernel = wideKernel(code, value, value.Size)
		}
		if kernel != nil {
			all[code] = &loop{kernel, t.Size()}
		}
	}
	return &all
}

// pairKernel returns MINLOC or MAXLOC for pairs that are packed, or that lie as C puts them.
func pairKernel(code op.Code, t *datatype.Type, packed bool) op.Kernel {
	value, index := t.Scalars()
	end, stride := t.TrueExtent(), t.Extent()
	if packed {
		end, stride = t.Size(), t.Size()
	}
	if code >= op.MinLoc && value.Kind == datatype.Extended {
		return wideKernel(code, value, stride)
	}
	return op.ForPairs(code, op.PairFormat{Value: value, Index: index, IndexOffset: end - index.Size, Stride: stride})
}

// WideLoops is the C function of capi/core/wide.c, which has the arithmetic that Go lacks. Package core sets
// it before Load.
var WideLoops Address

// wideScalars numbers them as wide.c does.
var wideScalars = map[datatype.Scalar]int{
	{Kind: datatype.Extended, Size: 16}: 1, {Kind: datatype.ExtendedComplex, Size: 32}: 2,
	{Kind: datatype.Float, Size: 16}: 3, {Kind: datatype.Complex, Size: 32}: 4,
	{Kind: datatype.Float, Size: 2}: 5, {Kind: datatype.Complex, Size: 4}: 6,
	{Kind: datatype.BrainFloat, Size: 2}: 7,
	{Kind: datatype.Signed, Size: 16}:    8, {Kind: datatype.Logical, Size: 16}: 8,
}

// wideKernel returns nil if the C compiler lacked the scalar.
func wideKernel(code op.Code, scalar datatype.Scalar, stride int) op.Kernel {
	number := wideScalars[scalar]
	if WideLoops == 0 || callC(WideLoops, number, int(code), 0, 0, 0, stride) == 0 {
		return nil
	}
	return func(left, right []byte) {
		callC(WideLoops, number, int(code), int(addressOf(unsafe.SliceData(left))), int(addressOf(unsafe.SliceData(right))), len(right), stride)
	}
}
