#include "textflag.h"

TEXT ·prefetchForWrite(SB), NOSPLIT, $0-8
	MOVD s+0(FP), R0
	PRFM (R0), PSTL1KEEP
	RET

TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVD s+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

TEXT ·prefetchLines(SB), NOSPLIT, $0-16
	MOVD first+0(FP), R0
	MOVD n+8(FP), R1

loop:
	PRFM (R0), PSTL1KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  loop
	RET

TEXT ·prefetchToRead(SB), NOSPLIT, $0-16
	MOVD first+0(FP), R0
	MOVD n+8(FP), R1

loop:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  loop
	RET
