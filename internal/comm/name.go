package comm

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/sluice-mpi/sluice/internal/diagnose/deadlock"
)

// A label is what reports say of a communicator.
type label struct {
	name string
	size int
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

// mostRetired is how many freed communicators an observed rank remembers.
const mostRetired = 1 << 10

// retire follows Free.
func (p *process) retire(id uint32) {
	if l, ok := p.alive.LoadAndDelete(id); ok && p.engine.Observed() && p.retirements.Add(1) <= mostRetired {
		p.retired.Store(id, l)
	}
}

// nameContext names the communicator of any of its context IDs.
func (p *process) nameContext(id uint32) deadlock.Comm {
	for space := range min(id+1, spaces) {
		for _, labels := range []*sync.Map{&p.alive, &p.retired} {
			if l, ok := labels.Load(id - space); ok {
				return deadlock.Comm{ID: id, Name: l.(label).String(), Tagged: space == pointToPointSpace || space == partitionOfferSpace}
			}
		}
	}
	return deadlock.Comm{ID: id, Name: "a freed or future communicator", Tagged: true}
}
