package comm

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// A label is what reports say of a communicator.
type label struct {
	name  string
	size  int
	peers []int32 // that point-to-point calls name; nil once it is freed
}

func (l label) String() string {
	switch l.name {
	case "":
		return fmt.Sprintf("an unnamed communicator of size %d", l.size)
	case worldName, selfName:
		return l.name
	}
	return strconv.Quote(l.name)
}

// labels maps the first IDs of communicators to their labels. A sync.Map would allocate for each.
type labels struct {
	mu sync.Mutex
	of map[uint32]label
}

func (m *labels) Store(id uint32, l label) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.of == nil {
		m.of = map[uint32]label{}
	}
	m.of[id] = l
}

func (m *labels) Load(id uint32) (l label, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l, found = m.of[id]
	return l, found
}

func (m *labels) LoadAndDelete(id uint32) (l label, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l, found = m.of[id]
	delete(m.of, id)
	return l, found
}

const worldName, selfName = "MPI_COMM_WORLD", "MPI_COMM_SELF"

// mostRemembered is how many freed communicators an observed rank remembers.
const mostRemembered = 1 << 10

// noteFreed keeps a freed communicator's label only if a report may need it.
func (p *process) noteFreed(id uint32) {
	if l, ok := p.alive.LoadAndDelete(id); ok && p.engine.Observed() && p.frees.Add(1) <= mostRemembered {
		p.freedLabels.Store(id, label{name: l.name, size: l.size})
	}
}

// describeContext describes the communicator of any of its context IDs.
func (p *process) describeContext(id uint32) engine.ContextInfo {
	for space := range min(id+1, spaces) {
		for _, known := range []*labels{&p.alive, &p.freedLabels} {
			if l, ok := known.Load(id - space); ok {
				info := engine.ContextInfo{Name: l.String(), Tagged: space == pointToPointSpace || space == partitionSetupSpace}
				if info.Tagged {
					info.Peers = l.peers
				}
				return info
			}
		}
	}
	return engine.ContextInfo{Name: "a freed or future communicator", Tagged: true}
}
