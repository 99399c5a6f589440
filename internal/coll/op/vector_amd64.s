#include "textflag.h"

// Each function combines bytes bytes, a positive multiple of 32, with AVX2. A step takes the left operand in
// Y0 and the right in Y1, and leaves the result in Y0. Y2 and Y3 are free; Y13 holds the top bit of each
// quadword, Y14 all ones and Y15 zeros. The left operand comes first, so it is the NaN that survives.

#define ONE(step, at) \
	VMOVDQU at(SI), Y0; \
	VMOVDQU at(DI), Y1; \
	step; \
	VMOVDQU Y0, at(DX)

#define STEPS(step) \
	MOVQ     dst+0(FP), DX; \
	MOVQ     left+8(FP), SI; \
	MOVQ     right+16(FP), DI; \
	MOVQ     bytes+24(FP), CX; \
	VPXOR    Y15, Y15, Y15; \
	VPCMPEQD Y14, Y14, Y14; \
	VPSLLQ   $63, Y14, Y13; \
	JMP      test; \
four: \
	ONE(step, 0); \
	ONE(step, 32); \
	ONE(step, 64); \
	ONE(step, 96); \
	ADDQ     $128, SI; \
	ADDQ     $128, DI; \
	ADDQ     $128, DX; \
test: \
	SUBQ     $128, CX; \
	JGE      four; \
	ADDQ     $128, CX; \
	JZ       done; \
one: \
	ONE(step, 0); \
	ADDQ     $32, SI; \
	ADDQ     $32, DI; \
	ADDQ     $32, DX; \
	SUBQ     $32, CX; \
	JNZ      one; \
done: \
	VZEROUPPER; \
	RET

#define PLAIN(instruction) instruction Y1, Y0, Y0

// AVX2 compares quadwords only as signed. Y2 becomes the lanes where left is greater.
#define GREATER_INT64  VPCMPGTQ Y1, Y0, Y2
#define GREATER_UINT64 VPXOR Y13, Y0, Y2; VPXOR Y13, Y1, Y3; VPCMPGTQ Y3, Y2, Y2
#define MIN_INT64      GREATER_INT64; VPBLENDVB Y2, Y1, Y0, Y0
#define MAX_INT64      GREATER_INT64; VPBLENDVB Y2, Y0, Y1, Y0
#define MIN_UINT64     GREATER_UINT64; VPBLENDVB Y2, Y1, Y0, Y0
#define MAX_UINT64     GREATER_UINT64; VPBLENDVB Y2, Y0, Y1, Y0

// VMIN and VMAX return their second operand when the two are equal or unordered, so both orders are merged.
#define BOTH_WAYS(instruction) instruction Y1, Y0, Y2; instruction Y0, Y1, Y3; VPOR Y2, Y3, Y0
#define CLEAR_MIXED_SIGN(down, up, bits) VPXOR Y2, Y3, Y2; down bits, Y2, Y2; up bits, Y2, Y2; VPXOR Y2, Y0, Y0
#define MIN_FLOAT32 BOTH_WAYS(VMINPS)
#define MIN_FLOAT64 BOTH_WAYS(VMINPD)
#define MAX_FLOAT32 BOTH_WAYS(VMAXPS); CLEAR_MIXED_SIGN(VPSRLD, VPSLLD, $31)
#define MAX_FLOAT64 BOTH_WAYS(VMAXPD); CLEAR_MIXED_SIGN(VPSRLQ, VPSLLQ, $63)

// Each operand becomes -1 where it is false. Subtracting -1 from the merged mask gives 0 or 1.
#define FALSES(equal) equal Y15, Y0, Y0; equal Y15, Y1, Y1
#define AND8  FALSES(VPCMPEQB); VPOR Y1, Y0, Y0; VPSUBB Y14, Y0, Y0
#define AND32 FALSES(VPCMPEQD); VPOR Y1, Y0, Y0; VPSUBD Y14, Y0, Y0
#define OR8   FALSES(VPCMPEQB); VPAND Y1, Y0, Y0; VPSUBB Y14, Y0, Y0
#define OR32  FALSES(VPCMPEQD); VPAND Y1, Y0, Y0; VPSUBD Y14, Y0, Y0
#define XOR8  FALSES(VPCMPEQB); VPCMPEQB Y1, Y0, Y0; VPSUBB Y14, Y0, Y0
#define XOR32 FALSES(VPCMPEQD); VPCMPEQD Y1, Y0, Y0; VPSUBD Y14, Y0, Y0

TEXT ·sum8(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPADDB))

TEXT ·sum16(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPADDW))

TEXT ·sum32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPADDD))

TEXT ·sum64(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPADDQ))

TEXT ·product16(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMULLW))

TEXT ·product32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMULLD))

TEXT ·minInt8(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMINSB))

TEXT ·minInt16(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMINSW))

TEXT ·minInt32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMINSD))

TEXT ·minInt64(SB), NOSPLIT, $0-32
	STEPS(MIN_INT64)

TEXT ·minUint8(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMINUB))

TEXT ·minUint16(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMINUW))

TEXT ·minUint32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMINUD))

TEXT ·minUint64(SB), NOSPLIT, $0-32
	STEPS(MIN_UINT64)

TEXT ·maxInt8(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMAXSB))

TEXT ·maxInt16(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMAXSW))

TEXT ·maxInt32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMAXSD))

TEXT ·maxInt64(SB), NOSPLIT, $0-32
	STEPS(MAX_INT64)

TEXT ·maxUint8(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMAXUB))

TEXT ·maxUint16(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMAXUW))

TEXT ·maxUint32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPMAXUD))

TEXT ·maxUint64(SB), NOSPLIT, $0-32
	STEPS(MAX_UINT64)

TEXT ·and(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPAND))

TEXT ·or(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPOR))

TEXT ·xor(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VPXOR))

TEXT ·sumFloat32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VADDPS))

TEXT ·productFloat32(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VMULPS))

TEXT ·minFloat32(SB), NOSPLIT, $0-32
	STEPS(MIN_FLOAT32)

TEXT ·maxFloat32(SB), NOSPLIT, $0-32
	STEPS(MAX_FLOAT32)

TEXT ·sumFloat64(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VADDPD))

TEXT ·productFloat64(SB), NOSPLIT, $0-32
	STEPS(PLAIN(VMULPD))

TEXT ·minFloat64(SB), NOSPLIT, $0-32
	STEPS(MIN_FLOAT64)

TEXT ·maxFloat64(SB), NOSPLIT, $0-32
	STEPS(MAX_FLOAT64)

TEXT ·logicalAnd8(SB), NOSPLIT, $0-32
	STEPS(AND8)

TEXT ·logicalAnd32(SB), NOSPLIT, $0-32
	STEPS(AND32)

TEXT ·logicalOr8(SB), NOSPLIT, $0-32
	STEPS(OR8)

TEXT ·logicalOr32(SB), NOSPLIT, $0-32
	STEPS(OR32)

TEXT ·logicalXor8(SB), NOSPLIT, $0-32
	STEPS(XOR8)

TEXT ·logicalXor32(SB), NOSPLIT, $0-32
	STEPS(XOR32)
