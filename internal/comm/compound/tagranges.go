package compound

import (
	"sync"

	"github.com/sluice-mpi/sluice/internal/base/fault"
	"github.com/sluice-mpi/sluice/internal/p2p/engine"
)

// tagRanges is how many ranges of tags there are for the pieces of partitioned transfers.
const tagRanges = (engine.MaxTag + 1) / maxPieces

// TagRanges gives each of a rank's partitioned senders a range of tags of its own. They are given in turn, so
// that the last pieces of a freed sender have long been received when its tags are used again.
type TagRanges struct {
	mu    sync.Mutex
	last  int
	taken map[int]bool
}

func (c *TagRanges) take() (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.taken) == tagRanges {
		return 0, fault.New(fault.Limit, "a rank may have %d partitioned sends at once; free some", tagRanges)
	}
	if c.taken == nil {
		c.taken = map[int]bool{}
	}
	for {
		if c.last = (c.last + 1) % tagRanges; !c.taken[c.last] {
			c.taken[c.last] = true
			return c.last, nil
		}
	}
}

func (c *TagRanges) release(tagRange int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.taken, tagRange)
}
