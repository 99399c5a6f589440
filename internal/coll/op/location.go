package op

import (
	"cmp"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// Pair is the shape of the Go face's operand of MinLoc and MaxLoc.
type Pair[T any] = struct {
	Value T
	Index int
}

// ApplyLocation runs MinLoc or MaxLoc on Go's pairs.
func ApplyLocation[P ~Pair[T], T cmp.Ordered](code Code, left, right []P) {
	checkLengths(len(left), len(right))
	for i := range left {
		a, b := Pair[T](left[i]), Pair[T](right[i])
		if wins, ties := contest(code, a.Value, b.Value); wins || ties && a.Index < b.Index {
			right[i] = left[i]
		}
	}
}

// contest compares two values for MinLoc or MaxLoc. A NaN beats any number, as it does in Min and Max.
func contest[T cmp.Ordered](code Code, a, b T) (wins, ties bool) {
	if a < b || a > b {
		return a < b == (code == MinLoc), false
	}
	return isNaN(a) && !isNaN(b), isNaN(a) == isNaN(b)
}

// A PairFormat says how pairs lie in an array: packed, or padded as C structs.
type PairFormat struct {
	Value, Index        datatype.Scalar
	IndexOffset, Stride int
}

// pairs is the rest of a PairFormat.
type pairs struct {
	index               class
	indexOffset, stride uint8
}

// ForPairs returns the loop of MinLoc or MaxLoc on one of MPI's named pairs; none for another operation, or
// if Go cannot compare the scalars. It touches no padding, and the last pair need have none.
func ForPairs(code Code, format PairFormat) Loop {
	value, index := scalarClasses[format.Value], scalarClasses[format.Index]
	isFloat := value == f32 || value == f64
	if named := index == i32 && (isFloat || value >= i16 && value <= i64) || isFloat && index == value; !named || code != MinLoc && code != MaxLoc {
		return Loop{}
	}
	return Loop{code, value, pairs{index, uint8(format.IndexOffset), uint8(format.Stride)}}
}

func (l Loop) locate(left, right []byte) {
	switch indexOffset, stride := int(l.pairs.indexOffset), int(l.pairs.stride); {
	case l.pairs.index == f32:
		locate[float32, float32](l.code, left, right, indexOffset, stride)
	case l.pairs.index == f64:
		locate[float64, float64](l.code, left, right, indexOffset, stride)
	case l.value == i16:
		locate[int16, int32](l.code, left, right, indexOffset, stride)
	case l.value == i32:
		locate[int32, int32](l.code, left, right, indexOffset, stride)
	case l.value == i64:
		locate[int64, int32](l.code, left, right, indexOffset, stride)
	case l.value == f32:
		locate[float32, int32](l.code, left, right, indexOffset, stride)
	default:
		locate[float64, int32](l.code, left, right, indexOffset, stride)
	}
}

func locate[V, I cmp.Ordered](code Code, left, right []byte, indexOffset, stride int) {
	left = left[:len(right)]
	for at := 0; at < len(right); at += stride {
		l, r := unsafe.Pointer(&left[at]), unsafe.Pointer(&right[at])
		leftIndex, rightIndex := (*I)(unsafe.Add(l, indexOffset)), (*I)(unsafe.Add(r, indexOffset))
		if wins, ties := contest(code, *(*V)(l), *(*V)(r)); wins || ties && *leftIndex < *rightIndex {
			*(*V)(r), *rightIndex = *(*V)(l), *leftIndex
		}
	}
}
