package info

import (
	"slices"
	"strconv"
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
