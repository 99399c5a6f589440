package mpi

import "github.com/sluice-mpi/sluice/internal/coll/op"

// An Op is the operation of a reduction. It sets right[i] = left[i] op right[i] for each i, where left comes
// from the lower ranks. It must be associative, but need not be commutative: operands always meet in rank
// order. The slices have the same length, may be any part of the data, and must not be kept; left must not
// be changed.
//
// [Sum] and its kin are Ops for every type that suits them, named types included:
//
//	err := mpi.Allreduce(world, in, out, mpi.Sum)
//
// Their results have the same bits on every processor. They panic if the lengths differ.
type Op[T any] func(left, right []T)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type ordered interface{ integer | ~float32 | ~float64 }

type number interface {
	ordered | ~complex64 | ~complex128
}

type logical interface{ ~bool | integer }

// Sum adds integers, floats or complex numbers. Integers wrap around.
func Sum[T number](left, right []T) { op.Apply(op.Sum, left, right) }

// Prod multiplies integers, floats or complex numbers. Integers wrap around.
func Prod[T number](left, right []T) { op.Apply(op.Prod, left, right) }

// Min keeps the smaller integer or float. As with Go's min, a NaN wins, and -0 is below +0.
func Min[T ordered](left, right []T) { op.Apply(op.Min, left, right) }

// Max keeps the larger integer or float. As with Go's max, a NaN wins, and +0 is above -0.
func Max[T ordered](left, right []T) { op.Apply(op.Max, left, right) }

// Land is the logical and of bools or integers. An integer is true unless it is 0, and the result is 0 or 1.
func Land[T logical](left, right []T) { op.Apply(op.Land, left, right) }

// Lor is the logical or of bools or integers, as for [Land].
func Lor[T logical](left, right []T) { op.Apply(op.Lor, left, right) }

// Lxor is the logical exclusive or of bools or integers, as for [Land].
func Lxor[T logical](left, right []T) { op.Apply(op.Lxor, left, right) }

// Band is the bitwise and of integers.
func Band[T integer](left, right []T) { op.Apply(op.Band, left, right) }

// Bor is the bitwise or of integers.
func Bor[T integer](left, right []T) { op.Apply(op.Bor, left, right) }

// Bxor is the bitwise exclusive or of integers.
func Bxor[T integer](left, right []T) { op.Apply(op.Bxor, left, right) }

// A ValueIndex is an integer or float and where it was found, such as a rank: the operand of [MinLoc] and [MaxLoc].
type ValueIndex[T ordered] struct {
	Value T
	Index int
}

// MinLoc keeps the pair with the smaller value, and of equal values the one with the lower index. A NaN wins.
func MinLoc[T ordered](left, right []ValueIndex[T]) { op.ApplyLocation(op.MinLoc, left, right) }

// MaxLoc keeps the pair with the larger value, and of equal values the one with the lower index. A NaN wins.
func MaxLoc[T ordered](left, right []ValueIndex[T]) { op.ApplyLocation(op.MaxLoc, left, right) }
