//go:build amd64 || arm64

package op

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Assembly cannot be preempted, so a long array is combined in turns of this size.
const turnBytes = 256 << 10

// A vectorLoop sets dst = left op right for a positive multiple of vectorBytes.
type vectorLoop func(dst, left, right *byte, bytes int)

// Complex sums are sums of floats, and most integer operations are the same with and without a sign.
var vectorLoops = [codes][classes]vectorLoop{
	Sum: {
		i8: sum8, i16: sum16, i32: sum32, i64: sum64, u8: sum8, u16: sum16, u32: sum32, u64: sum64,
		f32: sumFloat32, f64: sumFloat64, c64: sumFloat32, c128: sumFloat64,
	},
	Prod: {i16: product16, i32: product32, u16: product16, u32: product32, f32: productFloat32, f64: productFloat64},
	Min: {
		i8: minInt8, i16: minInt16, i32: minInt32, i64: minInt64, f32: minFloat32,
		u8: minUint8, u16: minUint16, u32: minUint32, u64: minUint64, f64: minFloat64,
	},
	Max: {
		i8: maxInt8, i16: maxInt16, i32: maxInt32, i64: maxInt64, f32: maxFloat32,
		u8: maxUint8, u16: maxUint16, u32: maxUint32, u64: maxUint64, f64: maxFloat64,
	},
	Land: {i8: logicalAnd8, i32: logicalAnd32, u8: logicalAnd8, u32: logicalAnd32},
	Lor:  {i8: logicalOr8, i32: logicalOr32, u8: logicalOr8, u32: logicalOr32},
	Lxor: {i8: logicalXor8, i32: logicalXor32, u8: logicalXor8, u32: logicalXor32},
	Band: {i8: and, i16: and, i32: and, i64: and, u8: and, u16: and, u32: and, u64: and},
	Bor:  {i8: or, i16: or, i32: or, i64: or, u8: or, u16: or, u32: or, u64: or},
	Bxor: {i8: xor, i16: xor, i32: xor, i64: xor, u8: xor, u16: xor, u32: xor, u64: xor},
}

// vectors combines what fills whole vectors, if this processor has a loop for that, and returns how many bytes it was.
func (l Loop) vectors(dst, left, right []byte) (done int) {
	loop := vectorLoops[l.code][l.value]
	for loop != nil && (runtime.GOARCH == "arm64" || cpu.X86.HasAVX2) && len(right)-done >= vectorBytes {
		n := min(len(right)-done, turnBytes) &^ (vectorBytes - 1)
		loop(&dst[done:][:n][0], &left[done:][:n][0], &right[done], n)
		done += n
	}
	return done
}

func sum8(dst, left, right *byte, bytes int)
func sum16(dst, left, right *byte, bytes int)
func sum32(dst, left, right *byte, bytes int)
func sum64(dst, left, right *byte, bytes int)
func product16(dst, left, right *byte, bytes int)
func product32(dst, left, right *byte, bytes int)
func minInt8(dst, left, right *byte, bytes int)
func minInt16(dst, left, right *byte, bytes int)
func minInt32(dst, left, right *byte, bytes int)
func minInt64(dst, left, right *byte, bytes int)
func minUint8(dst, left, right *byte, bytes int)
func minUint16(dst, left, right *byte, bytes int)
func minUint32(dst, left, right *byte, bytes int)
func minUint64(dst, left, right *byte, bytes int)
func maxInt8(dst, left, right *byte, bytes int)
func maxInt16(dst, left, right *byte, bytes int)
func maxInt32(dst, left, right *byte, bytes int)
func maxInt64(dst, left, right *byte, bytes int)
func maxUint8(dst, left, right *byte, bytes int)
func maxUint16(dst, left, right *byte, bytes int)
func maxUint32(dst, left, right *byte, bytes int)
func maxUint64(dst, left, right *byte, bytes int)
func and(dst, left, right *byte, bytes int)
func or(dst, left, right *byte, bytes int)
func xor(dst, left, right *byte, bytes int)
func sumFloat32(dst, left, right *byte, bytes int)
func productFloat32(dst, left, right *byte, bytes int)
func minFloat32(dst, left, right *byte, bytes int)
func maxFloat32(dst, left, right *byte, bytes int)
func sumFloat64(dst, left, right *byte, bytes int)
func productFloat64(dst, left, right *byte, bytes int)
func minFloat64(dst, left, right *byte, bytes int)
func maxFloat64(dst, left, right *byte, bytes int)
func logicalAnd8(dst, left, right *byte, bytes int)
func logicalAnd32(dst, left, right *byte, bytes int)
func logicalOr8(dst, left, right *byte, bytes int)
func logicalOr32(dst, left, right *byte, bytes int)
func logicalXor8(dst, left, right *byte, bytes int)
func logicalXor32(dst, left, right *byte, bytes int)
