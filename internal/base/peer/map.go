package peer

// A Map holds a layer's state for each peer that it has been in contact with. The zero Map is empty.
// It is not a Go map because Get must work outside the runtime. The owner locks.
type Map[T any] struct {
	slots []slot[T] // probed linearly, and at most half full
	all   []*T
}

type slot[T any] struct {
	state *T
	id    ID
}

// home spreads the ranks of a stencil, whose distances are often powers of two.
func home(id ID) uint { return uint(uint32(id)) * 0x9e3779b97f4a7c15 >> 32 }

// Get returns a peer's state, or nil before the first contact.
func (m *Map[T]) Get(id ID) *T {
	if len(m.slots) == 0 {
		return nil
	}
	for i := home(id); ; i++ {
		if s := &m.slots[i&uint(len(m.slots)-1)]; s.id == id || s.state == nil {
			return s.state
		}
	}
}

// Add stores the state of a peer that has none, and returns it. It needs the runtime.
func (m *Map[T]) Add(id ID, state *T) *T {
	if m.all = append(m.all, state); 2*len(m.all) > len(m.slots) {
		old := m.slots
		m.slots = make([]slot[T], max(8, 2*len(old)))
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
	i, mask := home(s.id), uint(len(m.slots)-1)
	for m.slots[i&mask].state != nil {
		i++
	}
	m.slots[i&mask] = s
}

// All returns the states in the order of first contact. The caller must not change the slice.
func (m *Map[T]) All() []*T { return m.all }
