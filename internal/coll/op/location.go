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

// ForPairs returns the loop of MinLoc or MaxLoc on one of MPI's named pairs; nil for another operation, or
// if Go cannot compare the scalars. It touches no padding, and the last pair need have none.
func ForPairs(code Code, format PairFormat) Kernel {
	loop := pairLoops[[2]class{scalarClasses[format.Value], scalarClasses[format.Index]}]
	if code != MinLoc && code != MaxLoc || loop == nil {
		return nil
	}
	return func(left, right []byte) { loop(code, left, right, format.IndexOffset, format.Stride) }
}

var pairLoops = map[[2]class]func(code Code, left, right []byte, indexOffset, stride int){
	{i16, i32}: locate[int16, int32], {i32, i32}: locate[int32, int32], {i64, i32}: locate[int64, int32],
	{f32, i32}: locate[float32, int32], {f64, i32}: locate[float64, int32],
	{f32, f32}: locate[float32, float32], {f64, f64}: locate[float64, float64],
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
