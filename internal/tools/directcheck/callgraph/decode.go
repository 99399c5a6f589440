package callgraph

import (
	"bytes"
	"debug/elf"

	"golang.org/x/arch/arm64/arm64asm"
	"golang.org/x/arch/x86/x86asm"
)

// A branch is an instruction that may leave its function. The jump of a switch through its table does not.
type branch struct {
	kind       branchKind
	at, target uint64
}

type branchKind int

const (
	jump branchKind = iota
	call
	indirect
	unreadable
)

var decoders = map[elf.Machine]func(code []byte, at uint64) []branch{elf.EM_X86_64: branchesAMD64, elf.EM_AARCH64: branchesARM64}

// Package x86asm takes this instruction for a longer one.
var vzeroupper = []byte{0xc5, 0xf8, 0x77}

func branchesAMD64(code []byte, at uint64) (found []branch) {
	for len(code) > 0 {
		if rest, ok := bytes.CutPrefix(code, vzeroupper); ok {
			code, at = rest, at+uint64(len(vzeroupper))
			continue
		}
		inst, err := x86asm.Decode(code, 64)
		if err != nil || inst.Op == 0 {
			return append(found, branch{kind: unreadable, at: at}) // where the next one starts is unknown
		}
		next := at + uint64(inst.Len)
		distance, relative := inst.Args[0].(x86asm.Rel)
		memory, _ := inst.Args[0].(x86asm.Mem)
		switch {
		case relative && inst.Op == x86asm.CALL:
			found = append(found, branch{call, at, next + uint64(distance)})
		case relative:
			found = append(found, branch{jump, at, next + uint64(distance)})
		case inst.Op == x86asm.CALL, inst.Op == x86asm.JMP && (memory.Index == 0 || memory.Scale != 8):
			found = append(found, branch{kind: indirect, at: at})
		}
		code, at = code[inst.Len:], next
	}
	return found
}

func branchesARM64(code []byte, at uint64) (found []branch) {
	var previous arm64asm.Inst
	for ; len(code) >= 4; code, at = code[4:], at+4 {
		inst, _ := arm64asm.Decode(code) // it lacks some newer instructions, but no branch that Go can assemble
		switch inst.Op {
		case arm64asm.BL:
			found = append(found, branch{call, at, at + distance(inst)})
		case arm64asm.B, arm64asm.CBZ, arm64asm.CBNZ, arm64asm.TBZ, arm64asm.TBNZ:
			found = append(found, branch{jump, at, at + distance(inst)})
		case arm64asm.BLR, arm64asm.BR:
			entry, _ := previous.Args[1].(arm64asm.MemExtend)
			fromTable := previous.Op == arm64asm.LDR && previous.Args[0] == inst.Args[0] && entry.Amount == 3
			if inst.Op == arm64asm.BLR || !fromTable {
				found = append(found, branch{kind: indirect, at: at})
			}
		default:
		}
		previous = inst
	}
	return found
}

func distance(inst arm64asm.Inst) uint64 {
	for _, argument := range inst.Args {
		if d, ok := argument.(arm64asm.PCRel); ok {
			return uint64(d)
		}
	}
	return 0
}
