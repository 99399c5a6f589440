// Package op holds the loops of MPI's predefined reductions, as right[i] = left[i] op right[i].
//
// A result's bits depend on the two operands alone: not on the length, the alignment, the processor or
// whether vector instructions did the work. Integers wrap. A sum or product with a NaN is the left NaN if
// there is one, else the right, made quiet. Min and Max give a NaN if either operand is one, and put -0
// below +0, as Go's min and max do.
package op

import (
	"fmt"
	"reflect"
	"unsafe"

	"github.com/sluice-mpi/sluice/internal/datatype"
)

// A Code names one of MPI's operations.
type Code uint8

// The operations.
const (
	Sum Code = iota
	Prod
	Min
	Max
	Land
	Lor
	Lxor
	Band
	Bor
	Bxor
	MinLoc
	MaxLoc
	Replace // the result is the left operand
	NoOp    // the result is the right operand
	codes
)

// A Kernel combines two arrays of equal length, given as their bytes. They need no alignment, and must
// not overlap in part.
type Kernel func(left, right []byte)

// A class is a scalar for which Go has arithmetic.
type class uint8

const (
	none class = iota
	i8
	i16
	i32
	i64
	u8
	u16
	u32
	u64
	f32
	f64
	c64
	c128
	classes
)

const vectorBytes = 32

// A Loop is one operation on one kind of element. It holds no pointer, and the zero Loop is none.
type Loop struct {
	code  Code
	value class
	pairs pairs // for MinLoc and MaxLoc
}

// Exists reports whether l is not the zero Loop.
func (l Loop) Exists() bool { return l.value != none }

// Predefined returns l, and so lets a type that embeds a Loop show it.
func (l Loop) Predefined() Loop { return l }

// Run is the loop as a Kernel. It works in a direct call.
func (l Loop) Run(left, right []byte) {
	switch {
	case l.code >= MinLoc:
		l.runOther(left, right)
	case len(right) < vectorBytes:
		l.portable(left, right)
	default:
		if done := l.vectors(right, left, right); done < len(right) {
			l.portable(left[done:], right[done:])
		}
	}
}

// RunInto sets dst = left op right in one pass, if there is a vector loop for that. Otherwise it does nothing, and
// returns false. dst may be either operand.
func (l Loop) RunInto(dst, left, right []byte) bool {
	done := l.vectors(dst, left, right)
	if done > 0 && done < len(right) {
		var rest [vectorBytes]byte
		n := copy(rest[:], right[done:])
		l.portable(left[done:], rest[:n])
		copy(dst[done:], rest[:n])
	}
	return done > 0
}

func (l Loop) runOther(left, right []byte) {
	if l.code == Replace {
		copy(right, left)
	} else if l.code != NoOp {
		l.locate(left, right)
	}
}

// Kernel returns Run, or nil for the zero Loop.
func (l Loop) Kernel() Kernel {
	if !l.Exists() {
		return nil
	}
	return l.Run
}

var scalarClasses = map[datatype.Scalar]class{
	{Kind: datatype.Signed, Size: 1}: i8, {Kind: datatype.Unsigned, Size: 1}: u8,
	{Kind: datatype.Signed, Size: 2}: i16, {Kind: datatype.Unsigned, Size: 2}: u16,
	{Kind: datatype.Signed, Size: 4}: i32, {Kind: datatype.Unsigned, Size: 4}: u32,
	{Kind: datatype.Signed, Size: 8}: i64, {Kind: datatype.Unsigned, Size: 8}: u64,
	{Kind: datatype.Float, Size: 4}: f32, {Kind: datatype.Complex, Size: 8}: c64,
	{Kind: datatype.Float, Size: 8}: f64, {Kind: datatype.Complex, Size: 16}: c128,
}

// Sluice runs on 64-bit machines only.
var kindClasses = [reflect.UnsafePointer + 1]class{
	reflect.Int8: i8, reflect.Int16: i16, reflect.Int32: i32, reflect.Int64: i64, reflect.Int: i64,
	reflect.Uint8: u8, reflect.Uint16: u16, reflect.Uint32: u32, reflect.Uint64: u64, reflect.Uint: u64,
	reflect.Uintptr: u64, reflect.Bool: u8,
	reflect.Float32: f32, reflect.Float64: f64, reflect.Complex64: c64, reflect.Complex128: c128,
}

// Allowed reports whether MPI defines an operation other than MinLoc and MaxLoc on a kind of scalar.
func Allowed(code Code, kind datatype.Kind) bool {
	integer := kind == datatype.Signed || kind == datatype.Unsigned
	ordered := integer || kind == datatype.Float || kind == datatype.Extended || kind == datatype.BrainFloat
	switch code {
	case Sum, Prod:
		return ordered || kind == datatype.Complex || kind == datatype.ExtendedComplex
	case Min, Max:
		return ordered
	case Land, Lor, Lxor:
		return integer || kind == datatype.Logical
	case Band, Bor, Bxor:
		return integer || kind == datatype.Byte
	default:
		return code == Replace || code == NoOp
	}
}

// For returns the loop of an operation on a scalar. It is none if the operation is not allowed, or if Go
// has no arithmetic for the scalar, as with long double.
func For(code Code, scalar datatype.Scalar) Loop {
	if !Allowed(code, scalar.Kind) {
		return Loop{}
	}
	if scalar.Kind == datatype.Logical || scalar.Kind == datatype.Byte {
		scalar.Kind = datatype.Unsigned
	}
	return Loop{code: code, value: scalarClasses[scalar]}
}

// Apply runs an operation that is allowed on T, which is a number or a bool.
func Apply[T any](code Code, left, right []T) {
	checkLengths(len(left), len(right))
	Loop{code: code, value: kindClasses[reflect.TypeFor[T]().Kind()]}.Run(bytesOf(left), bytesOf(right))
}

func checkLengths(left, right int) {
	if left != right {
		panic(fmt.Sprintf("mpi: an operation needs slices of one length, not %d and %d", left, right))
	}
}

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// elementsOf views both operands as arrays of T, of a length that the compiler can see is the same.
func elementsOf[T any](left, right []byte) (l, r []T) {
	n := len(right) / int(unsafe.Sizeof(l[0]))
	if n == 0 {
		return nil, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(left[:len(right)]))), n),
		unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(right))), n)
}
