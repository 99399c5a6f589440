package cycle

import (
	"encoding/binary"
	"slices"
)

// Encode writes the report's lists as runs of ranks, in at most limit bytes. Those that do not fit are left out,
// which can hide a cycle but never make one up.
func (r Report) Encode(limit int) []byte {
	b := appendRuns(nil, r.Needs)
	if len(b) > limit {
		b = appendRuns(nil, nil)
	}
	for _, call := range r.Calls {
		if longer := appendRuns(b, call); len(longer) <= limit {
			b = longer
		}
	}
	return b
}

func appendRuns(b []byte, list []int32) []byte {
	ranks := slices.Compact(slices.Sorted(slices.Values(list)))
	for next := int32(0); len(ranks) > 0; {
		run := 1
		for run < len(ranks) && ranks[run] == ranks[0]+int32(run) {
			run++
		}
		b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(run)), uint64(ranks[0]-next))
		next, ranks = ranks[0]+int32(run), ranks[run:]
	}
	return append(b, 0)
}

// Decode is the inverse of Encode for a job of the given size. It stops at anything malformed.
func Decode(b []byte, size int) Report {
	lists := decodeLists(b, size)
	if len(lists) == 0 {
		return Report{}
	}
	return Report{Needs: lists[0], Calls: lists[1:]}
}

func decodeLists(b []byte, size int) (lists [][]int32) {
	var list []int32
	for next := uint64(0); ; {
		run, n := binary.Uvarint(b)
		if n <= 0 {
			return lists
		}
		if b = b[n:]; run == 0 {
			lists, list, next = append(lists, list), nil, 0
			continue
		}
		gap, n := binary.Uvarint(b)
		if n <= 0 || max(gap, run) > uint64(size) || next+gap+run > uint64(size) {
			return lists
		}
		for b, next = b[n:], next+gap; run > 0; next, run = next+1, run-1 {
			list = append(list, int32(next))
		}
	}
}
