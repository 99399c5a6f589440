package compound

import (
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// channels is how many ranges of tags there are for the pieces of partitioned transfers.
const channels = (engine.MaxTag + 1) / maxPieces

// Channels gives each of a rank's partitioned senders a range of tags of its own. They are given in turn, so
// that the last pieces of a freed sender have long been received when its tags are used again.
type Channels struct {
	mu    sync.Mutex
	last  int
	taken map[int]bool
}

func (c *Channels) take() (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.taken) == channels {
		return 0, fault.New(fault.Limit, "a rank may have %d partitioned sends at once; free some", channels)
	}
	if c.taken == nil {
		c.taken = map[int]bool{}
	}
	for {
		if c.last = (c.last + 1) % channels; !c.taken[c.last] {
			c.taken[c.last] = true
			return c.last, nil
		}
	}
}

func (c *Channels) release(channel int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.taken, channel)
}
