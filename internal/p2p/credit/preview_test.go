package credit

import (
	"math/rand/v2"
	"testing"
)

// newModelWithPreviews gives windows of one message, and leaves room for two more in each pool.
func newModelWithPreviews(p program, room int) *model {
	m := newModel(p, EnvelopeCost, room)
	m.budget += 2 * EnvelopeCost
	for _, f := range m.flows {
		f.unlent += 2 * EnvelopeCost
	}
	return m
}

// Each program begins with two receives of neighbours, in either direction, and goes on at random.
func TestEveryInterleavingWithPreviews(t *testing.T) {
	taken, count := 0, *programs*2
	if testing.Short() {
		count /= 4
	}
	for seed := range uint64(count) {
		r := rand.New(rand.NewPCG(seed, 1))
		pick := func(values ...int32) int32 { return values[r.IntN(len(values))] }
		sends := []op{{send, 2, 9}, {send, 2, pick(1, 1, 2)}, {send, 2, 2}, {send, 2, 3}, {send, 2, 4}}
		receives := []op{{claim, 0, 4}, {receive, 0, 3}}
		if r.IntN(3) == 0 {
			sends[1], sends[2], sends[3], sends[4] = sends[4], sends[3], sends[2], sends[1]
		}
		if r.IntN(3) == 0 {
			sends = append(sends, op{cancel, 1 + r.Int32N(4), 0})
		}
		for range 2 {
			receives = append(receives, op{verb(pick(1, 1, 1, 2, 3, int32(trim))), pick(0, 0, anything), pick(2, 2, 1, 9, anything)})
		}
		m := newModelWithPreviews(program{sends, nil, receives}, []int{1, 99, 99}[r.IntN(3)])
		if _, err := m.check(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		taken += m.previewsTaken
	}
	if taken == 0 {
		t.Error("no preview was ever taken")
	}
}
