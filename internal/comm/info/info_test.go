package info

import (
	"slices"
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
