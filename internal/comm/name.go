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

const worldName, selfName = "MPI_COMM_WORLD", "MPI_COMM_SELF"

// mostRemembered is how many freed communicators an observed rank remembers.
const mostRemembered = 1 << 10

// noteFreed keeps a freed communicator's label only if a report may need it.
func (p *process) noteFreed(id uint32) {
	if l, ok := p.alive.LoadAndDelete(id); ok && p.engine.Observed() && p.frees.Add(1) <= mostRemembered {
		p.freedLabels.Store(id, label{name: l.(label).name, size: l.(label).size})
	}
}

// describeContext describes the communicator of any of its context IDs.
func (p *process) describeContext(id uint32) engine.ContextInfo {
	for space := range min(id+1, spaces) {
		for _, labels := range []*sync.Map{&p.alive, &p.freedLabels} {
			if l, ok := labels.Load(id - space); ok {
				info := engine.ContextInfo{Name: l.(label).String(), Tagged: space == pointToPointSpace || space == partitionSetupSpace}
				if info.Tagged {
					info.Peers = l.(label).peers
				}
				return info
			}
		}
	}
	return engine.ContextInfo{Name: "a freed or future communicator", Tagged: true}
}
