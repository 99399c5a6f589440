#include "textflag.h"
#include "go_asm.h"

GLOBL ·trampoline(SB), NOPTR|RODATA, $8
DATA ·trampoline(SB)/8, $callFrame<>(SB)

// callFrame is a C function of a *frame. With the saved BP, its 32 bytes keep the stack aligned to 16.
TEXT callFrame<>(SB), NOSPLIT, $32
	MOVQ DI, 24(SP)
	MOVQ DI, R11
	MOVQ frame_arguments+48(R11), AX
	MOVQ AX, 0(SP)
	MOVQ frame_arguments+56(R11), AX
	MOVQ AX, 8(SP)
	MOVQ frame_arguments+64(R11), AX
	MOVQ AX, 16(SP)
	MOVQ frame_arguments+0(R11), DI
	MOVQ frame_arguments+8(R11), SI
	MOVQ frame_arguments+16(R11), DX
	MOVQ frame_arguments+24(R11), CX
	MOVQ frame_arguments+32(R11), R8
	MOVQ frame_arguments+40(R11), R9
	MOVQ frame_function(R11), R11
	XORL AX, AX
	CALL R11
	MOVQ 24(SP), DI
	MOVQ AX, frame_result(DI)
	RET
