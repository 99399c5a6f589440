package comm

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
)

// SplitByDirectory is Split with one color for each set of ranks whose dir is the same directory, on one host or many.
// A rank that cannot write in its dir gets nil. A rank that takes no part calls Split with Undefined.
func (c *Comm) SplitByDirectory(dir string, key int) (*Comm, error) {
	asking, err := c.Split(0, key)
	if asking == nil {
		return nil, err
	}
	defer func() { _ = asking.Free() }() // it has no attributes, whose callbacks alone could fail
	m := asking.creationByAll()
	entries, err := m.exchange(m.newEntry(toSplit, rand.Int(), 0))
	if err != nil {
		return nil, err
	}

	// Making a link is atomic, so all who share the directory read the number of the same rank.
	link := filepath.Join(dir, fmt.Sprintf(".sluice-split-%x", entries[0].color))
	if os.Symlink(strconv.Itoa(asking.Rank()), link) == nil {
		defer func() { _ = os.Remove(link) }() // every rank has read it when the split ends
	}
	target, _ := os.Readlink(link)
	color, err := strconv.Atoi(target)
	if err != nil {
		color = Undefined
	}
	return asking.Split(color, 0)
}
