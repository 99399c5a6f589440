//go:build !race

#include "textflag.h"

// func swapLines(dst, shared, src *byte, n int)
TEXT ·swapLines(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ shared+8(FP), DX
	MOVQ src+16(FP), SI
	MOVQ n+24(FP), CX
	XORL AX, AX

loop:
	VMOVDQU (DX)(AX*1), Y0
	VMOVDQU 32(DX)(AX*1), Y1
	VMOVDQU (SI)(AX*1), Y2
	VMOVDQU 32(SI)(AX*1), Y3
	VMOVDQU Y0, (DI)(AX*1)
	VMOVDQU Y1, 32(DI)(AX*1)
	VMOVDQU Y2, (DX)(AX*1)
	VMOVDQU Y3, 32(DX)(AX*1)
	ADDQ    $64, AX
	CMPQ    AX, CX
	JLT     loop
	VZEROUPPER
	RET
