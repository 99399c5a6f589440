#include "textflag.h"

TEXT ·currentG(SB), NOSPLIT, $0-8
	MOVD g, ret+0(FP)
	RET

// Go saves the frame pointer just below the stack pointer, where C would overwrite it. C preserves g.
TEXT ·callC(SB), NOSPLIT, $0-24
	MOVD function+0(FP), R2
	MOVD a+8(FP), R0
	MOVD b+16(FP), R1
	SUB  $16, RSP
	CALL (R2)
	ADD  $16, RSP
	RET
