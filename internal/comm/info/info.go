// Package info holds MPI's hints: strings under keys that keep the order in which they were first set.
package info

import (
	"slices"

	"github.com/sluice-mpi/sluice/internal/base/goruntime"
	"github.com/sluice-mpi/sluice/internal/base/spinlock"
)

// Hints are safe from any goroutine. The zero Hints are empty.
// Set, Read, Len and Reset may run in a direct call from C. They keep none of the strings that they are given.
type Hints struct {
	mu    spinlock.Mutex
	pairs []pair // those from count on are unused, and keep their room
	count int
	index map[string]int // of the pairs, once there are more than fewPairs
	// With an index, a deleted pair stays as a hole until closeHoles, unless it is the first: that is dropped.
	// count includes the holes, and the index's values include the dropped.
	holes, dropped int
}

const fewPairs = 16

type pair struct {
	key, value text
	hole       bool
}

// A text is a string that can change in place.
type text struct {
	room   []byte
	length int
}

func (t *text) bytes() []byte { return t.room[:t.length] }

func (t *text) set(s string) {
	if len(s) > len(t.room) {
		goruntime.Enter(func() { t.room = make([]byte, len(s)+len(s)/2+8) })
	}
	t.length = copy(t.room, s)
}

// find returns count if no pair has the key.
func (h *Hints) find(key string) (i int) {
	if h.index != nil {
		found := false
		if goruntime.Enter(func() { i, found = h.index[key] }); !found {
			return h.count
		}
		return i - h.dropped
	}
	for i < h.count && string(h.pairs[i].key.bytes()) != key {
		i++
	}
	return i
}

// Set adds a key, or changes its value.
func (h *Hints) Set(key, value string) {
	h.mu.Lock()
	i := h.find(key)
	if i == h.count {
		if i == len(h.pairs) {
			goruntime.Enter(func() { h.pairs = append(h.pairs, pair{}) })
		}
		h.pairs[i].key.set(key)
		if h.count++; h.count > fewPairs {
			goruntime.Enter(h.extendIndex)
		}
	}
	h.pairs[i].value.set(value)
	h.mu.Unlock()
}

func (h *Hints) extendIndex() {
	if h.index == nil {
		h.index = map[string]int{}
	}
	for i := len(h.index) + h.holes; i < h.count; i++ {
		h.index[string(h.pairs[i].key.bytes())] = i + h.dropped
	}
}

// Get returns a key's value, if it has one.
func (h *Hints) Get(key string) (string, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if i := h.find(key); i < h.count {
		return string(h.pairs[i].value.bytes()), true
	}
	return "", false
}

// Read copies as much of a key's value as fits, and returns its whole length.
func (h *Hints) Read(key string, into []byte) (length int, found bool) {
	h.mu.Lock()
	if i := h.find(key); i < h.count {
		length, found = h.pairs[i].value.length, true
		copy(into, h.pairs[i].value.bytes())
	}
	h.mu.Unlock()
	return length, found
}

// Delete removes a key, and reports whether it was there.
func (h *Hints) Delete(key string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := h.find(key)
	if i == h.count {
		return false
	}
	delete(h.index, key)
	h.pairs[i] = pair{hole: true}
	for h.holes++; h.holes > 0 && h.pairs[h.count-1].hole; h.count, h.holes = h.count-1, h.holes-1 {
		h.pairs[h.count-1].hole = false
	}
	for h.index != nil && h.holes > 0 && h.pairs[0].hole {
		h.pairs, h.count, h.holes, h.dropped = h.pairs[1:], h.count-1, h.holes-1, h.dropped+1
	}
	if h.count-h.holes <= max(fewPairs, h.holes) {
		h.closeHoles()
	}
	return true
}

func (h *Hints) closeHoles() {
	h.pairs = slices.DeleteFunc(h.pairs, func(p pair) bool { return p.hole })
	if h.count, h.holes, h.dropped, h.index = h.count-h.holes, 0, 0, nil; h.count > fewPairs {
		h.extendIndex()
	}
}

// Reset removes every key. It keeps the room of a few.
func (h *Hints) Reset() {
	h.mu.Lock()
	if h.count = 0; len(h.pairs) > fewPairs {
		goruntime.Enter(func() { h.pairs, h.index, h.holes, h.dropped = nil, nil, 0, 0 })
	}
	h.mu.Unlock()
}

// Len returns the number of keys.
func (h *Hints) Len() int {
	h.mu.Lock()
	count := h.count - h.holes
	h.mu.Unlock()
	return count
}

// Key returns the key at an index, if there is one.
func (h *Hints) Key(index int) (string, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holes > 0 {
		h.closeHoles()
	}
	if index < 0 || index >= h.count {
		return "", false
	}
	return string(h.pairs[index].key.bytes()), true
}

// Merge sets every key of other.
func (h *Hints) Merge(other *Hints) {
	if other.mu.Lock(); other.holes > 0 {
		other.closeHoles()
	}
	copies := make([][2]string, other.count)
	for i := range copies {
		copies[i] = [2]string{string(other.pairs[i].key.bytes()), string(other.pairs[i].value.bytes())}
	}
	other.mu.Unlock()
	for _, c := range copies {
		h.Set(c[0], c[1])
	}
}
