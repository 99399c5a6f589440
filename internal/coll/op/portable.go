package op

import "unsafe"

type table [codes][classes]Kernel

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

// floatBits is the integer of a float's size.
type floatBits interface{ uint32 | uint64 }

// portable returns the loops in plain Go, which define the results.
func portable() *table {
	var t table
	addInteger[int8](&t, i8)
	addInteger[int16](&t, i16)
	addInteger[int32](&t, i32)
	addInteger[int64](&t, i64)
	addInteger[uint8](&t, u8)
	addInteger[uint16](&t, u16)
	addInteger[uint32](&t, u32)
	addInteger[uint64](&t, u64)
	addFloat[float32, uint32](&t, f32, c64)
	addFloat[float64, uint64](&t, f64, c128)
	for c := range classes {
		t[Replace][c] = func(left, right []byte) { copy(right, left) }
		t[NoOp][c] = func(_, _ []byte) {}
	}
	return &t
}

func addInteger[T integer](t *table, c class) {
	t[Sum][c], t[Prod][c], t[Min][c], t[Max][c] = sum[T], product[T], minimum[T], maximum[T]
	t[Land][c], t[Lor][c], t[Lxor][c] = logicalAnd[T], logicalOr[T], logicalXor[T]
	t[Band][c], t[Bor][c], t[Bxor][c] = bitwiseAnd[T], bitwiseOr[T], bitwiseXor[T]
}

func addFloat[F float, B floatBits](t *table, c, complexClass class) {
	t[Sum][c], t[Prod][c] = floatSum[F, B], floatProduct[F, B]
	t[Min][c], t[Max][c] = floatMinimum[F, B], floatMaximum[F, B]
	t[Sum][complexClass], t[Prod][complexClass] = floatSum[F, B], complexProduct[F, B]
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
