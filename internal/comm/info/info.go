// Package info holds MPI's hints: strings under keys that keep the order in which they were first set.
package info

import (
	"maps"
	"slices"
	"sync"
)

// Hints are safe from any goroutine. The zero Hints are empty.
type Hints struct {
	mu     sync.Mutex
	keys   []string
	values map[string]string
}

// Set adds a key, or changes its value.
func (h *Hints) Set(key, value string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.values == nil {
		h.values = map[string]string{}
	}
	if _, ok := h.values[key]; !ok {
		h.keys = append(h.keys, key)
	}
	h.values[key] = value
}

// Get returns a key's value, if it has one.
func (h *Hints) Get(key string) (string, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	value, ok := h.values[key]
	return value, ok
}

// Delete removes a key, and reports whether it was there.
func (h *Hints) Delete(key string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.Index(h.keys, key)
	if i >= 0 {
		h.keys = slices.Delete(h.keys, i, i+1)
		delete(h.values, key)
	}
	return i >= 0
}

// Len returns the number of keys.
func (h *Hints) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.keys)
}

// Key returns the key at an index, if there is one.
func (h *Hints) Key(index int) (string, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if index < 0 || index >= len(h.keys) {
		return "", false
	}
	return h.keys[index], true
}

// Merge sets every key of other.
func (h *Hints) Merge(other *Hints) {
	other.mu.Lock()
	keys, values := slices.Clone(other.keys), maps.Clone(other.values)
	other.mu.Unlock()
	for _, key := range keys {
		h.Set(key, values[key])
	}
}
