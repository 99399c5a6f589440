package compound

import (
	"slices"
	"testing"
)

func TestAChannelInUseIsPassedOverOnTheNextLap(t *testing.T) {
	var c TagRanges
	take := func() int {
		tagRange, err := c.take()
		if err != nil {
			t.Fatal(err)
		}
		return tagRange
	}
	kept, freed := take(), take()
	c.release(freed)
	c.last = tagRanges - 1
	if got := []int{take(), take()}; slices.Contains(got, kept) || !slices.Contains(got, freed) {
		t.Errorf("channel %d is in use and %d is free, but the next lap gave %v", kept, freed, got)
	}
}
