package op

import "unsafe"

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

// floatBits is the integer of a float's size.
type floatBits interface{ uint32 | uint64 }

// portable runs the loop in plain Go, which defines the results.
func (l Loop) portable(left, right []byte) {
	switch l.value {
	case i8:
		onIntegers[int8](l.code, left, right)
	case i16:
		onIntegers[int16](l.code, left, right)
	case i32:
		onIntegers[int32](l.code, left, right)
	case i64:
		onIntegers[int64](l.code, left, right)
	case u8:
		onIntegers[uint8](l.code, left, right)
	case u16:
		onIntegers[uint16](l.code, left, right)
	case u32:
		onIntegers[uint32](l.code, left, right)
	case u64:
		onIntegers[uint64](l.code, left, right)
	case f32, c64:
		onFloats[float32, uint32](l.code, l.value == c64, left, right)
	case f64, c128:
		onFloats[float64, uint64](l.code, l.value == c128, left, right)
	default:
		panic("op: no loop")
	}
}

func onIntegers[T integer](code Code, left, right []byte) {
	switch code {
	case Sum:
		sum[T](left, right)
	case Prod:
		product[T](left, right)
	case Min:
		minimum[T](left, right)
	case Max:
		maximum[T](left, right)
	case Land:
		logicalAnd[T](left, right)
	case Lor:
		logicalOr[T](left, right)
	case Lxor:
		logicalXor[T](left, right)
	case Band:
		bitwiseAnd[T](left, right)
	case Bor:
		bitwiseOr[T](left, right)
	default:
		bitwiseXor[T](left, right)
	}
}

func onFloats[F float, B floatBits](code Code, isComplex bool, left, right []byte) {
	switch {
	case code == Sum:
		floatSum[F, B](left, right)
	case isComplex:
		complexProduct[F, B](left, right)
	case code == Prod:
		floatProduct[F, B](left, right)
	case code == Min:
		floatMinimum[F, B](left, right)
	default:
		floatMaximum[F, B](left, right)
	}
}

func sum[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] += a
	}
}

func product[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] *= a
	}
}

func minimum[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] = min(a, r[i])
	}
}

func maximum[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] = max(a, r[i])
	}
}

func bitwiseAnd[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] &= a
	}
}

func bitwiseOr[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] |= a
	}
}

func bitwiseXor[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] ^= a
	}
}

func logicalAnd[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] = truth(a) & truth(r[i])
	}
}

func logicalOr[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] = truth(a | r[i])
	}
}

func logicalXor[T integer](left, right []byte) {
	l, r := elementsOf[T](left, right)
	for i, a := range l {
		r[i] = truth(a) ^ truth(r[i])
	}
}

func truth[T integer](n T) T {
	if n != 0 {
		return 1
	}
	return 0
}

func floatSum[F float, B floatBits](left, right []byte) {
	l, r := elementsOf[F](left, right)
	for i, a := range l {
		result := a + r[i]
		if isNaN(result) {
			result = pickNaN[F, B](a, r[i])
		}
		r[i] = result
	}
}

func floatProduct[F float, B floatBits](left, right []byte) {
	l, r := elementsOf[F](left, right)
	for i, a := range l {
		result := a * r[i]
		if isNaN(result) {
			result = pickNaN[F, B](a, r[i])
		}
		r[i] = result
	}
}

// complexProduct is Go's product of complex numbers, with each step rounded: the conversions forbid a
// fused multiply-add, which only some processors would get.
func complexProduct[F float, B floatBits](left, right []byte) {
	l, r := elementsOf[[2]F](left, right)
	for i := range l {
		a, b, c, d := float64(l[i][0]), float64(l[i][1]), float64(r[i][0]), float64(r[i][1])
		for part, result := range [2]F{F(float64(a*c) - float64(b*d)), F(float64(a*d) + float64(b*c))} {
			if isNaN(result) {
				result = pickNaN[F, B](0, 0)
			}
			r[i][part] = result
		}
	}
}

// floatMinimum merges the bits of operands that are equal or unordered, which keeps a NaN and prefers -0.
func floatMinimum[F float, B floatBits](left, right []byte) {
	l, r := elementsOf[F](left, right)
	for i, a := range l {
		switch b := r[i]; {
		case a < b:
			r[i] = a
		case b < a:
		default:
			r[i] = cast[F](cast[B](a) | cast[B](b))
		}
	}
}

// floatMaximum is the mirror of floatMinimum: the merged value is negative only if both operands are.
func floatMaximum[F float, B floatBits](left, right []byte) {
	l, r := elementsOf[F](left, right)
	for i, a := range l {
		switch b := r[i]; {
		case a > b:
			r[i] = a
		case b > a:
		default:
			x, y := cast[B](a), cast[B](b)
			r[i] = cast[F]((x | y) ^ (x^y)&^(^B(0)>>1))
		}
	}
}

// pickNaN returns the NaN that amd64's vector instructions give for an operation on these operands. Left
// alone, the compiler would choose, by the order in which it happened to put them.
func pickNaN[F float, B floatBits](left, right F) F {
	fraction := 52
	if unsafe.Sizeof(left) == 4 {
		fraction = 23
	}
	quiet := B(1) << (fraction - 1)
	switch {
	case isNaN(left):
		return cast[F](cast[B](left) | quiet)
	case isNaN(right):
		return cast[F](cast[B](right) | quiet)
	}
	return cast[F](-quiet)
}

func isNaN[T comparable](x T) bool { return x != x } //nolint:gocritic // only a NaN differs from itself

func cast[To, From any](x From) To { return *(*To)(unsafe.Pointer(&x)) }
