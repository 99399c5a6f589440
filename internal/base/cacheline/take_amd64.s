//go:build !race

#include "textflag.h"

// func isAMD() bool
TEXT ·isAMD(SB), NOSPLIT, $0-1
	XORL  AX, AX
	CPUID
	CMPL  CX, $0x444d4163 // "cAMD", the end of AuthenticAMD
	SETEQ ret+0(FP)
	RET

// func takeLines(dst, src *byte, n int)
TEXT ·takeLines(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	SUBQ $64, CX
	XORL AX, AX

loop:
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU 32(SI)(AX*1), Y1
	VMOVDQU Y0, (DI)(AX*1)
	VMOVDQU Y1, 32(DI)(AX*1)
	VMOVD   X0, (SI)(AX*1)
	ADDQ    $64, AX
	CMPQ    AX, CX
	JLT     loop

	// The last 64 bytes may overlap those before.
	VMOVDQU (SI)(CX*1), Y0
	VMOVDQU 32(SI)(CX*1), Y1
	MOVB    63(SI)(CX*1), AX
	VMOVDQU Y0, (DI)(CX*1)
	VMOVDQU Y1, 32(DI)(CX*1)
	MOVB    AX, 63(SI)(CX*1)
	VZEROUPPER
	RET

// func moveLines(dst, src *byte, n int)
TEXT ·moveLines(SB), NOSPLIT, $0-24
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	SUBQ $128, CX

	// The loop starts at the first line of dst. The bytes before and after it are copied with some overlap.
	VMOVDQU (SI), Y0
	VMOVDQU 32(SI), Y1
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, 32(DI)
	MOVQ    DI, AX
	NEGQ    AX
	ANDQ    $63, AX

loop:
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU 32(SI)(AX*1), Y1
	VMOVDQU 64(SI)(AX*1), Y2
	VMOVDQU 96(SI)(AX*1), Y3
	VMOVDQA Y0, (DI)(AX*1)
	VMOVDQA Y1, 32(DI)(AX*1)
	VMOVDQA Y2, 64(DI)(AX*1)
	VMOVDQA Y3, 96(DI)(AX*1)
	ADDQ    $128, AX
	CMPQ    AX, CX
	JLT     loop

	VMOVDQU (SI)(CX*1), Y0
	VMOVDQU 32(SI)(CX*1), Y1
	VMOVDQU 64(SI)(CX*1), Y2
	VMOVDQU 96(SI)(CX*1), Y3
	VMOVDQU Y0, (DI)(CX*1)
	VMOVDQU Y1, 32(DI)(CX*1)
	VMOVDQU Y2, 64(DI)(CX*1)
	VMOVDQU Y3, 96(DI)(CX*1)
	VZEROUPPER
	RET

// func ownLines(src *byte, n int)
TEXT ·ownLines(SB), NOSPLIT, $0-16
	MOVQ src+0(FP), SI
	MOVQ n+8(FP), CX

loop:
	MOVBLZX (SI), AX
	MOVB    AX, (SI)
	ADDQ    $64, SI
	SUBQ    $64, CX
	JGT     loop
	RET

// func streamLines(dst, src *byte, n int, own bool)
TEXT ·streamLines(SB), NOSPLIT, $0-25
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ n+16(FP), CX
	MOVB own+24(FP), DX

loop:
	VMOVDQU  (SI), Y0
	VMOVDQU  32(SI), Y1
	VMOVNTDQ Y0, (DI)
	VMOVNTDQ Y1, 32(DI)
	TESTB    DX, DX
	JZ       next
	VMOVD    X0, (SI)

next:
	ADDQ $64, SI
	ADDQ $64, DI
	SUBQ $64, CX
	JNZ  loop

	// These stores are not ordered with later ones until a fence.
	SFENCE
	VZEROUPPER
	RET
