package info

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func pairs(h *Hints) []string {
	var all []string
	for i := range h.Len() {
		key, _ := h.Key(i)
		value, _ := h.Get(key)
		all = append(all, key+"="+value)
	}
	return all
}

func TestKeysKeepTheirFirstOrder(t *testing.T) {
	var h, other Hints
	h.Set("c", "1")
	h.Set("b", "2")
	h.Set("a", "3")
	other.Set("d", "4")
	other.Set("c", "5")
	if !h.Delete("b") || h.Delete("b") {
		t.Error("a key must be deleted once")
	}
	h.Merge(&other)
	h.Merge(&h)
	if got, want := pairs(&h), []string{"c=5", "a=3", "d=4"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if key, ok := h.Key(3); ok {
		t.Errorf("the key past the last is %q", key)
	}
}

func TestManyKeysKeepTheirOrderThroughDeletions(t *testing.T) {
	var h Hints
	var keys []string
	for i := range 3 * fewPairs {
		keys = append(keys, strconv.Itoa(i))
		h.Set(keys[i], "value "+keys[i])
	}
	for len(keys) > 0 {
		middle := len(keys) / 2
		h.Delete(keys[middle])
		keys = slices.Delete(keys, middle, middle+1)
		for i, want := range keys {
			key, _ := h.Key(i)
			if value, _ := h.Get(want); key != want || value != "value "+want || h.Len() != len(keys) {
				t.Fatalf("with %d keys, number %d is %q, and %q has %q", len(keys), i, key, want, value)
			}
		}
	}
}

func TestRandomChangesKeepTheOrderAndLeaveFewHoles(t *testing.T) {
	var h Hints
	var want []string
	random := rand.New(rand.NewPCG(1, 1))
	for step := range 20_000 {
		key := strconv.Itoa(random.IntN(200))
		if shrinks := step/1000%2 == 1; shrinks && len(want) > 0 {
			key = want[[]int{0, len(want) - 1, random.IntN(len(want))}[random.IntN(3)]]
			key, _, _ = strings.Cut(key, "=")
		}
		if at := slices.Index(want, key+"="+key); at < 0 {
			h.Set(key, key)
			want = append(want, key+"="+key)
		} else if want = slices.Delete(want, at, at+1); !h.Delete(key) {
			t.Fatalf("step %d: key %s was missing", step, key)
		}
		if h.Len() != len(want) || h.holes > len(want) || step%97 == 0 && !slices.Equal(pairs(&h), want) {
			t.Fatalf("step %d: with %d holes, got %q, want %q", step, h.holes, pairs(&h), want)
		}
	}
}
