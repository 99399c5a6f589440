package coll

import "testing"

func TestPairwiseTurnsCoverAllAndLeaveTheirHost(t *testing.T) {
	for turns := 1; turns <= 1000; turns++ {
		stride, met := strideOf(turns), map[int]bool{}
		for turn := range turns {
			met[turn*stride%turns] = true
		}
		if groupsSpanHosts := min(stride, turns-stride); len(met) != turns || turns >= 16 && groupsSpanHosts < turns/4 {
			t.Errorf("a stride of %d meets %d of %d turns", stride, len(met), turns)
		}
	}
}
