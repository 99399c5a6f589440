package compound

import (
	"slices"
	"testing"
)

func TestAChannelInUseIsPassedOverOnTheNextLap(t *testing.T) {
	var c Channels
	take := func() int {
		channel, err := c.take()
		if err != nil {
			t.Fatal(err)
		}
		return channel
	}
	kept, freed := take(), take()
	c.release(freed)
	c.last = channels - 1
	if got := []int{take(), take()}; slices.Contains(got, kept) || !slices.Contains(got, freed) {
		t.Errorf("channel %d is in use and %d is free, but the next lap gave %v", kept, freed, got)
	}
}
