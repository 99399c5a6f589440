package face

import (
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/coll/op"
	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A loop is a predefined operation on packed elements of one type.
type loop struct {
	op.Loop           // none if Go lacks the arithmetic
	kernel  op.Kernel // in any case
	size    int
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
		l := loop{size: t.Size()}
		if index.Kind != 0 {
			l.Loop, l.kernel = pairLoop(code, t, true), pairKernel(code, t, true)
		} else if l.Loop = op.For(code, value); l.Exists() {
			l.kernel = l.Run
		} else if op.Allowed(code, value.Kind) {
			l.kernel = wideKernel(code, value, value.Size)
		}
		if l.kernel != nil {
			all[code] = &l
		}
	}
	return &all
}

// pairLoop returns MINLOC or MAXLOC for pairs that are packed, or that lie as C puts them.
func pairLoop(code op.Code, t *datatype.Type, packed bool) op.Loop {
	return op.ForPairs(code, pairFormat(t, packed))
}

// pairKernel is pairLoop that also serves long double.
func pairKernel(code op.Code, t *datatype.Type, packed bool) op.Kernel {
	if format := pairFormat(t, packed); code >= op.MinLoc && format.Value.Kind == datatype.Extended {
		return wideKernel(code, format.Value, format.Stride)
	}
	return pairLoop(code, t, packed).Kernel()
}

func pairFormat(t *datatype.Type, packed bool) op.PairFormat {
	value, index := t.Scalars()
	end, stride := t.TrueExtent(), t.Extent()
	if packed {
		end, stride = t.Size(), t.Size()
	}
	return op.PairFormat{Value: value, Index: index, IndexOffset: end - index.Size, Stride: stride}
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
