#include "textflag.h"

// Each function combines bytes bytes, a positive multiple of 32, with NEON. A step takes the left operand in register l
// and the right in r, and leaves the result in l. V4 to V6 are free; V16 to V18 hold the step's constants.

// Go's assembler lacks most of these instructions. size is 0 to 3 for integers of 8 to 64 bits, 0 or 1 for floats
// of 32 or 64, and 0 for the bitwise ones.
#define NEON(opcode, size, d, n, m) WORD $(opcode | size<<22 | m<<16 | n<<5 | d)
#define ADD_   0x4e208400
#define MUL_   0x4e209c00
#define SMAX_  0x4e206400
#define SMIN_  0x4e206c00
#define UMAX_  0x6e206400
#define UMIN_  0x6e206c00
#define CMGT_  0x4e203400
#define CMHI_  0x6e203400
#define CMTST_ 0x4e208c00
#define FADD_  0x4e20d400
#define FMUL_  0x6e20dc00
#define FCMEQ_ 0x4e20e400
#define FCMGT_ 0x6ea0e400
#define AND_   0x4e201c00
#define BIC_   0x4e601c00
#define ORR_   0x4ea01c00
#define ORN_   0x4ee01c00
#define EOR_   0x6e201c00
#define BIT_   0x6ea01c00
#define BIF_   0x6ee01c00

#define STEPS(step, opcode, size) \
	MOVD   dst+0(FP), R0; \
	MOVD   left+8(FP), R1; \
	MOVD   right+16(FP), R2; \
	MOVD   bytes+24(FP), R3; \
loop: \
	VLD1.P 32(R1), [V0.B16, V1.B16]; \
	VLD1.P 32(R2), [V2.B16, V3.B16]; \
	step(opcode, size, 0, 2); \
	step(opcode, size, 1, 3); \
	VST1.P [V0.B16, V1.B16], 32(R0); \
	SUBS   $32, R3; \
	BNE    loop; \
	RET

#define FILL(value, register) MOVD $value, R4; VDUP R4, register.D2

#define PLAIN(opcode, size, l, r) NEON(opcode, size, l, l, r)

#define LESSER(compare, size, l, r)  NEON(compare, size, 4, l, r); NEON(BIT_, 0, l, r, 4)
#define GREATER(compare, size, l, r) NEON(compare, size, 4, l, r); NEON(BIF_, 0, l, r, 4)

// V16 has a one in each lane.
#define LOGICAL(opcode, size, l, r) \
	NEON(CMTST_, size, l, l, l); \
	NEON(CMTST_, size, r, r, r); \
	NEON(opcode, 0, l, l, r); \
	NEON(AND_, 0, l, l, 16)

// The processor would pick another NaN than pickNaN does. V16 has the bit that makes one quiet, and V17 the default NaN.
#define ARITHMETIC(opcode, size, l, r) \
	NEON(opcode, size, 4, l, r); \
	NEON(FCMEQ_, size, 5, r, r); \
	NEON(BIT_, 0, r, 17, 5); \
	NEON(FCMEQ_, size, 5, l, l); \
	NEON(BIT_, 0, l, r, 5); \
	NEON(ORR_, 0, l, l, 16); \
	NEON(FCMEQ_, size, 5, 4, 4); \
	NEON(BIT_, 0, l, 4, 5)
#define NANS32 FILL(0x0040000000400000, V16); FILL(0xffc00000ffc00000, V17)
#define NANS64 FILL(0x0008000000000000, V16); FILL(0xfff8000000000000, V17)

// Operands that are equal or unordered have their bits merged, as in floatMinimum.
#define FLOAT_MIN(compare, size, l, r) \
	NEON(compare, size, 4, l, r); \
	NEON(compare, size, 5, r, l); \
	NEON(BIC_, 0, l, l, 4); \
	NEON(BIC_, 0, r, r, 5); \
	NEON(ORR_, 0, l, l, r)

// A maximum is negative only if both operands are. V18 has the sign bits.
#define FLOAT_MAX(compare, size, l, r) \
	NEON(AND_, 0, 6, l, r); \
	NEON(ORN_, 0, 6, 6, 18); \
	NEON(compare, size, 4, r, l); \
	NEON(compare, size, 5, l, r); \
	NEON(BIC_, 0, l, l, 4); \
	NEON(BIC_, 0, r, r, 5); \
	NEON(ORR_, 0, l, l, r); \
	NEON(AND_, 0, l, l, 6)

TEXT ·sum8(SB), NOSPLIT, $0-32
	STEPS(PLAIN, ADD_, 0)

TEXT ·sum16(SB), NOSPLIT, $0-32
	STEPS(PLAIN, ADD_, 1)

TEXT ·sum32(SB), NOSPLIT, $0-32
	STEPS(PLAIN, ADD_, 2)

TEXT ·sum64(SB), NOSPLIT, $0-32
	STEPS(PLAIN, ADD_, 3)

TEXT ·product16(SB), NOSPLIT, $0-32
	STEPS(PLAIN, MUL_, 1)

TEXT ·product32(SB), NOSPLIT, $0-32
	STEPS(PLAIN, MUL_, 2)

TEXT ·minInt8(SB), NOSPLIT, $0-32
	STEPS(PLAIN, SMIN_, 0)

TEXT ·minInt16(SB), NOSPLIT, $0-32
	STEPS(PLAIN, SMIN_, 1)

TEXT ·minInt32(SB), NOSPLIT, $0-32
	STEPS(PLAIN, SMIN_, 2)

TEXT ·minInt64(SB), NOSPLIT, $0-32
	STEPS(LESSER, CMGT_, 3)

TEXT ·minUint8(SB), NOSPLIT, $0-32
	STEPS(PLAIN, UMIN_, 0)

TEXT ·minUint16(SB), NOSPLIT, $0-32
	STEPS(PLAIN, UMIN_, 1)

TEXT ·minUint32(SB), NOSPLIT, $0-32
	STEPS(PLAIN, UMIN_, 2)

TEXT ·minUint64(SB), NOSPLIT, $0-32
	STEPS(LESSER, CMHI_, 3)

TEXT ·maxInt8(SB), NOSPLIT, $0-32
	STEPS(PLAIN, SMAX_, 0)

TEXT ·maxInt16(SB), NOSPLIT, $0-32
	STEPS(PLAIN, SMAX_, 1)

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	STEPS(PLAIN, SMAX_, 2)

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	STEPS(GREATER, CMGT_, 3)

TEXT ·maxUint8(SB), NOSPLIT, $0-32
	STEPS(PLAIN, UMAX_, 0)

TEXT ·maxUint16(SB), NOSPLIT, $0-32
	STEPS(PLAIN, UMAX_, 1)

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	STEPS(PLAIN, UMAX_, 2)

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	STEPS(GREATER, CMHI_, 3)

TEXT ·and(SB), NOSPLIT, $0-32
	STEPS(PLAIN, AND_, 0)

TEXT ·or(SB), NOSPLIT, $0-32
	STEPS(PLAIN, ORR_, 0)

TEXT ·xor(SB), NOSPLIT, $0-32
	STEPS(PLAIN, EOR_, 0)

TEXT ·sumFloat32(SB), NOSPLIT, $0-32
	NANS32
	STEPS(ARITHMETIC, FADD_, 0)

TEXT ·productFloat32(SB), NOSPLIT, $0-32
	NANS32
	STEPS(ARITHMETIC, FMUL_, 0)

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	STEPS(FLOAT_MIN, FCMGT_, 0)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	FILL(0x8000000080000000, V18)
	STEPS(FLOAT_MAX, FCMGT_, 0)

TEXT ·sumFloat64(SB), NOSPLIT, $0-32
	NANS64
	STEPS(ARITHMETIC, FADD_, 1)

TEXT ·productFloat64(SB), NOSPLIT, $0-32
	NANS64
	STEPS(ARITHMETIC, FMUL_, 1)

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	STEPS(FLOAT_MIN, FCMGT_, 1)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	FILL(0x8000000000000000, V18)
	STEPS(FLOAT_MAX, FCMGT_, 1)

TEXT ·logicalAnd8(SB), NOSPLIT, $0-32
	FILL(0x0101010101010101, V16)
	STEPS(LOGICAL, AND_, 0)

TEXT ·logicalAnd32(SB), NOSPLIT, $0-32
	FILL(0x0000000100000001, V16)
	STEPS(LOGICAL, AND_, 2)

TEXT ·logicalOr8(SB), NOSPLIT, $0-32
	FILL(0x0101010101010101, V16)
	STEPS(LOGICAL, ORR_, 0)

TEXT ·logicalOr32(SB), NOSPLIT, $0-32
	FILL(0x0000000100000001, V16)
	STEPS(LOGICAL, ORR_, 2)

TEXT ·logicalXor8(SB), NOSPLIT, $0-32
	FILL(0x0101010101010101, V16)
	STEPS(LOGICAL, EOR_, 0)

TEXT ·logicalXor32(SB), NOSPLIT, $0-32
	FILL(0x0000000100000001, V16)
	STEPS(LOGICAL, EOR_, 2)
