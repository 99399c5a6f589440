package op

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-mpi/sluice/internal/datatype"
	"github.com/sluice-mpi/sluice/internal/testing/directsafe"
)

var edges = map[int][]uint64{
	1: {0, 0, 1, 0x7f, 0x80, 0xff},
	2: {0, 0, 1, 0x100, 0x7fff, 0x8000, 0xffff},
	4: {0, 0, 1, 1 << 31, 1<<31 - 1, 1<<32 - 1, 0x7f800000, 0xff800000, 0x7fc00001, 0xffc00002, 0x7f800004, 0x3f800000},
	8: {0, 0, 1, 1 << 63, 1<<63 - 1, 1<<64 - 1, 0x7ff << 52, 0xfff << 52, 0x7ff8<<48 | 1, 0xfff8<<48 | 2, 0x7ff<<52 | 4, 0x3ff << 52},
}

// operand is rich in zeros of both signs, infinities, NaNs of several payloads and the ends of the integers.
func operand(random *rand.Rand, scalar datatype.Scalar, count int) []byte {
	size := scalar.Size
	if scalar.Kind == datatype.Complex {
		size /= 2
	}
	var b []byte
	for len(b) < count*scalar.Size {
		n := random.Uint64()
		if random.IntN(3) > 0 {
			n = edges[size][random.IntN(len(edges[size]))]
		}
		b = binary.LittleEndian.AppendUint64(b, n)[:len(b)+size]
	}
	return b
}

func TestVectorLoopsGiveThePortableBits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for scalar := range scalarClasses {
		for code := range codes {
			loop := For(code, scalar)
			if loop.Exists() != Allowed(code, scalar.Kind) {
				t.Fatalf("operation %d on %v: allowed and implemented differ", code, scalar)
			}
			if !loop.Exists() || code >= Replace {
				continue
			}
			left, right := operand(random, scalar, 4000), operand(random, scalar, 4000)
			check := func(offset, size int) {
				const guard = 64
				got := slices.Concat(make([]byte, offset), right[:size], bytes.Repeat([]byte{7}, guard))
				want, shifted := slices.Clone(got), slices.Concat(make([]byte, offset/2), left[:size])[offset/2:]
				loop.Run(shifted, got[offset:][:size])
				loop.portable(left[:size], want[offset:][:size])
				if !bytes.Equal(got, want) || !bytes.Equal(shifted, left[:size]) {
					t.Fatalf("operation %d on %d bytes of %v at offset %d differs", code, size, scalar, offset)
				}
				third := got[offset:][:size]
				for i, left := range [][]byte{shifted, third} {
					clear(third)
					copy(third[:i*size], shifted)
					if loop.RunInto(third, left, right[:size]) && !bytes.Equal(got, want) {
						t.Fatalf("operation %d on %d bytes of %v differs when it has a third operand", code, size, scalar)
					}
				}
			}
			for size := 0; size <= 300; size += scalar.Size {
				check(random.IntN(64), size)
			}
			for offset := range 64 {
				check(offset, 176)
			}
			check(0, len(right))
		}
	}
}

func TestLoopsWorkInADirectCall(t *testing.T) { directsafe.Check(t, `/op\.Loop\.Run$`) }

func TestLongArrays(t *testing.T) {
	left, right := make([]int32, 200_003), make([]int32, 200_003)
	for i := range left {
		left[i], right[i] = int32(i), 1
	}
	Apply(Sum, left, right)
	for i, got := range right {
		if got != int32(i+1) {
			t.Fatalf("element %d is %d", i, got)
		}
	}
}

// agree compares an operation with a Go expression. Printing tells zeros apart, and takes all NaNs as one.
func agree[T any](t *testing.T, scalar datatype.Scalar, code Code, want func(a, b T) T) {
	t.Helper()
	random := rand.New(rand.NewPCG(3, 4))
	left, right := elementsOf[T](operand(random, scalar, 301), operand(random, scalar, 301))
	got := slices.Clone(right)
	Apply(code, left, got)
	for i := range got {
		if want := want(left[i], right[i]); fmt.Sprint(got[i]) != fmt.Sprint(want) {
			t.Fatalf("operation %d on %T %v and %v gave %v, want %v", code, want, left[i], right[i], got[i], want)
		}
	}
}

func agreeOrdered[T integer | float](t *testing.T, scalar datatype.Scalar) {
	agree(t, scalar, Sum, func(a, b T) T { return a + b })
	agree(t, scalar, Prod, func(a, b T) T { return a * b })
	agree(t, scalar, Min, func(a, b T) T { return min(a, b) })
	agree(t, scalar, Max, func(a, b T) T { return max(a, b) })
	agree(t, scalar, Replace, func(a, _ T) T { return a })
	agree(t, scalar, NoOp, func(_, b T) T { return b })
}

func agreeInteger[T integer](t *testing.T, size int) {
	scalar, number := datatype.Scalar{Kind: datatype.Signed, Size: size}, map[bool]T{true: 1}
	agreeOrdered[T](t, scalar)
	agree(t, scalar, Band, func(a, b T) T { return a & b })
	agree(t, scalar, Bor, func(a, b T) T { return a | b })
	agree(t, scalar, Bxor, func(a, b T) T { return a ^ b })
	agree(t, scalar, Land, func(a, b T) T { return number[a != 0 && b != 0] })
	agree(t, scalar, Lor, func(a, b T) T { return number[a != 0 || b != 0] })
	agree(t, scalar, Lxor, func(a, b T) T { return number[(a != 0) != (b != 0)] })
}

func TestResultsAreGos(t *testing.T) {
	agreeInteger[int8](t, 1)
	agreeInteger[uint8](t, 1)
	agreeInteger[int16](t, 2)
	agreeInteger[uint16](t, 2)
	agreeInteger[int32](t, 4)
	agreeInteger[uint32](t, 4)
	agreeInteger[int64](t, 8)
	agreeInteger[uint64](t, 8)
	agreeOrdered[float32](t, datatype.Scalar{Kind: datatype.Float, Size: 4})
	agreeOrdered[float64](t, datatype.Scalar{Kind: datatype.Float, Size: 8})
	agree(t, datatype.Scalar{Kind: datatype.Complex, Size: 8}, Sum, func(a, b complex64) complex64 { return a + b })
	agree(t, datatype.Scalar{Kind: datatype.Complex, Size: 8}, Prod, func(a, b complex64) complex64 { return a * b })
	agree(t, datatype.Scalar{Kind: datatype.Complex, Size: 16}, Sum, func(a, b complex128) complex128 { return a + b })
	right := []complex128{3 + 4i}
	if Apply(Prod, []complex128{1 + 2i}, right); right[0] != -5+10i {
		t.Errorf("the product is %v", right[0])
	}
}

func TestLocations(t *testing.T) {
	nan := math.NaN()
	left := []Pair[float64]{{1, 9}, {2, 0}, {5, 3}, {5, 4}, {nan, 8}, {0, 1}, {nan, 1}}
	right := []Pair[float64]{{2, 0}, {1, 9}, {5, 4}, {5, 3}, {0, 1}, {nan, 8}, {nan, 2}}
	for code, want := range map[Code]string{
		MinLoc: "[{1 9} {1 9} {5 3} {5 3} {NaN 8} {NaN 8} {NaN 1}]",
		MaxLoc: "[{2 0} {2 0} {5 3} {5 3} {NaN 8} {NaN 8} {NaN 1}]",
	} {
		// These indexes are small, so their low halves will do for C's ints.
		typed, raw := slices.Clone(right), slices.Clone(right)
		ApplyLocation(code, left, typed)
		ForPairs(code, PairFormat{datatype.Scalar{Kind: datatype.Float, Size: 8}, cInt, 8, 16}).Run(bytesOf(left), bytesOf(raw))
		if fmt.Sprint(typed) != want || fmt.Sprint(raw) != want {
			t.Errorf("operation %d gave %v and %v, want %s", code, typed, raw, want)
		}
	}
}

var cInt = datatype.Scalar{Kind: datatype.Signed, Size: 4}

func TestPairsKeepTheirPadding(t *testing.T) {
	kernel := ForPairs(MaxLoc, PairFormat{datatype.Scalar{Kind: datatype.Signed, Size: 2}, cInt, 4, 8}).Run
	right := []int16{1, 7, 1, 1}
	if kernel(bytesOf([]int16{2, 0, 3, 4}), bytesOf(right)); !slices.Equal(right, []int16{2, 7, 3, 4}) {
		t.Errorf("got %v", right)
	}
}

func BenchmarkSum(b *testing.B) {
	for _, count := range []int{1, 1 << 10, 1 << 17} {
		for name, kernel := range map[string]Kernel{"portable": Loop{code: Sum, value: f64}.portable, "best": Loop{code: Sum, value: f64}.Run} {
			b.Run(fmt.Sprint(count, " doubles/", name), func(b *testing.B) {
				left, right := bytesOf(slices.Repeat([]float64{1}, count)), make([]byte, 8*count)
				b.SetBytes(int64(len(right)))
				for b.Loop() {
					kernel(left, right)
				}
			})
		}
	}
}
