package peer

import "math/bits"

// A Map holds a layer's state for each peer that it has been in contact with. The zero Map is empty.
// It is not a Go map because Get must work outside the runtime. The owner locks.
type Map[T any] struct {
	slots []slot[T] // probed linearly, and at most half full
	shift uint8
	all   []*T
}

type slot[T any] struct {
	state *T
	id    ID
}

// Multiplying spreads the ranks of a stencil, whose distances are often powers of two.
const golden = 0x9e3779b9

// Get returns a peer's state, or nil before the first contact.
func (m *Map[T]) Get(id ID) *T {
	for i := int(uint32(id) * golden >> (m.shift % 32)); uint(i) < uint(len(m.slots)); i = (i + 1) & (len(m.slots) - 1) {
		if s := &m.slots[i]; s.id == id || s.state == nil {
			return s.state
		}
	}
	return nil
}

// Add stores the state of a peer that has none, and returns it. It needs the runtime.
func (m *Map[T]) Add(id ID, state *T) *T {
	if m.all = append(m.all, state); 2*len(m.all) > len(m.slots) {
		old := m.slots
		m.slots = make([]slot[T], max(8, 2*len(old)))
		m.shift = uint8(32 - bits.TrailingZeros(uint(len(m.slots))))
		for _, s := range old {
			if s.state != nil {
				m.place(s)
			}
		}
	}
	m.place(slot[T]{state, id})
	return state
}

func (m *Map[T]) place(s slot[T]) {
	i := int(uint32(s.id) * golden >> m.shift)
	for m.slots[i].state != nil {
		i = (i + 1) & (len(m.slots) - 1)
	}
	m.slots[i] = s
}

// All returns the states in the order of first contact. The caller must not change the slice.
func (m *Map[T]) All() []*T { return m.all }
